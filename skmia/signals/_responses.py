"""A model's signal for made-up rows, under the label of the record they stand for."""

import numpy as np
from scipy.special import log_softmax

from .._estimators.probabilities import log_odds_of_logits, predict
from .._utils.labels import has_classes, to_columns
from .._utils.typing import Array, Estimator, Table
from .._utils.validation import check_finite


def respond(model: Estimator, X: Table) -> Array:
    """Return a classifier's log-probabilities, or a column of predictions."""
    if not has_classes(model):
        predictions = np.asarray(model.predict(X), dtype=float).reshape(-1, 1)
        check_finite(predictions, "The predictions")
        return predictions
    prediction = predict(model, X)
    if prediction.logits is not None:
        return log_softmax(prediction.logits, axis=1)
    with np.errstate(divide="ignore"):
        return np.log(prediction.proba)


def toward_truth(model: Estimator, responses: Array, y: Array) -> Array:
    """Turn (n_records, n_rows, n_columns) into signals under each record's label."""
    if not has_classes(model):
        return -np.abs(responses[..., 0] - np.asarray(y, dtype=float)[:, None])
    is_zero, is_known = np.isneginf(responses), np.isin(y, model.classes_)
    if is_zero.any():  # as for the main signal, half of the model's resolution
        responses = np.logaddexp(responses, responses[~is_zero].min() - np.log(2))
    signals = np.zeros(responses.shape[:2])
    if responses.shape[2] > 1 and is_known.any():
        columns = to_columns(y[is_known], model.classes_)
        signals[is_known] = log_odds_of_logits(responses[is_known], columns)
    return signals


def raw_scores(model: Estimator, X: Table) -> Array:
    """Return a regressor's answers, or the scores before a classifier's link."""
    if has_classes(model) and not hasattr(model, "predict_proba"):
        scores = np.asarray(model.decision_function(X), float)
        return scores.reshape(len(scores), -1)
    answers = respond(model, X)
    if not has_classes(model):
        return answers
    # Probabilities leave out what the classes share, which a penalty makes 0.
    with np.errstate(invalid="ignore"):
        centred = answers - answers.mean(axis=1, keepdims=True)
    return 2 * centred[:, 1:] if answers.shape[1] == 2 else centred
