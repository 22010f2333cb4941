"""The contract that all attacks on `ModelOutputs` share."""

from abc import ABC, abstractmethod
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._outputs import ModelOutputs, check_outputs
from .._utils.typing import Array
from .._utils.validation import check_fraction
from ..metrics._roc import operating_point
from ._result import AttackResult


class BaseAttack(BaseEstimator, ABC):
    """Subclasses supply `_scores`, which must not read a target's own membership."""

    fpr: float

    @abstractmethod
    def _scores(self, outputs: ModelOutputs) -> Array:
        """Return scores of shape (n_records, n_targets), higher for members."""

    def _result(self, outputs: ModelOutputs, scores: Array) -> AttackResult:
        return AttackResult(
            scores,
            outputs._targets.membership,
            paired=outputs._targets.paired,
            corrected=outputs.corrected,
        )

    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        """Find the threshold that gives `fpr` on these non-members.

        Parameters
        ----------
        X : ModelOutputs
            The outputs to attack.
        y : array-like, optional
            Ignored for `ModelOutputs`, which carry their membership.

        Returns
        -------
        self
        """
        return self._fit_threshold(self.evaluate(X, y))

    def transform(self, X: Any) -> Array:
        """Score every record against every target.

        Parameters
        ----------
        X : ModelOutputs
            The outputs to attack.

        Returns
        -------
        ndarray of shape (n_records, n_targets)
            Higher for members.
        """
        return self._scores(check_outputs(X, self))

    def fit_transform(self, X: Any, y: ArrayLike | None = None) -> Array:
        """Fit, and return the scores.

        Parameters
        ----------
        X : ModelOutputs
            The outputs to attack.
        y : array-like, optional
            As in `fit`.

        Returns
        -------
        ndarray of shape (n_records, n_targets)
        """
        return self.fit(X, y).transform(X)

    def predict(self, X: Any) -> Array:
        """Guess "member" for scores above `threshold_`.

        Parameters
        ----------
        X : ModelOutputs
            The outputs to attack.

        Returns
        -------
        ndarray of bool of shape (n_records, n_targets)
        """
        check_is_fitted(self)
        return self.transform(X) > self.threshold_

    def evaluate(self, X: Any, y: ArrayLike | None = None) -> AttackResult:
        """Run the attack and return all its figures. It needs no `fit`.

        Parameters
        ----------
        X : ModelOutputs
            The outputs to attack.
        y : array-like, optional
            As in `fit`.

        Returns
        -------
        AttackResult
        """
        check_fraction(self.fpr, "fpr")
        return self._result(X, self._scores(check_outputs(X, self)))

    def score(self, X: Any, y: ArrayLike | None = None) -> float:
        """Return the TPR at `fpr`, with the threshold taken from `X` itself.

        Parameters
        ----------
        X : ModelOutputs
            The outputs to attack.
        y : array-like, optional
            As in `fit`.

        Returns
        -------
        float
        """
        return self.evaluate(X, y).tpr(self.fpr)

    def _fit_threshold(self, result: AttackResult) -> Self:
        point = operating_point(result.is_member, result.scores, self.fpr)
        self.threshold_ = point.threshold
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags
