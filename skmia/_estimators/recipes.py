"""Look inside users' estimators: what they nest, and how to seed it."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from .._utils.random import MAX_SEED
from .._utils.typing import Estimator


def is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def children(value: Any) -> list[Any]:
    """Return what `value` holds directly; a frozen estimator is sealed."""
    if isinstance(value, FrozenEstimator):
        return []
    if is_estimator(value):
        return list(value.get_params(deep=False).values())
    if isinstance(value, dict):
        return list(value.values())
    return list(value) if isinstance(value, list | tuple) else []


def parts(value: Any) -> Iterator[Any]:
    """Yield `value` and all it nests, also in a search's grid of candidates."""
    yield value
    for child in children(value):
        yield from parts(child)


def set_nested(estimator: Estimator, name: str, choose: Callable[[Any], Any]) -> None:
    """Replace every nested parameter called `name` by `choose(its value)`."""
    for part in parts(estimator):
        if is_estimator(part):
            parameters = part.get_params(deep=False)
            if name in parameters:
                part.set_params(**{name: choose(parameters[name])})
        elif hasattr(part, "get_n_splits") and hasattr(part, name):
            # Splitters have no set_params.
            setattr(part, name, choose(getattr(part, name)))


def seeded_clone(estimator: Estimator, rng: np.random.Generator) -> Estimator:
    """Clone, with a seed of its own on every nested `random_state`."""
    model = clone(estimator)
    set_nested(model, "random_state", lambda _: int(rng.integers(MAX_SEED)))
    return model


def describe(estimator: Estimator) -> str:
    """Name the nested estimators, without parameters, which can hold users' data."""
    if isinstance(estimator, FrozenEstimator):
        return describe(estimator.estimator)

    def nested(value: Any) -> Iterator[str]:
        for child in children(value):
            yield from [describe(child)] if is_estimator(child) else nested(child)

    inner = ", ".join(nested(estimator))
    return type(estimator).__name__ + (f"({inner})" if inner else "")
