"""What a fitted model remembers of the columns that it trained on."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from .._estimators.recipes import is_estimator
from .._reading import plain_name, tidy
from .._utils.typing import Estimator, Table

_LISTS = ("steps", "transformers_", "transformer_list")
_WRAPPED = ("best_estimator_", "estimator_", "estimator", "_preprocessor")


def _children(model: Any) -> list[Any]:
    own = getattr(model, "__dict__", {})
    listed = [entry[1] for name in _LISTS for entry in own.get(name) or []]
    listed += [fold.estimator for fold in own.get("calibrated_classifiers_", [])]
    return list(filter(is_estimator, [*listed, *map(own.get, _WRAPPED)]))


def _parts(model: Any) -> Iterator[Any]:
    yield model
    for child in _children(model):
        yield from _parts(child)


def trained_names(model: Estimator) -> list[str]:
    names = getattr(model, "feature_names_in_", getattr(model, "feature_names_", None))
    names = [] if names is None else list(names)
    # CatBoost and LightGBM number the columns of an array.
    numbers = [str(name).removeprefix("Column_") for name in names]
    is_booster = type(model).__module__.startswith(("catboost", "lightgbm"))
    return [] if is_booster and numbers == [*map(str, range(len(names)))] else names


def known_categories(model: Estimator) -> dict[Any, list[Any]]:
    """Return the values that its encoders know, by column if they kept the names."""
    known: dict[Any, list[Any]] = {}
    for part in _parts(model):
        encoders = [p for p in _parts(part) if hasattr(p, "categories_")]
        lists = encoders[0].categories_ if len(encoders) == 1 else []
        # An encoder behind an imputer has lost the names, but its Pipeline has them.
        names = getattr(part, "feature_names_in_", [])
        for i, values in enumerate(lists):
            key = plain_name(names[i]) if len(names) == len(lists) else (id(part), i)
            known.setdefault(key, list(values))
    return known


def respell(model: Estimator, column: pd.Series) -> pd.Series:
    """Write text as the model's encoder knows it: " Private", or "?" for missing."""
    known, present = known_categories(model), {*map(tidy, column.dropna().unique())}
    # Where the model kept no names, its encoder is found by the values.
    nameless = [values for key, values in known.items() if isinstance(key, tuple)]
    likeliest = max([[], *nameless], key=lambda v: len(present & {*map(tidy, v)}))
    values = known.get(plain_name(column.name), likeliest)
    spelling = {tidy(v): v for v in reversed(values) if isinstance(v, str)}
    if spelling and present and present.isdisjoint(spelling) and is_stock(model):
        raise ValueError(
            f"The model knows no value of {column.name!r}, only ones like "
            f"{values[0]!r}. Pass the files that it was trained and tested on."
        )
    keys = column.astype(object).map(tidy, na_action="ignore")
    spelled = keys.map(spelling).where(keys.notna(), spelling.get(None, math.nan))
    # A mark that the encoder never saw was read as missing.
    is_mark = keys.isna() & column.notna() & bool(spelling and is_stock(model))
    if (is_strange := (spelled.notna() | is_mark) & ~column.isin(values)).any():
        return column.astype(object).mask(is_strange, spelled)
    return column


def is_stock(model: Estimator) -> bool:
    """Tell that only scikit-learn's own steps come between a value and its encoder."""
    return all(
        type(part).__module__.startswith("sklearn") and not getattr(part, "func", None)
        for part in _parts(model)
        if hasattr(part, "transform")
    )


def selects_as_in_training(model: Estimator, X: Table) -> bool:
    """Tell whether a copy, fitted on X, would give each column the same treatment."""
    if not any(hasattr(part, "n_features_in_") for part in _parts(model)):
        return True  # a wrapper's recipe, which is not fitted
    if hasattr(model, "transformers_"):
        chosen = {name: columns for name, _, columns in model.transformers_}
        return all(
            list(select(X)) == list(chosen.get(name, []))
            for name, _, select in model.transformers
            if callable(select)
        )
    is_categorical = getattr(model, "is_categorical_", None)
    if is_categorical is not None and str(model.categorical_features) == "from_dtype":
        return list(is_categorical) == [dtype == "category" for dtype in X.dtypes]
    for child in _children(model):
        if not selects_as_in_training(child, X):
            return False
        if hasattr(model, "steps") and hasattr(child, "transform"):
            X = child.transform(X)
    return True
