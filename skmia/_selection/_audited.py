"""A classifier that remembers its members."""

from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import clone

from .._estimators.delegation import DelegatingClassifier
from .._utils.typing import Estimator, Table


class AuditedClassifier(DelegatingClassifier):
    """Behave as an estimator does, and remember its training rows.

    A scorer is handed only the test fold, so this is how `make_leakage_scorer`
    learns the members. Wrap the whole Pipeline, and release `estimator_`, never
    this wrapper: it holds the training rows.

    Parameters
    ----------
    estimator : classifier
        The model to train.

    Attributes
    ----------
    estimator_ : classifier
        The fitted model to release.
    classes_ : ndarray of shape (n_classes,)
        Its classes.
    """

    def __init__(self, estimator: Estimator) -> None:
        self.estimator = estimator

    def fit(self, X: Table, y: ArrayLike, **fit_params: Any) -> Self:
        """Fit a clone of the estimator.

        Parameters
        ----------
        X : table
            Training rows.
        y : array-like of shape (n_records,)
            Their labels.
        **fit_params : dict
            Passed to the estimator's `fit`.

        Returns
        -------
        self
        """
        model = clone(self.estimator)
        model.fit(X, y, **fit_params)
        self._members, self._fit_param_names = (X, y), sorted(fit_params)
        return self._adopt(model)
