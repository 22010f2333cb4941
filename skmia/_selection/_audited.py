"""A classifier that remembers its members."""

from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._delegation import copy_input_attributes, inherit_input_tags, inner_has
from .._typing import Array, Estimator, Table


class AuditedClassifier(ClassifierMixin, BaseEstimator):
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
        self.estimator_, self.classes_ = model, model.classes_
        copy_input_attributes(self, model)
        self._members, self._fit_param_names = (X, y), sorted(fit_params)
        return self

    def predict(self, X: Table) -> Array:
        """Call the fitted estimator's `predict`."""
        return self._fitted().predict(X)

    @available_if(inner_has("predict_proba"))
    def predict_proba(self, X: Table) -> Array:
        """Call the fitted estimator's `predict_proba`."""
        return self._fitted().predict_proba(X)

    @available_if(inner_has("predict_log_proba"))
    def predict_log_proba(self, X: Table) -> Array:
        """Call the fitted estimator's `predict_log_proba`."""
        return self._fitted().predict_log_proba(X)

    @available_if(inner_has("decision_function"))
    def decision_function(self, X: Table) -> Array:
        """Call the fitted estimator's `decision_function`."""
        return self._fitted().decision_function(X)

    def score(self, X: Table, y: ArrayLike, **params: Any) -> float:
        """Call the fitted estimator's `score`."""
        return self._fitted().score(X, y, **params)

    def _fitted(self) -> Estimator:
        check_is_fitted(self)
        return self.estimator_

    def __sklearn_tags__(self) -> Any:
        return inherit_input_tags(super().__sklearn_tags__(), self.estimator)
