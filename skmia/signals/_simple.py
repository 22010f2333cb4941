"""Signals that take one prediction per record."""

import numpy as np
from numpy.typing import ArrayLike

from .._probabilities import predict_probabilities
from .._typing import Array, Estimator, Table
from ..metrics import prediction_entropy


def entropy(model: Estimator, X: Table, y: ArrayLike | None = None) -> Array:
    """Return minus the entropy of each prediction.

    Parameters
    ----------
    model : classifier
        A trained model.
    X : table
        The records.
    y : array-like, optional
        Ignored.

    Returns
    -------
    ndarray of shape (n_records,)
    """
    return -prediction_entropy(np.sort(predict_probabilities(model, X)))


def residual(model: Estimator, X: Table, y: ArrayLike) -> Array:
    """Return minus a regressor's absolute error on each record.

    Parameters
    ----------
    model : regressor
        A trained model.
    X : table
        The records.
    y : array-like of shape (n_records,)
        Their true values.

    Returns
    -------
    ndarray of shape (n_records,)
    """
    return -np.abs(np.ravel(model.predict(X)) - np.asarray(y, dtype=float))
