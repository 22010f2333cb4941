"""Give a saved model its rows in the form that it was trained on.

A model does not say how its table was read. It gets what pandas gives by default,
unless it fails on that, or fits its own training rows clearly better in another form.
"""

import unicodedata
import warnings
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from .._reading import as_text, find_column, is_missing, list_some, plain_name
from .._utils.tables import take_rows
from .._utils.typing import Array, Estimator, Table
from ._console import note
from ._data import Data, as_data, whole_as_integers
from ._fitted import (
    has_column_selector,
    known_categories,
    likeliest_categories,
    selects_as_in_training,
)
from ._roles import Roles
from ._tables import Source, join, read_sources

# Each form is tried on this many rows of each file.
_TRIAL_ROWS = 500
# By how many standard errors a later form must fit better.
_CLEARLY = 3


def saved_rows(
    model: Estimator, paths: list[str], options: Namespace
) -> tuple[Data, Table, Array]:
    """Return the files' rows, and the same as the model takes them, with its labels.

    The first file holds the training rows.
    """
    trained_on = [str(name) for name in getattr(model, "feature_names_in_", [])]
    sources, roles = read_sources(paths, options, trained_on)
    roles.features = _columns_of(model, roles, sources[0], options.no_header)
    known = known_categories(model)
    coded = [n for n in roles.features if _has_text(known.get(plain_name(n), []))]
    doubts: dict[str, ValueError] = {}
    frame, kinds = join(sources, roles, coded, doubts)
    data = as_data(frame, roles, sources)
    y = _labels_for(model, data.y) if hasattr(model, "classes_") else data.y

    plain = _as_pandas_reads(sources, data, coded + roles.named("categorical"))
    for name in roles.features:
        # Text is the model's to parse, but a number would be pandas' guess.
        if name in doubts and plain[name].dtype.kind in "iuf":
            raise doubts[name]
    dates = [name for name in roles.features if kinds[name] == "date"]
    X = _best_form(model, _forms(plain, data.X, dates), y, data.source, doubts, roles)
    return data, X, y


def _columns_of(
    model: Estimator, roles: Roles, first: Source, by_position: bool
) -> list[str]:
    """Name the columns that the model takes, in its order."""
    names, offered = getattr(model, "feature_names_in_", None), roles.features
    if names is None or by_position:
        expected = getattr(model, "n_features_in_", None) or len(offered)
        if expected != len(offered):
            n_index = first.sheet.n_index_columns
            offered = [name for name in offered if first.positions[name] >= n_index]
        if expected != len(offered):
            raise ValueError(
                f"The model takes {expected} columns, and the files have "
                f"{len(offered)} beside the target. Use --drop to match them."
            )
        return offered
    spelled = {plain_name(name): name for name in roles.names}
    found = [
        spelled.get(plain_name(name)) or find_column(name, roles.names, "The model")
        for name in names
    ]
    if withheld := sorted({*found} - {*offered}):
        raise ValueError(
            f"The model trained on {withheld[0]!r}, so it cannot be given to --target, "
            "--drop, --unit or --weight. For the last two, add a copy of the column."
        )
    if unused := sorted({*offered} - {*found}, key=first.positions.__getitem__):
        note(f"the model does not use: {list_some(unused)}")
    return found


def _as_pandas_reads(
    sources: list[Source], data: Data, coded: list[str]
) -> pd.DataFrame:
    parts = [source.plain(data.roles.features) for source in sources]
    plain = pd.concat(parts).set_axis(data.frame.index)
    for name in plain:
        are_numbers = {part[name].dtype.kind in "iuf" for part in parts}
        # pandas reads the files unalike, or takes codes for numbers.
        if len(are_numbers) > 1 or (name in coded and True in are_numbers):
            plain[name] = _untyped(data.frame[name])
    return plain


def _untyped(column: pd.Series) -> pd.Series:
    return column.astype(object) if column.dtype == "category" else column


def _forms(
    plain: pd.DataFrame, tidy: pd.DataFrame, dates: list[str]
) -> Iterator[tuple[str, pd.DataFrame]]:
    cleaned = plain.copy()
    for name, column in tidy.items():
        is_stored = plain[name].dtype == "category" or (
            plain[name].dtype.kind in "biuf"
            and plain[name].astype(float).equals(column)
        )
        if name not in dates and not is_stored:
            cleaned[name] = _untyped(column)
    times = {
        name: (tidy[name] * 86_400e6).round().to_numpy().astype("datetime64[us]")
        for name in dates
    }
    bases = {"as pandas reads them": plain}
    if not cleaned.equals(plain):
        bases["with spaces, numbers and missing marks tidied"] = cleaned
    for label, base in bases.items():
        yield label, base
        for how, columns in ("dates parsed", times), ("dates as days", tidy[dates]):
            if dates:
                changed = base.copy()
                for name in dates:
                    changed[name] = columns[name]
                yield f"{label}, and {how}", changed


