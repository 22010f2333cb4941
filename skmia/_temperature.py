"""Temperature scaling."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import check_cv
from sklearn.utils import indexable
from sklearn.utils.validation import check_is_fitted, validate_data

from ._estimators.delegation import copy_input_attributes, inherit_input_tags
from ._estimators.probabilities import (
    INPUT_KINDS,
    as_logits,
    check_trained,
    find_pseudo_count,
    matrix_probabilities,
    predict_probabilities,
)
from ._utils.labels import (
    class_labels,
    classes_of_columns,
    classification_labels,
    to_columns,
)
from ._utils.tables import n_rows, take_rows
from ._utils.typing import Array, Estimator, Table
from ._utils.validation import check_option, check_same_length
from ._utils.warnings import warn

MIN_TEMPERATURE, MAX_TEMPERATURE = 1e-2, 1e4


class TemperatureScaler(ClassifierMixin, TransformerMixin, BaseEstimator):
    """Calibrate a classifier by dividing its logits by one temperature.

    It never changes the most probable class. It is no defence by itself: with
    two classes, the order of entropies, confidences and losses stays the same.

    Parameters
    ----------
    estimator : classifier, optional
        The temperature is learned from its out-of-fold predictions, and it is
        then refitted on all rows. For a `FrozenEstimator` it is learned from the
        rows given, which the model should not have trained on. With None, X is
        the matrix that `input` names.
    input : {"probabilities", "logits"}, default="probabilities"
        What X holds when there is no estimator, with columns in sorted class order.
    cv : int or splitter, default=3
        The folds for the out-of-fold predictions.

    Attributes
    ----------
    temperature_ : float
        The temperature with the least log loss, between 0.01 and 10,000.
    estimator_ : classifier or None
        The fitted estimator.
    classes_ : ndarray of shape (n_classes,)
        The class of each column.

    References
    ----------
    Guo et al. (2017), "On Calibration of Modern Neural Networks".

    Examples
    --------
    >>> scaler = TemperatureScaler(input="logits").fit([[0, 2]] * 4, [1, 1, 1, 0])
    >>> scaler.predict_proba([[0, 2]]).round(2)
    array([[0.25, 0.75]])
    """

    def __init__(
        self, estimator: Estimator = None, *, input: str = "probabilities", cv: Any = 3
    ) -> None:
        self.estimator = estimator
        self.input = input
        self.cv = cv

    def fit(self, X: Table, y: ArrayLike) -> Self:
        """Learn the temperature.

        Parameters
        ----------
        X : table or array-like of shape (n_records, n_classes)
            Feature rows for the estimator, or else the matrix that `input` names.
        y : array-like of shape (n_records,)
            True labels.

        Returns
        -------
        self
        """
        check_option(self.input, "input", INPUT_KINDS)
        if self.estimator is None:
            self.estimator_, y = None, class_labels(y)
            outputs = self._outputs(X, reset=True)
            self.classes_ = classes_of_columns(
                y, outputs.shape[1], "Give every class a row, or number them from 0."
            )
        elif isinstance(self.estimator, FrozenEstimator):
            check_trained(self.estimator, "Train it before you freeze it.")
            self.estimator_, y = self.estimator, class_labels(y)
            self.classes_ = np.asarray(self.estimator_.classes_)
            outputs = self._outputs(X)
        else:
            y, self.classes_ = classification_labels(y)
            self.estimator_ = clone(self.estimator)
            self.estimator_.fit(X, y)
            outputs, y = self._out_of_fold(*indexable(X, y))
        check_same_length(X=n_rows(outputs), y=len(y))
        if self.estimator_ is not None:
            copy_input_attributes(self, self.estimator_)
        self._pseudo_count = 0.0 if self._reads_logits else find_pseudo_count(outputs)
        self.temperature_ = _best_temperature(
            self._to_logits(outputs), to_columns(y, self.classes_)
        )
        return self

    def predict_proba(self, X: Table) -> Array:
        """Return calibrated probabilities.

        Parameters
        ----------
        X : table or array-like
            As in `fit`.

        Returns
        -------
        ndarray of shape (n_records, n_classes)
        """
        check_is_fitted(self)
        return softmax(self._to_logits(self._outputs(X)) / self.temperature_, axis=1)

    def transform(self, X: Table) -> Array:
        """Return calibrated probabilities, as `predict_proba` does.

        Parameters
        ----------
        X : table or array-like
            As in `fit`.

        Returns
        -------
        ndarray of shape (n_records, n_classes)
        """
        return self.predict_proba(X)

    def predict(self, X: Table) -> Array:
        """Return the most probable class.

        Parameters
        ----------
        X : table or array-like
            As in `fit`.

        Returns
        -------
        ndarray of shape (n_records,)
        """
        check_is_fitted(self)
        return self.classes_[self._outputs(X).argmax(axis=1)]

    @property
    def _reads_logits(self) -> bool:
        return self.estimator_ is None and self.input == "logits"

    def _outputs(self, X: Table, *, reset: bool = False) -> Array:
        if self.estimator_ is not None:
            return predict_probabilities(self.estimator_, X, self.classes_)
        X = validate_data(self, X, reset=reset, dtype=np.float64)
        if self._reads_logits:
            return as_logits(X)
        return matrix_probabilities(X, self.input)

    def _to_logits(self, outputs: Array) -> Array:
        if self._reads_logits:
            return outputs
        return np.log(np.maximum(outputs + self._pseudo_count, np.finfo(float).tiny))

    def _out_of_fold(self, X: Table, y: Array) -> tuple[Array, Array]:
        proba, labels = [], []
        for train, test in check_cv(self.cv, y, classifier=True).split(X, y):
            # A class that the fold lacks gets probability 0 at any temperature.
            seen = np.unique(y[train])
            test = test[np.isin(y[test], seen)]
            if len(seen) > 1 and len(test):
                model = clone(self.estimator)
                model.fit(take_rows(X, train), y[train])
                rows = take_rows(X, test)
                proba.append(predict_probabilities(model, rows, self.classes_))
                labels.append(y[test])
        if not proba:
            raise ValueError(
                "No fold has two classes to train on. Add rows, or pass a stratified "
                "cv."
            )
        return np.concatenate(proba), np.concatenate(labels)

    def __sklearn_tags__(self) -> Any:
        return inherit_input_tags(super().__sklearn_tags__(), self.estimator)


def _best_temperature(logits: Array, columns: Array) -> float:
    """The log loss is convex in 1 / T, so its slope has at most one root."""
    margins = logits - logits[np.arange(len(logits)), columns, None]
    if not margins.any():
        return 1.0

    def slope(log_temperature: float) -> float:
        proba = softmax(margins / np.exp(log_temperature), axis=1)
        return float((proba * margins).sum())

    low, high = np.log([MIN_TEMPERATURE, MAX_TEMPERATURE])
    if slope(high) >= 0:
        bound, cause = MAX_TEMPERATURE, "predictions are no better than chance"
        advice = "Check that the columns are in sorted class order."
    elif slope(low) <= 0:
        bound, cause = MIN_TEMPERATURE, "predictions are all but always right"
        advice = "Calibrate on more rows, and on rows that the model has not seen."
    else:
        return float(np.exp(brentq(slope, low, high)))
    warn(
        f"The temperature stopped at its bound of {bound:g}, because the {cause}. "
        + advice,
        UserWarning,
    )
    return bound
