"""The equations of a stripped tree or forest, whose leaves keep only their means."""

from collections.abc import Iterator

import numpy as np

from .._utils.typing import Array, Estimator
from .equations import DOUBLE, Candidates, Equations
from .leaves import Leaves, Sum
from .rounding import ERROR_PER_STEP, misrouted
from .shapes import Trees

# A leaf's size is taken as known if any other is this much less likely, in log-odds.
# Its error leaves room for the rare miss.
SURE, SIZE_ERROR = 9, 0.3
MAX_SIZE = 2000


def balance_equations(
    model: Estimator, trees: Trees, leaves: Leaves, rows: Candidates, step: float
) -> Iterator[Equations]:
    """The members' deviations from their leaf's mean add up to 0."""
    has_classes = hasattr(model, "classes_")
    targets = rows.indicators(model.classes_) if has_classes else rows.y[:, None]
    drawn, spread = np.ones(len(rows.y)), 0.0
    if getattr(model, "bootstrap", False):
        share = model.max_samples or 1.0
        share /= 1 if isinstance(share, float) else rows.counts.sum()
        drawn, spread = drawn * share, 1 / share
    weights, sums = (drawn * rows.weights)[:, None], []
    expected = np.zeros(len(trees.left))
    expected[leaves.nodes] = leaves.matrix(weights).sum(axis=1) * rows.share
    if not step and (rows.weights == 1).all():
        variance = expected * drawn[0] * (1 - rows.share + spread)
        sizes = _sizes(trees.value, expected, variance)
        sums.append(Sum("sizes", weights, sizes, (), total_error=SIZE_ERROR))
    for target, mean in list(zip(targets.T, trees.value.T, strict=True))[has_classes:]:
        terms = weights * (target.astype(float)[:, None] - mean[leaves.reached])
        error = DOUBLE * weights * (np.abs(target)[:, None] + 1)
        blur, astray = expected * step * ERROR_PER_STEP, 0 * expected
        if step:
            astray = misrouted(trees, leaves.reached, rows.X, terms**2)
            astray *= rows.share
        sums.append(Sum("balances", terms, 0 * blur, ("value",), error, blur, astray))
    return leaves.equations(sums, rows.share, (1, spread))


def _sizes(means: Array, expected: Array, variance: Array) -> Array:
    """An exact mean of whole numbers is a fraction, and the size a multiple of its
    denominator. Return NaN where the candidates do not tell which multiple.
    """
    least = np.full(len(means), np.nan)
    most, left = expected + 6 * variance**0.5 + 3, np.flatnonzero(expected)
    for size in range(1, MAX_SIZE):
        if not len(left := left[most[left] >= size]):
            break
        totals = means[left] * size
        fits = (np.abs(totals - np.rint(totals)) < 1e-9).all(axis=1)
        least[left[fits]], left = size, left[~fits]
    best = least * np.maximum(1, np.rint(expected / least))
    second = best + np.where((expected < best) & (best > least), -least, least)
    lead = (second - expected) ** 2 - (best - expected) ** 2
    return np.where(lead > 2 * SURE * (variance + 1), best, np.nan)
