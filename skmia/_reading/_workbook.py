"""Read the one table of an xlsx workbook."""

import datetime
import re
import zipfile
from typing import IO, Any

import pandas as pd

from .._utils.optional import require
from ._layout import Layout
from ._numbers import proven_decimals
from ._sheet import Hints, Sheet, check_size


def read_workbook(name: str, file: IO[bytes], hints: Hints) -> Sheet:
    excel = require("openpyxl.reader.excel", "files", "Reading xlsx")
    archive = zipfile.ZipFile(file)
    # Three quarters of it are markup.
    check_size(f"{name}, unpacked,", sum(m.file_size for m in archive.filelist) // 4)
    try:
        reader = excel.ExcelReader(file, read_only=True, data_only=True)
        reader.read()
    except (KeyError, OSError) as error:
        raise ValueError(
            f"{name} is not a readable xlsx workbook. Save it as CSV or xlsx."
        ) from error
    title, rows = _choose_table(name, reader.wb, hints.sheet)
    width = max(map(len, rows), default=0)
    check_size(f"{name}, from A1 to its last cell,", 4 * len(rows) * width)
    rows = [row + [None] * (width - len(row)) for row in rows]
    cells = pd.DataFrame(rows, range(1, len(rows) + 1), dtype=object)
    part = next(r.target for s, r in reader.parser.find_sheets() if s.name == title)
    markup = archive.read(part)
    _fill_merged(cells, markup)
    layout = Layout(name, hints)
    layout.find(
        (line, ["" if cell is None else str(cell) for cell in row])
        for line, *row in cells.itertuples(name=None)
    )
    cells = cells.drop(layout.skipped)
    if re.search(rb"[<:]f[ >]", markup):
        formulas = excel.load_workbook(file, read_only=True)[title]
        settings = archive.read(reader.parser.workbook_part_name)
        _check_computed(name, cells, _values(formulas), settings)

    def read_plain() -> pd.DataFrame:
        skipped = [line - 1 for line in layout.skipped]
        plain = pd.read_excel(
            file, title, header=None, skiprows=skipped, engine="openpyxl"
        )
        return plain.reindex(range(len(cells)), axis=0).reindex(columns=cells.columns)

    return Sheet(
        name,
        layout.header,
        cells.infer_objects(),
        read_plain,
        cells.__getitem__,
        [f"sheet {title!r}", *layout.notes],
        decimals=proven_decimals(cells[:200].to_numpy().tolist()),
    )


def _choose_table(name: str, book: Any, asked: str | None) -> tuple[str, list[Any]]:
    titles = [s.title for s in book.worksheets if s.sheet_state == "visible"]
    if asked is not None and asked not in book.sheetnames:
        raise ValueError(f"{name} has no sheet {asked!r}, only {titles}.")
    sheets = {title: _values(book[title]) for title in ([asked] if asked else titles)}
    # A cover or a page of notes is no table.
    n_wide = {
        title: sum(len(row) - row.count(None) > 1 for row in rows)
        for title, rows in sheets.items()
    }
    if len(tables := [title for title in sheets if n_wide[title] > 10]) > 1:
        raise ValueError(f"{name} has tables in the sheets {tables}. Pass --sheet.")
    title = max(sheets, key=n_wide.__getitem__)
    return title, sheets[title]


def _values(sheet: Any) -> list[list[Any]]:
    sheet.reset_dimensions()  # some programs state a wrong size
    rows = []
    for cells in sheet.iter_rows(values_only=True):
        row = [_number_or_text(cell) for cell in cells]
        while row and row[-1] is None:
            row.pop()
        rows.append(row)
    return rows


def _number_or_text(cell: Any) -> Any:
    if cell is None or type(cell) in (int, float):
        return cell
    if isinstance(cell, str):
        return cell if cell.strip() else None
    if hasattr(cell, "ref"):  # an array formula
        return getattr(cell, "text", "=TABLE()")
    return cell.isoformat() if isinstance(cell, datetime.date) else str(cell)


def _fill_merged(cells: pd.DataFrame, markup: bytes) -> None:
    """Repeat merged values. openpyxl lists the ranges only for a book held whole."""
    from openpyxl.utils import range_boundaries

    for area in re.findall(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"', markup):
        left, top, right, bottom = range_boundaries(area.decode())
        # Alone in its row, a merged cell is a title or a note.
        if cells.iloc[top - 1 : top].count(axis=1).sum() > 1 and left <= cells.shape[1]:
            cells.iloc[top - 1 : bottom, left - 1 : right] = cells.iat[
                top - 1, left - 1
            ]


def _check_computed(
    name: str, cells: pd.DataFrame, sources: list[list[Any]], settings: bytes
) -> None:
    """Libraries store nothing or 0 for a formula, and ask Excel to compute it."""
    found = [
        (
            line,
            position,
            source,
            cells.at[line, position] if position in cells else None,
        )
        for line in cells.index
        for position, source in enumerate(sources[line - 1])
        if str(source).startswith("=")
    ]
    asks = re.search(rb'fullCalcOnLoad="(1|true)"', settings)
    computed = {position for _, position, _, value in found if value}
    for line, position, source, value in found:
        is_placeholder = asks and position not in computed
        if is_placeholder or (value is None and '""' not in source):
            raise ValueError(
                f"{name}, line {line}: the formula {source} has no stored value. Open "
                "the workbook, recalculate it and save it again."
            )
