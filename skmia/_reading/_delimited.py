"""Read CSV and its kin. pandas parses the records, once they are told from the rest."""

import csv
import io
import re
import warnings
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, compress, count
from typing import IO, Any

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes
from pandas.api.types import infer_dtype

from .._utils.typing import Array
from ._columns import MISSING_SPELLINGS
from ._layout import Layout, Row
from ._numbers import proven_decimals
from ._sheet import MAX_BYTES, Hints, Sheet

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_SEPARATORS = {
    "\t": "tabs",
    ";": "semicolons",
    "|": "bars",
    ",": "commas",
    " ": "spaces",
}


def read_delimited(name: str, file: IO[bytes], hints: Hints) -> Sheet:
    csv.field_size_limit(MAX_BYTES)
    content, notes = _as_utf8(name, file, hints.encoding)
    separator = hints.separator
    if hint := re.match(rb'"?sep=(.)"?[^\S\n]*(?=\n)', content):  # Excel's own
        separator, content = separator or hint[1].decode(), content[hint.end() :]
    separator = separator or _find_separator(name, content)
    notes.append(f"separated by {_SEPARATORS.get(separator, repr(separator))}")
    if not separator.isascii():  # pandas' fast parser takes one byte
        content, separator = content.replace(separator.encode(), b"\x1f"), "\x1f"

    # For each line, the line on which its row starts.
    starts = np.arange(1, content.count(b"\n") + 1 + (content[-1:] != b"\n"))
    layout = Layout(name, hints)
    layout.find(_rows_to_check(content, separator, layout, starts))
    is_record = ~np.isin(starts, layout.skipped)
    lines = starts[is_record & (np.diff(starts, prepend=0) > 0)]
    records = io.BytesIO()
    records.writelines(compress(io.BytesIO(content), is_record.tolist()))
    del content

    decimals = proven_decimals(layout.first_records)
    usual = None if separator == ";" else "."
    marks = {hints.decimal} if hints.decimal else {*decimals.values()} or {usual or ""}
    # With a mark in doubt, pandas is given one that no number has.
    decimal = (len(marks) == 1 and marks.pop()) or "\0"

    def read(columns: Iterable[int], **options: Any) -> pd.DataFrame:
        records.seek(0)
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(
                records,
                sep=r"\s+" if separator == " " else separator,
                names=range(layout.width),
                usecols=list(columns),
                index_col=False,
                **options,
            ).set_axis(lines)

    def read_written(columns: list[int]) -> pd.DataFrame:
        return read(columns, dtype=object, skipinitialspace=True, na_filter=False)

    def read_plain() -> pd.DataFrame:
        return read(
            range(layout.width),
            decimal="," if decimal == "," else ".",
            low_memory=False,
        )

    cells = read(
        range(layout.width),
        skipinitialspace=True,
        decimal=decimal,
        na_values=MISSING_SPELLINGS,
        keep_default_na=False,
    )
    # pandas parses a long column piece by piece, and drops the zeros of "007".
    spoiled = [
        i for i, c in cells.items() if c.dtype == object and infer_dtype(c) != "string"
    ]
    whole = [i for i, column in cells.items() if _are_whole(column)]
    if whole and re.search(rb"0(?<![\w.:/-]0)\d", records.getbuffer()):
        prefixes = read(whole, dtype="S2", skipinitialspace=True)
        spoiled += [i for i in whole if _has_leading_zero(prefixes[i])]
    if spoiled:
        cells[sorted(spoiled)] = read_written(spoiled)
    return Sheet(
        name,
        layout.header,
        cells,
        read_plain,
        read_written,
        notes + layout.notes,
        decimals=decimals,
        usual_decimal=usual,
    )


def _are_whole(column: pd.Series) -> bool:
    values = column.to_numpy() if column.dtype.kind in "iuf" else None
    return values is not None and not (np.floor(values) < values).any()


def _has_leading_zero(prefixes: pd.Series) -> bool:
    first, second = prefixes.to_numpy("S2").view("S1").reshape(-1, 2).T
    return bool(np.char.isdigit(second[first == b"0"]).any())


