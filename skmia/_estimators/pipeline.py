"""Reach the last step of a Pipeline, whose own methods the Pipeline lacks."""

from typing import Any

from numpy.typing import ArrayLike
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._families.base import is_a
from .._families.ensembles import is_sampler
from .._utils.typing import Estimator, Table


def _unwrap(estimator: Estimator) -> Estimator:
    """See through what only hands a model's answers on, as a search does."""
    if isinstance(estimator, FrozenEstimator):
        return _unwrap(estimator.estimator)
    name = "estimator_" if is_a(estimator, "Script", "Stripped") else "best_estimator_"
    return _unwrap(getattr(estimator, name)) if hasattr(estimator, name) else estimator


def last_step(estimator: Estimator) -> Estimator:
    estimator = _unwrap(estimator)
    return last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def input_of_last_step(estimator: Estimator, X: Table) -> Table:
    estimator = _unwrap(estimator)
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
