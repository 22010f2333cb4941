"""Reach the last step of a Pipeline, whose own methods the Pipeline lacks."""

from typing import Any

from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline

from .._families.ensembles import is_sampler
from .._utils.typing import Estimator, Table


def _unwrap_search(estimator: Estimator) -> Estimator:
    return getattr(estimator, "best_estimator_", estimator)


def last_step(estimator: Estimator) -> Estimator:
    estimator = _unwrap_search(estimator)
    return last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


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