def _as_utf8(
    name: str, file: IO[bytes], encoding: str | None
) -> tuple[bytes, list[str]]:
    try:
        text, encoding = _decode(file.read(), encoding)
    except LookupError:
        raise ValueError(f"--encoding {encoding!r} is unknown.") from None
    except ValueError:
        raise ValueError(
            f"{name} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. "
            "Pass --encoding, or save it as UTF-8 CSV, Parquet or xlsx."
        ) from None
    content = text.encode()
    del text
    for old, new in (b"\0", b""), (b"\r\n", b"\n"), (b"\r", b"\n"), (BOM_UTF8, b""):
        if old[:1] in content:
            content = content.replace(old, new)
    if not content or content.isspace():
        raise ValueError(f"{name} is empty.")
    notes = [] if encoding == "utf_8" else [f"read as {encoding}"]
    return content.removesuffix(b"\x1a"), notes


def _decode(content: bytes, encoding: str | None) -> tuple[str, str]:
    if encoding:
        return content.decode(encoding), encoding
    # Its measure of mess suits prose: it would take UTF-8 "€5" for Windows-1252.
    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=100)
    match = min(matches, key=lambda match: match.encoding != "utf_8")
    return str(match), match.encoding


def _parse(lines: Iterable[bytes], separator: str, strict: bool) -> Any:
    # Spaces after a closing quote are harmless.
    padding = re.compile(f'(?<=") +(?=[{re.escape(separator.strip())}\n]|$)')
    texts = (padding.sub("", line.decode()) for line in lines)
    if separator == " ":
        texts = (text.strip() + "\n" for text in texts)
    return csv.reader(texts, delimiter=separator, skipinitialspace=True, strict=strict)


def _find_separator(name: str, content: bytes) -> str:
    """Take the one that gives the most lines the same number of cells."""
    lines = io.BytesIO(content).readlines(500_000)[:500]
    agreement: dict[str, float] = {}
    for separator in _SEPARATORS:
        rows = _parse(lines, separator, strict=False)
        widths = Counter(len(row) for row in rows if "".join(row).strip())
        for width, n_lines in widths.most_common(1):
            if width > 1 and not (separator == " " and agreement):
                agreement[separator] = n_lines / widths.total()
    if not agreement:
        raise ValueError(
            f"{name} is not text with columns separated by commas, semicolons, tabs, "
            "bars or spaces. Pass --sep or --encoding, or save it as CSV."
        )
    best = [s for s, share in agreement.items() if share == max(agreement.values())]
    if "," in best and len(best) > 1 and not re.search(rb"\D,|,\D", content[:100_000]):
        best.remove(",")  # they are all decimal commas
    if len(best) > 1 and best[0] != "\t":
        raise ValueError(
            f"{name} could be separated by {_SEPARATORS[best[0]]} or by "
            f"{_SEPARATORS[best[1]]}. Pass --sep."
        )
    return best[0]


def _rows_to_check(
    content: bytes, separator: str, layout: Layout, starts: Array
) -> Iterator[Row]:
    """Split the rows at both ends, and each of a new shape. pandas would pad a short
    line, and join two around a stray quote, without a word."""
    blank = separator.encode() + b' \t\n"'
    n_lines = content.count(b"\n", 0, len(content.rstrip(blank)))
    # A line's shape is its separators and quotes.
    others = bytes(set(range(256)) - set(separator.encode() + b'\n"'))
    shapes = io.BytesIO(content.translate(None, others) + b"\n")
    lines = zip(count(1), io.BytesIO(content), shapes)
    top, known = set(), set()
    for number, line, shape in lines:
        is_usual = shape in known and line not in top and line.strip(blank)
        if is_usual and number < n_lines - layout.sample_size:
            continue
        reader = _parse(chain([line], (more for _, more, _ in lines)), separator, True)
        try:
            row = next(reader)
        except csv.Error as error:
            raise ValueError(
                f"{layout.name}: a quotation mark from line {number} on is not closed "
                f"properly ({error}). Close it, or write it twice inside quotes."
            ) from None
        starts[number : number + reader.line_num - 1] = number
        if not layout.width:
            top.add(line)  # the header may come again
        elif len(row) == layout.width and reader.line_num == 1 and separator != " ":
            known.add(shape)
        yield number, row
