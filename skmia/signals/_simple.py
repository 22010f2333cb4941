"""Signals that take one prediction per record."""

import numpy as np
from numpy.typing import ArrayLike

from .._estimators.pipeline import input_of_last_step, last_step
from .._estimators.probabilities import predict_probabilities
from .._utils.typing import Array, Estimator, Table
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


def disagreement(model: Estimator, X: Table, y: ArrayLike | None = None) -> Array:
    """Return minus the log variance of a model's sampled predictions.

    Samples tend to agree on the records that they trained on.

    Parameters
    ----------
    model : classifier
        A trained model with `sample_proba`, or a Pipeline that ends in one.
    X : table
        The records.
    y : array-like, optional
        Ignored.

    Returns
    -------
    ndarray of shape (n_records,)
    """
    sampler = last_step(model)
    if not hasattr(sampler, "sample_proba"):
        raise ValueError(
            f"The disagreement signal needs sample_proba, which a "
            f"{type(sampler).__name__} lacks. Use a model from skmia.uncertainty."
        )
    variance = sampler.sample_proba(input_of_last_step(model, X)).var(axis=0)
    # Below the constant, a variance of probabilities is rounding noise.
    return -np.log(variance.mean(axis=1) + 1e-28)
