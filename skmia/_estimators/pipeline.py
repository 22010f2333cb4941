"""Reach the last step of a Pipeline, whose own methods the Pipeline lacks."""

from collections.abc import Iterator
from typing import Any

from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline

from .._utils.typing import Estimator, Table


def _unwrap_search(estimator: Estimator) -> Estimator:
    return getattr(estimator, "best_estimator_", estimator)


def last_step(estimator: Estimator) -> Estimator:
    estimator = _unwrap_search(estimator)
    return last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def deciding_parts(model: Estimator) -> Iterator[Estimator]:
    """Yield a fitted model, and the nested ones whose scores it hands on."""
    model = last_step(model)
    yield model
    if hasattr(model, "final_estimator_"):
        yield from deciding_parts(model.final_estimator_)
    elif isinstance(getattr(model, "estimators_", None), list):
        for member in model.estimators_:
            yield from deciding_parts(member)
    elif (inner := getattr(model, "estimator_", None)) is not None:
        yield from deciding_parts(inner)
    else:  # FrozenEstimator, or a user's wrapper with names of its own
        for inner in getattr(model, "__dict__", {}).values():
            if inner is not model and hasattr(inner, "classes_"):
                yield from deciding_parts(inner)


def is_sampler(step: object) -> bool:
    """Tell imbalanced-learn's steps, which act on training rows only."""
    return hasattr(step, "fit_resample")


def input_of_last_step(estimator: Estimator, X: Table) -> Table:
    estimator = _unwrap_search(estimator)
    if not isinstance(estimator, Pipeline):
        return X
    for _, step in estimator.steps[:-1]:
        if step is not None and step != "passthrough" and not is_sampler(step):
            X = step.transform(X)
    return input_of_last_step(estimator[-1], X)


def ends_in_attack(estimator: Estimator) -> bool:
    return all(hasattr(last_step(estimator), name) for name in ("evaluate", "fpr"))


def evaluate_last_step(pipeline: Estimator, X: Table, y: ArrayLike | None) -> Any:
    return last_step(pipeline).evaluate(input_of_last_step(pipeline, X), y)
