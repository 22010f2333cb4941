"""Read the one table of an xlsx workbook."""

import io
import re
import zipfile
from typing import IO, Any

import pandas as pd

from .._utils.optional import require
from ._layout import find_table, name_columns
from ._sheet import TEXT, Hints, Sheet, Unreadable, check_size


def read_workbook(file: IO[bytes], hints: Hints) -> Sheet:
    excel = require("openpyxl.reader.excel", "files", "Reading xlsx")
    from openpyxl.utils import range_boundaries

    archive = zipfile.ZipFile(file := io.BytesIO(file.read()))
    # Three quarters of it are markup.
    check_size(sum(member.file_size for member in archive.filelist) // 4)
    reader = excel.ExcelReader(file, read_only=True, data_only=True)
    reader.read()
    title, cells = _choose_table(reader.wb, hints.sheet)
    # openpyxl tells of merged cells only if it holds the whole book in memory.
    part = next(r.target for s, r in reader.parser.find_sheets() if s.name == title)
    markup = archive.read(part)
    for area in re.findall(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"', markup):
        left, top, right, bottom = range_boundaries(area.decode())
        # Alone in its row, a merged cell is a title or a note.
        if left in cells and (cells.loc[top:top] != "").to_numpy().sum() > 1:
            cells.loc[top:bottom, left:right] = cells.at[top, left]
    sheet = Sheet(cells.map(str).astype(TEXT), [f"sheet {title!r}"])
    header = find_table(sheet, pd.Series(cells.shape[1], cells.index), hints)
    sheet.cells = cells.loc[sheet.cells.index]
    if re.search(rb"[<:]f[ >]", markup):
        sources = _values(excel.load_workbook(file, read_only=True)[title])
        settings = archive.read(reader.parser.workbook_part_name)
        _check_computed(sheet.cells, sources.loc[sheet.cells.index], settings)
    return name_columns(sheet, header, hints)


def _choose_table(book: Any, asked: str | None) -> tuple[str, pd.DataFrame]:
    titles = [s.title for s in book.worksheets if s.sheet_state == "visible"]
    if asked is not None and asked not in book.sheetnames:
        raise Unreadable(f"it has no sheet {asked!r}, only {titles}.")
    sheets = {title: _values(book[title]) for title in ([asked] if asked else titles)}
    # A cover or a page of notes is no table.
    n_wide = {t: ((cells != "").sum(axis=1) > 1).sum() for t, cells in sheets.items()}
    if len(tables := [title for title in sheets if n_wide[title] > 10]) > 1:
        raise Unreadable(f"it has tables in the sheets {tables}. Pass --sheet.")
    return max(sheets.items(), key=lambda item: n_wide[item[0]])


def _values(sheet: Any) -> pd.DataFrame:
    sheet.reset_dimensions()  # some programs state a wrong size
    rows = {
        line: {i: cell for i, cell in enumerate(row, 1) if cell is not None}
        for line, row in enumerate(sheet.values, 1)
        if row
    }
    check_size(4 * len(rows) * len(set().union(*rows.values())))
    cells = pd.DataFrame(rows.values(), list(rows), dtype=object).sort_index(axis=1)
    return cells.where(cells.notna(), "")


def _check_computed(cells: pd.DataFrame, sources: pd.DataFrame, book: bytes) -> None:
    """Libraries store nothing or 0 for a formula, and ask Excel to compute it."""
    asks = re.search(rb'fullCalcOnLoad="(1|true)"', book)
    cells = cells.reindex(columns=sources.columns, fill_value="")
    for position, column in sources.items():
        texts = column.map(lambda cell: str(getattr(cell, "text", cell)))
        formulas = texts[texts.str.startswith("=")]
        stored = cells[position][formulas.index]
        are_placeholders = asks and not any(stored)
        for (line, formula), value in zip(formulas.items(), stored, strict=True):
            if are_placeholders or (value == "" and '""' not in formula):
                raise Unreadable(
                    f"line {line}: the formula {formula} has no stored value. Open "
                    "the workbook, recalculate it and save it again."
                )
