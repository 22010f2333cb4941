"""Decide what a column holds, and make floats, booleans or categories of it."""

import math
import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from .._utils.typing import Array
from ._dates import date_readings
from ._missing import MISSING, is_missing_number
from ._numbers import UNIT, to_number
from ._sheet import Sheet

# With no more words than this share, a column is one of numbers with mistakes.
_FEW_MISTAKES = 0.2
_CODE = re.compile(r"0\d+")
_NUMERIC = ("integer", "floating", "mixed-integer-float", "decimal")
_ENCODABLE = ("string", "integer", "floating")


def as_text(cell: object) -> str:
    """Write whole numbers without a point, however the file stored them."""
    is_whole = isinstance(cell, float | np.floating) and cell.is_integer()
    return f"{cell:.0f}" if is_whole else str(cell)


def type_column(
    sheet: Sheet, name: str, column: pd.Series, decimal: str | None, is_text: bool
) -> tuple[Any, str]:
    """Return the values and their kind. `decimal` settles what the cells leave open."""
    if is_text:
        return _Cells(sheet, name, column).categories(), "category"
    if column.dtype == "category" and column.cat.categories.inferred_type in _ENCODABLE:
        return column.array, "category"
    stored = pd.api.types.infer_dtype(column)
    if stored in _NUMERIC:
        numbers = column.to_numpy(float, na_value=np.nan)
        if (infinite := np.isinf(numbers)).any():
            written = sheet.read_written([column.name])[column.name][column.index]
            problem = "is not a number that a model can use. Correct it"
            raise _Cells(sheet, name, written).error(written[infinite].iloc[0], problem)
        return numbers, "number"
    if stored == "boolean" and not column.hasnans:
        return column.to_numpy(bool), "boolean"
    if column.dtype.kind == "m":
        return (column / pd.Timedelta(days=1)).to_numpy(float), "number"
    if stored in ("datetime64", "datetime", "date"):
        times = column.dt.tz_convert(None) if hasattr(column.dtype, "tz") else column
        moments = times.where(times.notna(), None).to_numpy("datetime64[us]")
        return (moments - np.datetime64(0, "us")) / np.timedelta64(1, "D"), "date"
    cells = _Cells(sheet, name, column)
    return (cells.categories(), "category") if sheet.is_typed else cells.guess(decimal)


class _Cells:
    """A column of text, as its distinct values and each row's position among them."""

    def __init__(self, sheet: Sheet, name: str, column: pd.Series) -> None:
        self.sheet, self.name, self.lines = sheet, name, column.index
        if sheet.is_typed and column.dtype == object:  # a list cannot be hashed
            column = column.map(as_text, na_action="ignore")
        self.codes, distinct = pd.factorize(column)
        self.values = distinct.tolist()
        if not sheet.is_typed:
            self.values = list(map(_tidy, self.values))

    def categories(self) -> pd.Categorical:
        texts = [v if v is None or type(v) is str else as_text(v) for v in self.values]
        merged = pd.Categorical(pd.Series(texts, dtype=object).infer_objects())
        codes = np.append(merged.codes, merged.codes.dtype.type(-1))[self.codes]
        return pd.Categorical.from_codes(codes, dtype=merged.dtype, validate=False)

    def guess(self, decimal: str | None) -> tuple[Any, str]:
        words = (str(value).casefold() for value in self.values)
        if (self.codes >= 0).all() and all(word in ("true", "false") for word in words):
            truths = [value.casefold() == "true" for value in self.values]
            return np.array(truths, bool)[self.codes], "boolean"
        is_present = np.array([not is_missing_number(v) for v in self.values] + [False])
        present = np.array([*self.values, None], object)[is_present]
        counts = np.roll(np.bincount(self.codes + 1, minlength=len(is_present)), -1)
        if not any(self.values) and not len(present):
            return np.full(len(self.codes), np.nan), "number"
        found, kind = self._numbers(present, counts[is_present], decimal), "number"
        if found is None:
            found, kind = self._days(present), "date"
        if found is None:
            return self.categories(), "category"
        by_value = np.full(len(is_present), np.nan)
        by_value[is_present] = found
        return by_value[self.codes], kind

    def _numbers(
        self, cells: Array, counts: Array, decimal: str | None
    ) -> Array | None:
        # A look at 100 rows spares a long column of words the rest.
        rows = np.linspace(0, counts.sum() - 1, 100 if len(cells) else 0)
        glance = cells[np.searchsorted(counts.cumsum(), rows, "right")]
        if sum(any(math.isfinite(to_number(c, m)) for m in ".,") for c in glance) < 50:
            return None
        if any(_CODE.fullmatch(str(cell)) for cell in cells):
            return None
        readings = {m: np.array([to_number(c, m) for c in cells], float) for m in ".,"}
        fails = {mark: np.isnan(numbers) for mark, numbers in readings.items()}
        marks = [mark for mark in readings if not fails[mark].any()]
        if not marks:
            if np.average(fails["."] & fails[","], weights=counts) > _FEW_MISTAKES:
                return None
            raise self.error(
                cells[min(fails.values(), key=np.sum).argmax()],
                "is not a number like the rest. Correct it, empty it, or pass "
                f"--categorical {self.name!r}",
            )
        units = [UNIT.findall(str(cell)) for cell in cells]
        for cell, unit in zip(cells, units, strict=True):
            if unit != units[0]:
                raise self.error(cell, f"has another unit than {cells[0]!r}. Use one")
        if len(marks) > 1 and len(doubts := cells[readings["."] != readings[","]]):
            usual = None if "," in doubts[0] else self.sheet.usual_decimal
            if not (mark := decimal or usual):
                raise self.error(
                    doubts[0],
                    "could hold a decimal mark or a thousands separator. Pass "
                    "--decimal point or --decimal comma",
                )
            marks = [mark]
        if (infinite := np.isinf(readings[marks[0]])).any():
            raise self.error(cells[infinite][0], "is too large a number. Correct it")
        return readings[marks[0]]

    def _days(self, cells: Array) -> Array | None:
        readings = list(date_readings(cells)) if len(cells) else []
        for other in readings[1:]:
            if (other != readings[0]).any():
                raise self.error(
                    cells[other != readings[0]][0],
                    "could be day first or month first. Write dates as 2024-01-31",
                )
        return readings[0] if readings else None

    def error(self, cell: Any, problem: str) -> ValueError:
        line = self.lines[(self.codes == self.values.index(_tidy(cell))).argmax()]
        place = f"{self.sheet.name}, line {line}, column {self.name!r}"
        return ValueError(f"{place}: {as_text(cell)[:80]!r} {problem}.")


def _tidy(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    text = " ".join(unicodedata.normalize("NFC", cell).split())
    return None if text.casefold() in MISSING else text
