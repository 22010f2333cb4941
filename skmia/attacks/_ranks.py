"""Bounds on a TPR for which there are few non-members."""

import numpy as np
from scipy.special import ndtr, ndtri

from .._utils.random import stream
from .._utils.typing import Array

N_DRAWS = 20_000


def rank_interval(
    scores: Array, is_member: Array, fpr: float, confidence: float = 0.95
) -> tuple[float, float]:
    """Use only that a binomial number of non-members lie above the true threshold.

    The threshold then lies between two of their scores. If none lies above it, an
    attacker can still accuse a random share of those above the highest.
    """
    members, others = np.sort(scores[is_member]), np.sort(scores[~is_member])[::-1]
    rng, n = stream(0), len(members)
    n_above = rng.binomial(len(others), fpr, N_DRAWS)
    found = n - np.searchsorted(members, np.append(others, -np.inf), "right")
    least, most = found[np.maximum(n_above - 1, 0)], found[n_above]
    lows = rng.beta(least + 1e-9, n - least + 1)
    highs = rng.beta(most + 1, n - most + 1e-9)
    fpr_at_highest = fpr + (1 - fpr) * rng.beta(1, len(others), N_DRAWS)
    lows *= np.where(n_above > 0, 1, fpr / fpr_at_highest)
    level = (1 - confidence) / 2
    return float(np.quantile(lows, level)), float(np.quantile(highs, 1 - level))


def least_tpr(
    tpr: float, n_members: int, n_others: int, fpr: float, confidence: float
) -> float:
    """Bound the TPR at `fpr`, from that above the highest of a few non-members.

    That threshold's real FPR is unknown, and mostly higher. Normal scores of one
    spread carry the TPR from there to `fpr`.
    """
    rng, n_found = stream(0), tpr * n_members
    tprs = rng.beta(n_found + 1e-9, n_members - n_found + 1, N_DRAWS)
    fprs = np.maximum(fpr, rng.beta(1, n_others, N_DRAWS))
    carried = ndtr(ndtri(tprs) - ndtri(fprs) + ndtri(fpr))
    return float(np.quantile(carried, (1 - confidence) / 2))
