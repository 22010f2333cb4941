"""The forms in which a script may have handed a table to its model, likeliest first."""

import unicodedata
from collections.abc import Collection, Iterable, Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from .._reading import as_text, is_missing, plain_name
from .._utils.typing import Array, Estimator, Table
from ._fitted import (
    has_own_steps,
    known_categories,
    likeliest_categories,
    selects_columns,
    trained_names,
)
from ._tables import Source

_MICROSECONDS_A_DAY = 86_400e6


def encoded_as_text(model: Estimator, train: Source, names: list[str]) -> list[str]:
    """Name the columns whose values the model's encoders know as text."""
    known = known_categories(model)
    coded = []
    for name in names:
        if _has_text(values := known.get(plain_name(name), [])):
            # The file's 1.50 is parsed by now, so numbers are compared as numbers.
            numbers = pd.to_numeric(pd.Series(values), errors="coerce").dropna()
            cells = train.cells[train.positions[name]].dropna().iloc[:1000]
            if {*map(_key, [*values, *numbers])} & {*map(_key, cells)}:
                coded.append(name)
    return coded


def _has_text(values: Iterable[Any]) -> bool:
    return any(isinstance(value, str) for value in values)


def as_pandas_reads(
    sources: list[Source], tidy: pd.DataFrame, coded: Collection[str]
) -> pd.DataFrame:
    """Join the files as pandas reads them, with the `coded` columns as text."""
    parts = [source.plain(list(tidy)) for source in sources]
    columns = {}
    for name in tidy:
        filled = [part[name] for part in parts if part[name].notna().any()]
        are_numbers = {column.dtype.kind in "iuf" for column in filled}
        if len(are_numbers) > 1 or (name in coded and True in are_numbers):
            columns[name] = _uncoded(tidy[name])
            continue
        pieces = [part[name].set_axis(range(len(part))) for part in parts]
        if len({piece.dtype for piece in pieces}) > 1:
            pieces = [piece.astype(object) for piece in pieces]
        column = pd.concat(pieces).set_axis(tidy.index)
        if parts[0][name].dtype == "category":
            column = _as_categories(column, parts[0][name].dtype)
        elif column.dtype != parts[0][name].dtype:
            column = column.infer_objects()
        columns[name] = column
    return pd.DataFrame(columns)


def readings(
    plain: pd.DataFrame, tidy: pd.DataFrame, dates: list[str]
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield `plain`, and it with each set of changes that scripts often make."""
    cleaned, codes = {}, {}
    for name, column in tidy.drop(columns=dates).items():
        if plain[name].dtype.kind in "iuf" and column.dtype == "category":
            codes[name] = _uncoded(column)
        elif not _are_equal(plain[name], column):
            cleaned[name] = _uncoded(column)
    days = {name: tidy[name] for name in dates}
    times = {
        name: (column * _MICROSECONDS_A_DAY).round().to_numpy().astype("datetime64[us]")
        for name, column in days.items()
    }
    choices = [
        {"spaces, numbers and missing marks tidied": cleaned},
        {
            "codes as categories": {
                name: plain[name].astype("category") for name in codes
            },
            "codes as text": codes,
        },
        {"dates parsed": times, "dates as days": days},
    ]
    made = [[("", {}), *(c for c in choice.items() if c[1])] for choice in choices]
    for chosen in product(*made):
        changes = {name: c for _, columns in chosen for name, c in columns.items()}
        how = " and ".join(label for label, _ in chosen if label)
        frame = pd.DataFrame({**dict(plain.items()), **changes}) if changes else plain
        yield f"with {how}" if how else "as pandas reads them", frame


def typings(
    model: Estimator, X: pd.DataFrame, is_train: Array, failures: list[Exception]
) -> Iterator[Table]:
    """Yield X under the model's names, with each set of dtypes that it may expect."""
    names = trained_names(model)
    X = X.set_axis(names or range(X.shape[1]), axis=1).copy()
    are_numbers = all(dtype.kind in "biuf" for dtype in X.dtypes)
    if names is None and are_numbers and not selects_columns(model):
        yield X.to_numpy(float, na_value=np.nan)
    known = known_categories(model)
    text = [name for name, dtype in X.dtypes.items() if dtype.kind == "O"]
    for name in text:
        if values := known.get(plain_name(name)) or likeliest_categories(
            model, X[name]
        ):
            X[name] = _respell(X[name], values)
    encoded = [name for name in X if name in text or plain_name(name) in known]
    for name in [] if has_own_steps(model) else encoded:
        values = known.get(plain_name(name), [])
        if (
            _has_text(values)
            and X[name].notna().any()
            and not X[name].isin(values).any()
        ):
            problem = f"it knows no value of {name!r}, only ones like {values[0]!r}"
            failures.append(ValueError(problem))
            return
    for typed in _text_types(X, text, encoded, is_train):
        whole = [
            n for n, c in typed.items() if c.dtype.kind in "if" and (c % 1 == 0).all()
        ]
        for dtype in (None, np.int64, float) if whole else (None,):
            yield typed.astype(dict.fromkeys(whole, dtype)) if dtype else typed


def _text_types(
    X: pd.DataFrame, text: list[Any], encoded: list[Any], is_train: Array
) -> Iterator[pd.DataFrame]:
    yield X
    for names in (text, encoded) if encoded else ():
        coded = X.copy()
        for name in names:
            coded[name] = _as_categories(
                X[name], X[name][is_train].astype("category").dtype
            )
        yield coded
    if words := [name for name in text if _has_text(X[name].dropna().unique())]:
        yield X.astype(dict.fromkeys(words, object))
        yield X.astype(dict.fromkeys(words, "str")).where(X.notna())


def _as_categories(column: pd.Series, trained: pd.CategoricalDtype) -> pd.Series:
    """New categories go last, so that the model's codes keep their meaning."""
    known = set(trained.categories)
    new = [value for value in column.dropna().unique() if value not in known]
    dtype = pd.CategoricalDtype([*trained.categories, *new], trained.ordered)
    return column.astype(dtype if new else trained)


def _uncoded(column: pd.Series) -> pd.Series:
    is_coded = column.dtype == "category"
    return column.astype(object).infer_objects() if is_coded else column


def _are_equal(plain: pd.Series, tidy: pd.Series) -> bool:
    if plain.dtype.kind in "biuf" and tidy.dtype.kind in "bf":
        return plain.astype(float).equals(tidy.astype(float))
    return plain.astype(object).equals(tidy.astype(object))


def _respell(column: pd.Series, known: list[Any]) -> pd.Series:
    """Write values as the model's encoder knows them: " Private", "?" or 7."""
    exact, spelling = set(known), {_key(value): value for value in reversed(known)}
    strange = [value for value in column.dropna().unique() if value not in exact]
    changes = {v: spelling[_key(v)] for v in strange if _key(v) in spelling}
    if changes:
        column = column.astype(object).map(lambda value: changes.get(value, value))
    if None in spelling and column.hasnans and not any(map(pd.isna, known)):
        column = column.astype(object).where(column.notna(), spelling[None])
    return column


def _key(value: Any) -> str | None:
    if pd.isna(value) or is_missing(value):
        return None
    return " ".join(unicodedata.normalize("NFC", as_text(value)).split())
