"""Reach the attack at the end of a Pipeline."""

from typing import TYPE_CHECKING

from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline

from ._typing import Estimator, Table

if TYPE_CHECKING:
    from .attacks import AttackResult


def _unwrap_search(estimator: Estimator) -> Estimator:
    return getattr(estimator, "best_estimator_", estimator)


def ends_in_attack(estimator: Estimator) -> bool:
    estimator = _unwrap_search(estimator)
    if isinstance(estimator, Pipeline):
        return ends_in_attack(estimator[-1])
    return hasattr(estimator, "evaluate") and hasattr(estimator, "fpr")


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
    pipeline = _unwrap_search(pipeline)
    if not isinstance(pipeline, Pipeline):
        return pipeline.evaluate(X, y)
    for _, step in pipeline.steps[:-1]:
        if step is not None and step != "passthrough":
            X = step.transform(X)
    return evaluate(pipeline[-1], X, y)