def _best_form(
    model: Estimator,
    forms: Iterator[tuple[str, pd.DataFrame]],
    y: Array,
    source: Array,
    doubts: dict[str, ValueError],
    roles: Roles,
) -> Table:
    by_file = [np.flatnonzero(source == number) for number in np.unique(source)]
    rows = np.concatenate([r[:: -(-len(r) // _TRIAL_ROWS)] for r in by_file])
    best, failures = None, []
    for label, frame in forms:
        try:
            for X in _typings(model, frame):
                try:
                    losses = _losses(model, take_rows(X, rows), y[rows])[
                        source[rows] == 0
                    ]
                except Exception as error:  # the model's own code, on a wrong form
                    failures.append(f"{type(error).__name__}: {error}")
                    continue
                if best is None or _is_clearly_positive(best[2] - losses):
                    best = label, X, losses
                break
        except ValueError as error:
            failures.append(str(error))
    if best is None:
        for name in roles.features:
            if name in doubts:
                raise doubts[name]
        raise ValueError(
            f"The model cannot predict on the files' rows ({failures[0][:300]}). Pass "
            "the files that it trained on, --categorical for codes, or call "
            "skmia.audit_model from Python."
        )
    note(f"the model gets its columns {best[0]}")
    return best[1]


def _is_clearly_positive(gains: Array) -> bool:
    error = gains.std() / np.sqrt(len(gains))
    # The constant ignores rounding.
    return bool(gains.mean() > _CLEARLY * error + 1e-6)


def _losses(model: Estimator, X: Table, y: Array) -> Array:
    with warnings.catch_warnings(action="ignore"):
        if not hasattr(model, "classes_"):
            return np.abs(np.ravel(model.predict(X)) - y)
        if not hasattr(model, "predict_proba"):
            return (np.ravel(model.predict(X)) != y).astype(float)
        is_label = np.asarray(model.classes_) == y[:, None]
        return 1 - (np.asarray(model.predict_proba(X)) * is_label).sum(axis=1)


def _typings(model: Estimator, X: pd.DataFrame) -> Iterator[Table]:
    """Yield X under the model's names, with each set of dtypes that it may expect."""
    names = getattr(model, "feature_names_in_", None)
    X = X.set_axis(range(X.shape[1]) if names is None else list(names), axis=1).copy()
    text = [name for name, dtype in X.dtypes.items() if dtype.kind == "O"]
    are_numbers = all(dtype.kind in "biuf" for dtype in X.dtypes)
    if names is None and are_numbers and not has_column_selector(model):
        yield X.to_numpy(float, na_value=np.nan)
        return
    known = known_categories(model)
    for name in text:
        if values := known.get(plain_name(name)) or likeliest_categories(
            model, X[name]
        ):
            X[name] = _respell(X[name], values)
    # Shadow models choose their columns anew, and must choose the same ones.
    codes = [name for name in X if name in text or plain_name(name) in known]
    candidates = (
        numbers
        for columns, dtype in [
            ([], None),
            (text, "category"),
            (text, object),
            (text, "str"),
            (codes, "category"),
        ]
        for typed in [X.astype(dict.fromkeys(columns, dtype))]
        for numbers in (typed, typed.apply(whole_as_integers), _as_floats(typed))
    )
    fitting = (typed for typed in candidates if selects_as_in_training(model, typed))
    first = next(fitting, None)
    if first is None:
        raise ValueError("It selects columns by type, and types these differently")
    yield first
    yield from fitting


def _as_floats(X: pd.DataFrame) -> pd.DataFrame:
    return X.astype(dict.fromkeys(X.select_dtypes("integer"), float))


def _has_text(values: list[Any]) -> bool:
    return any(isinstance(value, str) for value in values)


def _respell(column: pd.Series, known: list[Any]) -> pd.Series:
    """Write values as the model's encoder knows them: " Private", "?" or 7."""
    exact = set(known)
    spelling = {_key(value): value for value in reversed(known)}
    distinct = column.dropna().unique()
    changes = {
        v: spelling[_key(v)] for v in distinct if v not in exact and _key(v) in spelling
    }
    if changes or (column.hasnans and isinstance(spelling.get(None), str)):
        column = column.astype(object).map(lambda value: changes.get(value, value))
        if isinstance(spelling.get(None), str) and not pd.isna(known).any():
            column = column.astype(object).where(column.notna(), spelling[None])
    if not column.isin(known).any():
        raise ValueError(
            f"It knows none of the values in {column.name!r}, only ones like "
            f"{known[0]!r}"
        )
    return column


def _key(value: Any) -> str | None:
    if pd.isna(value) or is_missing(value):
        return None
    return " ".join(unicodedata.normalize("NFC", as_text(value)).split())


def _labels_for(model: Estimator, y: Array) -> Array:
    def as_number(label: Any) -> Any:
        text = plain_name(label).removesuffix(".")
        try:
            return float({"true": "1", "false": "0"}.get(text, text))
        except ValueError:
            return text

    classes = np.asarray(model.classes_)
    loosely = {as_number(label): i for i, label in enumerate(classes)}
    exactly = {as_text(label): i for i, label in enumerate(classes)}  # "01" is not "1"
    codes, labels = pd.factorize(y)
    found = [exactly.get(as_text(x), loosely.get(as_number(x))) for x in labels]
    if None in found:
        raise ValueError(
            f"The files hold the label {as_text(labels[found.index(None)])!r}, but the "
            f"model's classes are {classes.tolist()}. Spell them as in training."
        )
    return classes[np.array(found)][codes]
