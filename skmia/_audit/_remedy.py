"""What would settle a verdict whose interval lies on both sides of its limit."""

import numpy as np

from .._utils.typing import Array
from ..attacks._inferred import measured_on
from ..attacks._rates import Rate, measure, part_of
from ..metrics._roc import MIN_FALSE_POSITIVES
from ._evidence import REFERENCES
from ._summary import Summary
from ._words import percent, round_up

# Beyond this many times the data, an estimate of what is needed means nothing.
MAX_GROWTH = 100
STOPPED_EARLY = (
    "The audit stopped early, for another limit: run it without max_tpr (on the "
    "command line, with --n-models)."
)


def remedy(summary: Summary, rows: Array, rate: Rate, limit: float) -> str:
    """Estimate how many models or records would move the interval off the limit."""
    if limit <= summary.fpr:
        return (
            f"Guessing finds {percent(summary.fpr)}, so no model passes this limit: "
            "raise it, or lower fpr."
        )
    if summary.evidence.is_early:
        return STOPPED_EARLY
    if summary.evidence.source == REFERENCES:
        return (
            "References only bracket a model's figure. Make it memorize less, or keep "
            f"at least {MIN_FALSE_POSITIVES / summary.fpr:,.0f} rows back to test it."
        )
    margin = rate.high - rate.tpr if rate.tpr <= limit else rate.tpr - rate.low
    allowed = (abs(limit - rate.tpr) / margin) ** 2  # as a share of the variance
    if allowed * MAX_GROWTH < 1:
        return "It is too near the limit to settle: make the model memorize less."
    if allowed >= 1:
        return (
            "It is the highest of several, so more models or records must confirm it."
        )
    of_models = _share_due_to_models(summary, rows, rate)
    if (left := allowed - (1 - of_models)) > 0.25 * allowed:
        n_models = round_up(summary.n_models * of_models / left)
        return f"About {n_models:,} models (n_models) would settle it."
    return f"About {round_up(len(rows) / allowed):,} {summary.counted} would settle it."


def _share_due_to_models(summary: Summary, rows: Array, rate: Rate) -> float:
    """Half the targets double that part of the variance, and leave the rest."""
    result = measured_on(summary.result)
    half = result.scores.shape[1] // 4 * 2
    is_member = result.is_member[rows, :half]
    if is_member.all() or not is_member.any():
        return 0.0
    of_half = measure(part_of(result, np.s_[rows, :half]), summary.fpr)
    growth = ((of_half.high - of_half.low) / (rate.high - rate.low)) ** 2
    return float(np.clip(growth - 1, 0, 1))
