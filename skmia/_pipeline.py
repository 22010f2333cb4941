"""Reach the last step of a Pipeline, whose own methods the Pipeline lacks."""

from typing import TYPE_CHECKING

from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline

from ._typing import Estimator, Table

if TYPE_CHECKING:
    from .attacks import AttackResult


def _unwrap_search(estimator: Estimator) -> Estimator:
    return getattr(estimator, "best_estimator_", estimator)


def last_step(estimator: Estimator) -> Estimator:
    estimator = _unwrap_search(estimator)
    return last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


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


def evaluate(
    pipeline: Estimator, X: Table, y: ArrayLike | None = None
) -> "AttackResult":
    """Return the whole result of the attack that ends a fitted Pipeline.

    Parameters
    ----------
    pipeline : estimator
        A fitted Pipeline that ends in an attack, a search over one, or an attack.
    X : table or ModelOutputs
        What the pipeline was fitted on.
    y : array-like of shape (n_records,), optional
        Membership, for an attack on plain arrays. Ignored otherwise.

    Returns
    -------
    AttackResult
    """
    if not ends_in_attack(pipeline):
        raise ValueError(
            "evaluate needs a fitted Pipeline whose last step is an attack, such as "
            f"LiRAAttack; this {type(pipeline).__name__} has none."
        )
    return last_step(pipeline).evaluate(input_of_last_step(pipeline, X), y)
