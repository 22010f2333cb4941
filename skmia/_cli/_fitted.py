"""What a fitted model remembers of the columns that it trained on."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from sklearn.preprocessing import FunctionTransformer

from .._estimators.recipes import is_estimator
from .._reading import plain_name
from .._utils.typing import Estimator, Table

_PARTS = (
    "steps",
    "transformers_",
    "transformer_list",
    "best_estimator_",
    "estimator_",
    "estimator",
)


def _estimators_in(value: Any) -> Iterator[Any]:
    if is_estimator(value):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _estimators_in(item)


def _children(model: Any) -> Iterator[Any]:
    return _estimators_in([getattr(model, "__dict__", {}).get(n) for n in _PARTS])


def _fitted_parts(model: Any) -> Iterator[Any]:
    yield model
    for child in _children(model):
        yield from _fitted_parts(child)


def trained_names(model: Estimator) -> list[str] | None:
    names = getattr(model, "feature_names_in_", getattr(model, "feature_names_", None))
    if names is None:
        return None
    # CatBoost and LightGBM number the columns of an array.
    numbers = [str(name).removeprefix("Column_") for name in names]
    is_made_up = type(model).__module__.startswith(
        ("catboost", "lightgbm")
    ) and numbers == [*map(str, range(len(numbers)))]
    return None if is_made_up else list(names)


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


def has_own_steps(model: Estimator) -> bool:
    """Tell whether code that we know nothing of may rewrite the values."""
    return any(
        part.func is not None
        if isinstance(part, FunctionTransformer)
        else hasattr(part, "transform")
        and not type(part).__module__.startswith("sklearn")
        for part in _fitted_parts(model)
    )


def selects_columns(model: Estimator) -> bool:
    return any(
        hasattr(part, "transformers_")
        or getattr(part, "is_categorical_", None) is not None
        for part in _fitted_parts(model)
    )


def selects_as_in_training(model: Estimator, X: Table) -> bool:
    """Tell whether a copy, fitted on X, would give each column the same treatment."""
    if hasattr(model, "steps"):
        steps = list(_estimators_in(model.steps))
        for position, step in enumerate(steps):
            if not selects_as_in_training(step, X):
                return False
            if not any(map(selects_columns, steps[position + 1 :])):
                break
            X = step.transform(X) if hasattr(step, "transform") else X
        return True
    if not isinstance(X, pd.DataFrame):
        return True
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
    fitted = filter(selects_columns, _children(model))
    return all(selects_as_in_training(child, X) for child in fitted)
