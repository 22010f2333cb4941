"""Scorers for scikit-learn's searches and cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass

from numpy.typing import ArrayLike

from .._pipeline import ends_in_attack, evaluate
from .._probabilities import predict_probabilities
from .._typing import Estimator, Table
from .._validation import check_fraction
from ._calibration import expected_calibration_error
from ._roc import tpr_at_fpr


@dataclass(frozen=True)
class _TPRScorer:
    fpr: float

    def __call__(
        self, estimator: Estimator, X: Table, y: ArrayLike | None = None
    ) -> float:
        if ends_in_attack(estimator):
            return evaluate(estimator, X, y).tpr(self.fpr)
        if y is None:
            raise ValueError(
                f"{type(estimator).__name__} is not an attack, so the scorer needs "
                "y=is_member."
            )
        if hasattr(estimator, "decision_function"):
            return tpr_at_fpr(y, estimator.decision_function(X), self.fpr)
        return tpr_at_fpr(y, predict_probabilities(estimator, X)[:, -1], self.fpr)


def make_tpr_scorer(fpr: float = 0.01) -> Callable[..., float]:
    """Make a scorer that returns an attack's TPR at `fpr`.

    It takes attacks and Pipelines that end in one, with or without `y`, and plain
    binary classifiers of `y=is_member`.

    Parameters
    ----------
    fpr : float, default=0.01
        The false-positive rate. It wins over the attack's own.

    Returns
    -------
    callable
        `scorer(estimator, X, y=None)`; higher means a stronger attack.
    """
    return _TPRScorer(check_fraction(fpr, "fpr"))


def neg_ece_scorer(estimator: Estimator, X: Table, y: ArrayLike) -> float:
    """Return minus the expected calibration error.

    Parameters
    ----------
    estimator : classifier
        A fitted model.
    X : table
        Test rows.
    y : array-like of shape (n_records,)
        Their labels.

    Returns
    -------
    float
    """
    proba = predict_probabilities(estimator, X)
    return -expected_calibration_error(y, proba, labels=estimator.classes_)
