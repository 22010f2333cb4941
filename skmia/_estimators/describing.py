"""Name a recipe for a report, without anything that could be a user's data."""

import inspect
import math
from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from .._families import family_of, is_estimator
from .._utils.typing import Estimator
from .recipes import OTHER_SEED_NAMES, children

UNLISTED = (
    "random_state",
    *OTHER_SEED_NAMES,
    "fill_value",
    "missing_values",
    "constant",
)
NAMED_CHOICES = (
    *("activation", "boosting_type", "class_weight", "criterion", "kernel", "loss"),
    *("max_features", "method", "objective", "penalty", "solver", "weights"),
)


def describe(estimator: Estimator) -> str:
    """Name the nested estimators, without parameters, which can hold users' data."""
    if isinstance(estimator, FrozenEstimator):
        return describe(estimator.estimator)

    def nested(value: Any) -> Iterator[str]:
        for child in children(value):
            yield from [describe(child)] if is_estimator(child) else nested(child)

    inner = ", ".join(nested(estimator))
    return family_of(estimator).name(estimator) + (f"({inner})" if inner else "")


def list_settings(estimator: Estimator) -> dict[str, Any]:
    """Return the numbers that differ from their defaults, by parameter name.

    Text and fill values can hold users' data, and a seed can undo a guarantee.
    """
    settings: dict[str, Any] = {}
    nested = estimator.get_params() if is_estimator(estimator) else {}
    for path, value in nested.items():
        owner, _, name = path.rpartition("__")
        default = _default(nested.get(owner, estimator), name)
        numbers = value if isinstance(value, tuple) and value else (value,)
        is_listed = all(isinstance(n, Real) and math.isfinite(n) for n in numbers) or (
            name in NAMED_CHOICES and isinstance(value, str)
        )
        if is_listed and name not in UNLISTED and value != default:
            settings[path] = np.asarray(value).tolist()
    return settings


def _default(owner: Any, name: str) -> Any:
    if not is_estimator(owner):  # skorch nests names under None and under classes
        return None
    return getattr(inspect.signature(type(owner)).parameters.get(name), "default", None)


def name_settings(params: dict[str, Any], form: str = "whole") -> str:
    """Name a search's candidate, without the paths to its parameters."""
    named = (f"{name.rpartition('__')[2]}={value!r}" for name, value in params.items())
    if form == "private":
        return "the private booster"
    return (", ".join(named) or "as given") + ("" if form == "whole" else f", {form}")
