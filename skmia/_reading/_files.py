"""From a file's bytes to rows of text cells."""

import codecs
import csv
import datetime
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from .._utils.optional import require

MAX_BYTES = 500_000_000
SEPARATORS = {
    "\t": "tabs",
    ";": "semicolons",
    "|": "bars",
    ",": "commas",
    " ": "spaces",
}


@dataclass
class Grid:
    """Rows that are not empty, each with its line number in the file."""

    rows: list[tuple[int, list[str]]]
    # What a lone "1.234" means where no other value tells; None is "ask".
    decimal: str | None = "."
    has_names: bool = False
    notes: list[str] = field(default_factory=list)


def read_grid(
    path: Path, separator: str | None, encoding: str | None, sheet: str | None
) -> Grid:
    if not path.is_file():
        raise ValueError(f"There is no file {str(path)!r}.")
    _check_size(path, path.stat().st_size)
    content = path.read_bytes()
    if content.startswith(b"PAR1"):
        grid = _read_parquet(path)
    elif content.startswith(b"PK\x03\x04"):
        grid = _read_xlsx(path, content, sheet)
    elif content.startswith((b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise ValueError(
            f"{path.name} is an old Excel file, encrypted or compressed. Save it as "
            "CSV, Parquet or xlsx."
        )
    else:
        grid = _read_text(path, *_decode(path, content, encoding), separator)
    stripped = ((line, [cell.strip() for cell in row]) for line, row in grid.rows)
    grid.rows = [(line, row) for line, row in stripped if any(row)]
    if not grid.rows:
        raise ValueError(f"{path.name} is empty.")
    return grid


def _check_size(path: Path, n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise ValueError(
            f"{path.name} holds {n_bytes / 1e6:,.0f} MB, and the limit is "
            f"{MAX_BYTES / 1e6:,.0f} MB. Audit a random sample of its rows."
        )


def _decode(path: Path, content: bytes, encoding: str | None) -> tuple[str, list[str]]:
    candidates = [encoding] if encoding else _likely_encodings(content)
    for candidate in candidates:
        try:
            text = content.decode(candidate).lstrip("\ufeff")
        except UnicodeDecodeError:
            continue
        except LookupError:
            raise ValueError(f"--encoding {encoding!r} is unknown.") from None
        if "\0" not in text.rstrip("\0"):
            notes = [] if candidate == "utf-8" else [f"read as {candidate}"]
            return text.rstrip("\0\x1a"), notes
    raise ValueError(
        f"{path.name} is not text in {' or '.join(candidates)}. Pass --encoding, or "
        "save it as UTF-8 CSV, Parquet or xlsx."
    )


def _likely_encodings(content: bytes) -> list[str]:
    if content.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return ["utf-32"]
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return ["utf-16"]
    for start, name in ((1, "utf-16-le"), (0, "utf-16-be")):
        half = content[start:2000:2]
        if half.count(0) > len(half) / 2:
            return [name]
    # With UTF-8 letters in it, a fallback would spell one value in two ways.
    has_utf8 = re.search(rb"[\xc2-\xc5][\x80-\xbf]|\xe2\x80[\x80-\xbf]", content)
    return ["utf-8"] if has_utf8 else ["utf-8", "windows-1252"]


def _read_text(path: Path, text: str, notes: list[str], separator: str | None) -> Grid:
    if not text.strip():
        return Grid([])
    if hint := re.match(r'"?sep=(.)"?[^\S\r\n]*(?=[\r\n])', text):  # Excel's own
        separator, text = separator or hint[1], text[hint.end() :]
    separator = separator or _find_separator(path, text)
    rows, end = [], 0
    try:
        for end, row in _parse(text, separator):
            rows.append((end, row))
    except csv.Error as error:
        raise ValueError(
            f"{path.name}: a quotation mark from line {end + 1} on is not closed "
            f"properly ({error}). Close it, or write it twice inside quotes."
        ) from None
    notes.append(f"separated by {SEPARATORS.get(separator, repr(separator))}")
    return Grid(rows, None if separator == ";" else ".", notes=notes)


def _parse(
    text: str, separator: str, *, strict: bool = True
) -> Iterator[tuple[int, list[str]]]:
    if strict:  # spaces after a closing quote are harmless
        text = re.sub(f'(?<=") +(?=[{re.escape(separator.strip())}\r\n]|$)', "", text)
    lines: Any = io.StringIO(text, newline="")
    if separator == " ":
        lines = (line.strip() for line in lines)
    reader = csv.reader(
        lines, delimiter=separator, skipinitialspace=True, strict=strict
    )
    for row in reader:
        yield reader.line_num, row


def _find_separator(path: Path, text: str) -> str:
    """Take the one that gives the most lines the same number of cells."""
    agreement: dict[str, float] = {}
    for separator in SEPARATORS:
        try:
            sample = islice(_parse(text[:1_000_000], separator, strict=False), 500)
            widths = Counter(len(row) for _, row in sample if "".join(row).strip())
        except csv.Error:
            continue
        for width, count in widths.most_common(1):
            if width > 1 and not (separator == " " and agreement):
                agreement[separator] = count / widths.total()
    if not agreement:
        raise ValueError(
            f"{path.name} has no columns separated by commas, semicolons, tabs, bars "
            "or spaces. Pass --sep."
        )
    best = [s for s, share in agreement.items() if share == max(agreement.values())]
    if "," in best and len(best) > 1 and not re.search(r"\D,|,\D", text[:100_000]):
        best.remove(",")  # they are all decimal commas
    if len(best) > 1 and best[0] != "\t":
        raise ValueError(
            f"{path.name} could be separated by {SEPARATORS[best[0]]} or by "
            f"{SEPARATORS[best[1]]}. Pass --sep."
        )
    return best[0]


def _read_parquet(path: Path) -> Grid:
    require("pyarrow", "files", "Reading Parquet")
    from pyarrow import parquet

    metadata = parquet.read_metadata(path)
    _check_size(path, 4 * metadata.num_rows * metadata.num_columns)
    frame = pd.read_parquet(path)
    rows = [list(frame.columns), *frame.astype(object).itertuples(index=False)]
    numbered = [(line, list(map(_as_text, row))) for line, row in enumerate(rows)]
    return Grid(numbered, has_names=True)


def _read_xlsx(path: Path, content: bytes, name: str | None) -> Grid:
    openpyxl = require("openpyxl", "files", "Reading xlsx")
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        _check_size(path, unpacked // 4)  # most of it is markup
        books = [
            openpyxl.load_workbook(
                io.BytesIO(content), read_only=True, data_only=values
            )
            for values in (True, False)
        ]
    except (KeyError, OSError, zipfile.BadZipFile) as error:
        raise ValueError(
            f"{path.name} is not a readable xlsx workbook. Save it as CSV or xlsx."
        ) from error
    titles = [s.title for s in books[0].worksheets if s.sheet_state == "visible"]
    if name is not None and name not in books[0].sheetnames:
        raise ValueError(f"{path.name} has no sheet {name!r}, only {titles}.")
    sheets = {t: _sheet_rows(books[0][t]) for t in ([name] if name else titles)}
    # A cover or a page of notes is no table.
    tables = [t for t, rows in sheets.items() if _n_wide(rows) > 10] or [
        max(sheets, key=lambda title: _n_wide(sheets[title]))
    ]
    if len(tables) > 1:
        raise ValueError(
            f"{path.name} has tables in the sheets {tables}. Pass --sheet."
        )
    rows = sheets[tables[0]]
    for (line, row), (_, sources) in zip(
        rows, _sheet_rows(books[1][tables[0]]), strict=True
    ):
        for value, source in zip(row, sources, strict=True):
            if not value and source.startswith("=") and '""' not in source:
                raise ValueError(
                    f"{path.name}, line {line}: the formula {source} has no stored "
                    "value. Open the workbook and save it again."
                )
    width = max((len(row) for _, row in rows), default=0)
    padded = [(line, row + [""] * (width - len(row))) for line, row in rows]
    return Grid(padded, notes=[f"sheet {tables[0]!r}"])


def _sheet_rows(sheet: Any) -> list[tuple[int, list[str]]]:
    sheet.reset_dimensions()  # some programs state a wrong size
    rows = sheet.iter_rows(values_only=True)
    return [(line, list(map(_as_text, row))) for line, row in enumerate(rows, 1)]


def _n_wide(rows: list[tuple[int, list[str]]]) -> int:
    return sum(sum(map(bool, row)) > 1 for _, row in rows)


def _as_text(value: Any) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, datetime.date):
        return value.isoformat()
    return str(value)
