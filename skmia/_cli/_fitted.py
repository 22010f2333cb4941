"""What a fitted model remembers of the columns that it trained on."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from .._estimators.recipes import is_estimator
from .._reading import plain_name
from .._utils.typing import Estimator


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
    """Return the values that the model's encoders know, by column."""
    known: dict[str, list[Any]] = {}

    def learn(names: Any, encoder: Any) -> None:
        for name, values in zip(names, encoder.categories_, strict=False):
            known.setdefault(plain_name(name), list(values))

    for part in _fitted_parts(model):
        encoders = [p for p in _fitted_parts(part) if hasattr(p, "categories_")]
        names = getattr(part, "feature_names_in_", [])
        # An encoder behind an imputer has lost the names, but its Pipeline has them.
        if len(encoders) == 1 and len(encoders[0].categories_) == len(names):
            learn(names, encoders[0])
    return known


def likeliest_categories(model: Estimator, column: pd.Series) -> list[Any]:
    """Find a column's encoder by its values, where the model kept no names."""
    present = {plain_name(value) for value in column.dropna().unique()}
    parts = _fitted_parts(model)
    lists = [list(c) for part in parts for c in getattr(part, "categories_", [])]
    return max([[], *lists], key=lambda known: len(present & {*map(plain_name, known)}))


def has_column_selector(model: Estimator) -> bool:
    return any(hasattr(part, "transformers_") for part in _fitted_parts(model))


def selects_as_in_training(model: Estimator, X: pd.DataFrame) -> bool:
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
