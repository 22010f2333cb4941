"""Decide what each column of text holds: numbers, dates or categories."""

import re
import unicodedata
from collections.abc import Collection

import numpy as np
import pandas as pd

MISSING = frozenset(["", "?", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n"])
# These can be real categories, but not among numbers or dates.
_ALSO_MISSING = frozenset(["-", "--", "\u2013", "\u2014", ".", "none", "missing"])

_UNIT = re.compile(r"[$€£¥%]")
_NUMBER = {
    decimal[1]: re.compile(
        rf"[+-]?(\d+|[1-9]\d{{0,2}}({group}\d\d\d?)*{group}\d\d\d|(?={decimal}\d))"
        rf"({decimal}\d*)?([eE][+-]?\d+)?",
        re.ASCII,
    )
    for decimal, group in (("[.]", "[, '\u2019]"), ("[,]", "[. '\u2019]"))
}
_DATE_LIKE = re.compile(r"(\d{1,4}[-./ ]+\w{1,9}|[^\W\d]{3,9} \d\d?)[-./, ]+\d+")
_DATE_FORMATS = [
    order.replace(" ", separator) + time
    for order in (
        "%d %m %Y",
        "%m %d %Y",
        "%Y %m %d",
        "%d %m %y",
        "%m %d %y",
        "%d %b %Y",
    )
    for separator in "/.- "
    for time in ("", " %H:%M", " %H:%M:%S")
] + ["%d %B %Y", "%B %d, %Y", "%b %d, %Y", "%d-%b-%y"]
# A column with at least this share of numbers is a column of numbers with mistakes.
_MOSTLY = 0.8


def type_columns(
    cells: pd.DataFrame,
    *,
    decimal: str | None,
    usual_decimal: str | None,
    categorical: Collection[str] = (),
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return floats, booleans and categories, and each column's kind.

    The index of `cells` says where each row came from, for error messages.
    """
    distinct = {name: _Values(name, cells[name]) for name in cells}
    undecided = [v for name, v in distinct.items() if name not in categorical]
    evident = {v.decimals[0] for v in undecided if len(v.decimals) == 1}
    in_file = evident.pop() if len(evident) == 1 else None
    columns, kinds = {}, {}
    for name, values in distinct.items():
        numbers, kinds[name] = None, "category"
        if name not in categorical:
            numbers = values.as_numbers(decimal, in_file, usual_decimal)
            kinds[name] = "number"
            if numbers is None:
                numbers = values.as_days()
                kinds[name] = "category" if numbers is None else "date"
        if name not in categorical and values.are_booleans:
            columns[name] = (cells[name].str.casefold() == "true").to_numpy(dtype=bool)
            kinds[name] = "boolean"
        elif numbers is None:
            columns[name] = pd.Categorical(cells[name].map(values.text))
        else:
            columns[name] = cells[name].map(numbers).to_numpy(dtype=float)
    return pd.DataFrame(columns), kinds


class _Values:
    """The distinct values of a column, by their spelling in the file."""

    def __init__(self, name: str, cells: pd.Series) -> None:
        self.name, self.cells = name, cells
        self.text = {
            cell: " ".join(unicodedata.normalize("NFC", cell).split())
            for cell in cells.unique()
            if cell.casefold() not in MISSING
        }
        self.present = [
            cell for cell in self.text if cell.casefold() not in _ALSO_MISSING
        ]
        self.bare = {cell: _without_unit(self.text[cell]) for cell in self.present}
        self.matches = {
            decimal: [
                cell for cell, bare in self.bare.items() if number.fullmatch(bare)
            ]
            for decimal, number in _NUMBER.items()
        }
        self.decimals = [
            d for d, m in self.matches.items() if len(m) == len(self.present)
        ]

    @property
    def are_booleans(self) -> bool:
        return all(cell.casefold() in ("true", "false") for cell in self.cells.unique())

    def as_numbers(
        self, chosen: str | None, in_file: str | None, usual: str | None
    ) -> dict[str, float] | None:
        if not self.present:
            return None if self.text else {}
        if not self.decimals:
            self._refuse_if_mostly_numbers()
            return None
        if len({"".join(_UNIT.findall(cell)) for cell in self.present}) > 1:
            units = _UNIT.findall(self.present[0])
            odd = next(cell for cell in self.present if _UNIT.findall(cell) != units)
            raise self._error(
                odd, f"has another unit than {self.present[0]!r}. Use one"
            )
        readings = {
            decimal: {
                cell: _to_float(bare, decimal) for cell, bare in self.bare.items()
            }
            for decimal in self.decimals
        }
        if len(readings) == 1 or readings["."] == readings[","]:
            numbers = readings[self.decimals[0]]
        else:
            doubtful = next(
                c for c in self.present if readings["."][c] != readings[","][c]
            )
            decimal = chosen or in_file or (None if "," in doubtful else usual)
            if decimal is None:
                raise self._error(
                    doubtful,
                    "could hold a decimal mark or a thousands separator. Pass "
                    "--decimal point or --decimal comma",
                )
            numbers = readings[decimal]
        for cell, number in numbers.items():
            if not np.isfinite(number):
                raise self._error(cell, "is too large a number. Correct it")
        return numbers

    def as_days(self) -> dict[str, float] | None:
        if not self.present or not all(map(_DATE_LIKE.match, self.present)):
            return None
        texts, readings = pd.Series([self.text[cell] for cell in self.present]), []
        for form in ("ISO8601", *_DATE_FORMATS):
            if pd.isna(
                pd.to_datetime(texts[0], format=form, errors="coerce", utc=True)
            ):
                continue
            times = pd.to_datetime(texts, format=form, errors="coerce", utc=True)
            if times.notna().all():
                readings.append(
                    (times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
                )
        for other in readings[1:]:
            if (other != readings[0]).any():
                raise self._error(
                    self.present[(other != readings[0]).argmax()],
                    "could be day first or month first. Write dates as 2024-01-31",
                )
        return dict(zip(self.present, readings[0], strict=True)) if readings else None

    def _refuse_if_mostly_numbers(self) -> None:
        numbers = {*self.matches["."], *self.matches[","]}
        share = self.cells.isin(numbers).sum() / self.cells.isin(self.present).sum()
        if share >= _MOSTLY:
            point, comma = self.matches["."], self.matches[","]
            usual = set(point if len(point) >= len(comma) else comma)
            raise self._error(
                next(cell for cell in self.present if cell not in usual),
                "is not a number like the rest. Correct it, empty it, or pass "
                f"--categorical {self.name!r}",
            )

    def _error(self, cell: str, problem: str) -> ValueError:
        place = self.cells.index[(self.cells == cell).argmax()]
        return ValueError(f"{place}, column {self.name!r}: {cell!r} {problem}.")


def _without_unit(text: str) -> str:
    bare = (
        _UNIT.sub("", unicodedata.normalize("NFKC", text))
        .replace("\u2212", "-")
        .strip()
    )
    if bare.startswith("(") and bare.endswith(")"):  # a negative amount
        return "-" + bare[1:-1].strip()
    if bare.endswith("-"):
        return "-" + bare[:-1]
    return re.sub("^([+-]) ", r"\1", bare)


def _to_float(bare: str, decimal: str) -> float:
    return float(re.sub(rf"[^\d{decimal}eE+-]", "", bare).replace(",", "."))
