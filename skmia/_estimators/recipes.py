"""Look inside users' estimators: what they nest, and how to seed it."""

from collections.abc import Callable, Collection, Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import base
from sklearn.frozen import FrozenEstimator

from .._utils.random import MAX_SEED
from .._utils.typing import Estimator

# Their None stands for a fixed seed and for all cores, unlike scikit-learn's.
BOOSTER_LIBRARIES = ("catboost", "lightgbm", "xgboost")
OTHER_SEED_NAMES = ("seed", "random_seed")
# LightGBM derives these from its seed, unless they are set.
LIGHTGBM_SEED_NAMES = (
    *("bagging_seed", "bagging_fraction_seed", "feature_fraction_seed", "drop_seed"),
    *("data_random_seed", "data_seed", "extra_seed", "objective_seed"),
)
THREAD_NAMES = (
    *("n_jobs", "nthread", "nthreads", "n_threads", "num_thread", "num_threads"),
    "thread_count",
)
CATBOOST_VERBOSITY = {"verbose", "verbose_eval", "silent", "logging_level"}
CATBOOST_COLUMNS = {"cat_features", "text_features", "embedding_features"}


def library_of(value: object, among: Collection[str] = BOOSTER_LIBRARIES) -> str | None:
    """Name the library that a value's class comes from, without importing any."""
    packages = (kind.__module__.partition(".")[0] for kind in type(value).__mro__)
    return next((package for package in packages if package in among), None)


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
    for part, _, value in _named(estimator, name):
        _set(part, name, choose(value))


def _named(estimator: Estimator, name: str) -> Iterator[tuple[Any, str, Any]]:
    for part in parts(estimator):
        if is_estimator(part):
            options = part.get_params(deep=False)
            if name in options:
                yield part, name, options[name]
        elif hasattr(part, "get_n_splits") and hasattr(part, name):
            yield part, name, getattr(part, name)


def _set(part: Any, name: str, value: Any) -> None:
    if is_estimator(part):
        part.set_params(**{name: value})
    else:  # splitters have no set_params
        setattr(part, name, value)


def clone(estimator: Estimator) -> Estimator:
    """Clone, also around CatBoost, whose copied lists fail scikit-learn's check."""
    if not any(library_of(part) == "catboost" for part in parts(estimator)):
        return base.clone(estimator)
    options = estimator.get_params(deep=False)
    options = {name: _copy(value) for name, value in options.items()}
    if library_of(estimator) == "catboost":
        # As tuples, they also pass the check in wrappers that clone once more.
        for name in options.keys() & CATBOOST_COLUMNS:
            if isinstance(options[name], list):
                options[name] = tuple(options[name])
        # A loaded model lists options that its constructor does not know.
        return type(estimator)().set_params(**options)
    return type(estimator)(**options)


def _copy(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_copy, value))
    if type(value) is dict:
        return {key: _copy(item) for key, item in value.items()}
    return clone(value) if is_estimator(value) else base.clone(value, safe=False)


def seeded_clone(
    estimator: Estimator, rng: np.random.Generator, *, reseed: bool = True
) -> Estimator:
    """Clone, with a seed of its own in every nested place that takes one.

    Without `reseed`, only the places that would draw from a global state get one.
    """
    model = clone(estimator)
    for part, name, seed in list(_seeds(model)):
        if reseed or (seed is None and not library_of(part)):
            _set(part, name, int(rng.integers(MAX_SEED)))
    return model


def has_other_seeds(estimator: Estimator) -> bool:
    return any(name != "random_state" for _, name, _ in _seeds(estimator))


def _seeds(estimator: Estimator) -> Iterator[tuple[Any, str, Any]]:
    """Yield each part that takes a seed, with the seed's name and value."""
    yield from _named(estimator, "random_state")
    for alias in OTHER_SEED_NAMES + LIGHTGBM_SEED_NAMES:
        for part, name, seed in _named(estimator, alias):
            if isinstance(seed, Integral | None) and not isinstance(seed, bool):
                yield part, name, seed
    for part in _catboosts(estimator):
        if not part.get_params().keys() & {"random_state", "random_seed"}:
            yield part, "random_seed", None


def use_one_thread(estimator: Estimator) -> None:
    for alias in THREAD_NAMES:
        for part, name, n_threads in _named(estimator, alias):
            if n_threads is not None or library_of(part):
                _set(part, name, 1)
    for part in _catboosts(estimator):
        part.set_params(thread_count=1)


def leave_no_trace(estimator: Estimator) -> None:
    """CatBoost prints every tree, and writes logs in the current folder."""
    for part in _catboosts(estimator):
        part.set_params(allow_writing_files=False)
        if not part.get_params().keys() & CATBOOST_VERBOSITY:
            part.set_params(verbose=False)


def _catboosts(estimator: Estimator) -> list[Estimator]:
    """Their `get_params` lists only what the user has set."""
    found = (part for part in parts(estimator) if library_of(part) == "catboost")
    return list(filter(is_estimator, found))
