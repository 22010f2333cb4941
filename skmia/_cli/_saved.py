"""Give a saved model its rows in the form that it was trained on."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from .._estimators.recipes import is_estimator
from .._reading import MISSING, find_column, plain_name
from .._utils.typing import Array, Estimator, Table
from ._console import note


def _fitted_parts(value: Any) -> Iterator[Any]:
    if is_estimator(value):
        yield value
        names = ["steps", "transformers_", "transformer_list", "best_estimator_"]
        names += ["estimator_", "estimator"]
        value = [getattr(value, "__dict__", {}).get(name) for name in names]
    if isinstance(value, list | tuple):
        for item in value:
            yield from _fitted_parts(item)


def known_categories(model: Estimator) -> dict[str, list[Any]]:
    """Return the text values that the model's encoders know, by column."""
    known: dict[str, list[Any]] = {}

    def learn(names: Any, encoder: Any) -> None:
        for name, values in zip(names, encoder.categories_, strict=False):
            if any(isinstance(value, str) for value in values):
                known.setdefault(plain_name(name), list(values))

    for part in _fitted_parts(model):
        encoders = [p for p in _fitted_parts(part) if hasattr(p, "categories_")]
        names = getattr(part, "feature_names_in_", [])
        # An encoder behind an imputer has lost the names, but its Pipeline has them.
        if len(encoders) == 1 and len(encoders[0].categories_) == len(names):
            learn(names, encoders[0])
    return known


def columns_of(model: Estimator, X: pd.DataFrame, by_position: bool) -> list[str]:
    """Name the columns of X that the model takes, in its order."""
    names = getattr(model, "feature_names_in_", None)
    if names is None or by_position:
        expected = getattr(model, "n_features_in_", X.shape[1])
        if expected != X.shape[1]:
            raise ValueError(
                f"The model takes {expected} columns, and the files have {X.shape[1]} "
                "beside the target. Use --drop to match them."
            )
        return list(X)
    found = [find_column(name, list(X), "The model") for name in names]
    if unused := [name for name in X if name not in found]:
        note(f"the model does not use: {', '.join(unused)}")
    return found


def rows_for(model: Estimator, X: pd.DataFrame) -> Table:
    names = getattr(model, "feature_names_in_", None)
    X = X.set_axis(range(X.shape[1]) if names is None else list(names), axis=1)
    known, text = known_categories(model), list(X.select_dtypes("category"))
    has_selector = any(hasattr(part, "transformers_") for part in _fitted_parts(model))
    if names is None and not text and not has_selector:
        return X.to_numpy(dtype=float)
    for name in text:
        values = known.get(plain_name(name)) or _likeliest_categories(model, X[name])
        X[name] = _respell(X[name].astype(object), values)
    # Shadow models choose their columns anew, and must choose the same ones.
    for dtype in (object, "category", "str"):
        typed = X.astype(dict.fromkeys(text, dtype))
        for numbers in (typed, typed.apply(_as_integers)):
            if _selects_as_in_training(model, numbers):
                return numbers
    raise ValueError(
        "The model selects columns by type, and types the files' columns differently. "
        "Pass --categorical for codes, or call skmia.audit_model from Python."
    )


def _likeliest_categories(model: Estimator, column: pd.Series) -> list[Any]:
    """Find a column's encoder by its values, where the model kept no names."""
    present = set(column.cat.categories)

    def overlap(values: list[Any]) -> int:
        return len(present & {" ".join(str(value).split()) for value in values})

    parts = _fitted_parts(model)
    lists = [list(c) for part in parts for c in getattr(part, "categories_", [])]
    return max([[], *lists], key=overlap)


def _as_integers(column: pd.Series) -> pd.Series:
    is_whole = column.dtype.kind == "f" and (column % 1 == 0).all()
    return column.astype(np.int64) if is_whole else column


def _respell(column: pd.Series, known: list[Any]) -> pd.Series:
    """Undo the reader's tidying, for a model that learned " Private" or "?"."""
    texts = [value for value in known if isinstance(value, str)]
    spelling = {" ".join(value.split()): value for value in texts}
    column = column.map(lambda value: spelling.get(value, value)).astype(object)
    marks = [value for value in texts if value.strip().casefold() in MISSING]
    if marks:
        column = column.where(column.notna(), marks[0])
    if texts and not column.isin(texts).any():
        raise ValueError(
            f"The model knows none of the values in {column.name!r}, only ones like "
            f"{texts[0]!r}. Pass the files that it was trained and tested on."
        )
    return column


def _selects_as_in_training(model: Estimator, X: pd.DataFrame) -> bool:
    for part in _fitted_parts(model):
        names = getattr(
            part, "feature_names_in_", range(getattr(part, "n_features_in_", 0))
        )
        if list(names) != list(X):
            continue
        chosen = {name: c for name, _, c in getattr(part, "transformers_", [])}
        for name, _, select in getattr(part, "transformers", []) if chosen else []:
            if callable(select) and list(select(X)) != list(chosen.get(name, [])):
                return False
        is_categorical = getattr(part, "is_categorical_", None)
        if is_categorical is not None and part.categorical_features == "from_dtype":
            return list(is_categorical) == [dtype == "category" for dtype in X.dtypes]
    return True


def labels_for(model: Estimator, y: Array) -> Array:
    def key(label: Any) -> Any:
        text = plain_name(label).removesuffix(".")
        try:
            return float({"true": "1", "false": "0"}.get(text, text))
        except ValueError:
            return text

    position = {key(label): i for i, label in enumerate(model.classes_)}
    codes, labels = pd.factorize(y)
    for label in labels.tolist():
        if key(label) not in position:
            raise ValueError(
                f"The files hold the label {label!r}, but the model's classes are "
                f"{np.asarray(model.classes_).tolist()}. Spell them as in training."
            )
    return np.asarray(model.classes_)[[position[key(label)] for label in labels]][codes]
