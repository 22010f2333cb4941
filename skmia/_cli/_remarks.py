"""What a user should hear about the columns that a model will get."""

import re

import pandas as pd

from .._reading import list_some
from ._console import note
from ._roles import alike_spellings

_KINDS = {"f": "number", "M": "date", "b": "boolean", "O": "category"}
# A spreadsheet's numbers for the days of 1980 to 2039.
_SERIALS = pd.RangeIndex(29_221, 51_136)
# A few doses such as "10 mg" make good categories; many weights do not.
_AMOUNT, _FEW_AMOUNTS = re.compile(r"-?\d[\d.,]* ?[^\d\s]{1,6}"), 10
_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|no|nr|number|key))$|[a-z]I[Dd]$")
_MAX_COMPARED = 50


def describe(columns: dict[str, pd.Series], asked_as_text: set[str]) -> None:
    for kind, word in _KINDS.items():
        counts = {n: c.isna().sum() for n, c in columns.items() if c.dtype.kind == kind}
        if names := [f"{n} ({k} missing)" if k else n for n, k in counts.items()]:
            note(f"read as {word}: {list_some(names)}")
    for name, column in columns.items():
        if name not in asked_as_text and (doubt := _doubt_about(column)):
            note(f"warning: {name!r} {doubt}")


def _doubt_about(column: pd.Series) -> str | None:
    if (
        column.dtype.kind == "f"
        and column.min() in _SERIALS
        and column.max() in _SERIALS
    ):
        return "is read as numbers. If they are serial dates, write them as 2024-01-31."
    values = column.cat.categories if column.dtype == "category" else []
    if len(values) > _FEW_AMOUNTS and all(_AMOUNT.fullmatch(str(v)) for v in values):
        return f"is read as categories, as {values[0]!r} has a unit. Delete the unit."
    # Among many, some are bound to look alike.
    for one, other in alike_spellings(column) if len(values) <= _MAX_COMPARED else []:
        return f"holds both {one!r} and {other!r}. If they are one, spell it one way."
    return None


def warn_of_identifiers(X: pd.DataFrame) -> None:
    for name in _identifiers(X):
        note(
            f"warning: {name!r} looks like an identifier, which lets a model memorize "
            f"its rows. If the real model does not use it, pass --drop {name!r}."
        )


def _identifiers(X: pd.DataFrame) -> list[str]:
    """Name the columns that seem to tell records apart, and nothing else."""

    def is_identifier(name: str, column: pd.Series) -> bool:
        if column.nunique() < 0.9 * len(column):
            return False
        if column.dtype.kind not in "iuf":
            return True
        is_named = _IDENTIFIER_NAME.search(name)
        is_dense = column.max() - column.min() < 2 * len(column)
        is_running = is_dense or column.is_monotonic_increasing
        return not (column % 1).any() and bool(is_named or is_running)

    return [name for name, column in X.items() if is_identifier(str(name), column)]
