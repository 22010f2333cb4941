"""Read probabilities that come without class labels, from a function or a file."""

from typing import Any

import numpy as np
from scipy import stats

from .._utils.typing import Array
from .._utils.validation import check_probabilities

# In standard errors: a useless model goes this far once in 3 million.
BEYOND_CHANCE = 5


def as_columns(answers: Any, name: str) -> Array:
    """Return a column for each class; a single one is the second class's."""
    if hasattr(answers, "detach"):  # a tensor
        answers = answers.detach().cpu()
    try:
        proba = np.asarray(answers, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must be probabilities, with a column for each class ({error})."
        ) from error
    if proba.ndim == 1 or proba.shape[1:] == (1,):
        proba = np.column_stack([1 - proba, proba])
    if proba.ndim > 2:
        raise ValueError(
            f"{name} needs a row for each record and a column for each class; got "
            f"shape {proba.shape}."
        )
    return check_probabilities(
        _undo_rounding(proba), name, "Apply a softmax or a sigmoid to logits."
    )


def _undo_rounding(proba: Array) -> Array:
    """Probabilities that were written with two decimals need not add up to 1."""
    if proba.ndim != 2 or not np.allclose(proba, proba.round(3), 0, 1e-9):
        return proba
    sums = proba.sum(axis=1, keepdims=True)
    is_near = np.abs(sums - 1) <= min(0.005 * proba.shape[1], 0.1) + 1e-9
    return proba / np.where(is_near, sums, 1)


def check_column_order(proba: Array, labels: Array, classes: Array, name: str) -> None:
    """Refuse a column that is low for its own class, on a model's training rows."""
    for column, label in enumerate(classes.tolist()):
        is_own = labels == column
        n_own, n = int(is_own.sum()), len(labels)
        if n_own in (0, n):
            continue
        auc = (stats.rankdata(proba[:, column])[is_own].mean() - (n_own + 1) / 2) / (
            n - n_own
        )
        if auc < 0.5 - BEYOND_CHANCE * np.sqrt((n + 1) / (12 * n_own * (n - n_own))):
            raise ValueError(
                f"{name} gives the class {label!r} less probability on its own "
                f"training rows than on others (AUC {auc:.2f}), so the columns seem to "
                f"be in another order. They must follow {classes.tolist()[:10]}; a "
                "single column is the second class's."
            )
