"""The shapes that a column's effect may take, and how much to believe of each."""

import numpy as np
from scipy import sparse

from .._utils.typing import Array
from ._bins import Bins, centre_and_scale

# The prior variances of a column's smooth and rough parts, as powers of e times the
# typical one, and how far each power is expected to stray from 0.
LEVELS = np.array([(a, b) for a in range(-4, 5) for b in range(-4, 7, 2)], float)
LOG_PRIOR = -0.5 * ((LEVELS / [1.5, 2.0]) ** 2).sum(axis=1)


class Shapes:
    """Functions of one column's bin, after a constant one.

    Those of a column have mean 0 and variance 1, and are uncorrelated, by the noisy
    counts. They run from smooth to rough. Nothing here sees a row.
    """

    def __init__(self, bins: list[Bins]) -> None:
        blocks = [(np.ones((1, 1)), np.full(1, 100.0), np.zeros(1))]
        blocks += [_column_shapes(column) for column in bins]
        values, smooth, rough = zip(*blocks, strict=True)
        self.blocks = values
        self.values = sparse.csr_array(sparse.block_diag(values))
        self.transposed = self.values.T.tocsr()
        self.first_bins = np.cumsum([0, *map(len, values)])
        self.column = np.repeat(np.arange(len(values)), list(map(len, smooth)))
        self.members = sparse.csr_array(
            (np.ones(len(self.column)), (self.column, np.arange(len(self.column)))),
            shape=(len(values), len(self.column)),
        )
        typical = 0.1 * min(1, 20 / len(bins))
        parts = np.column_stack([np.concatenate(smooth), np.concatenate(rough)])
        self.variances = typical * parts @ np.exp(LEVELS.T)

    def scaled(self, scales: Array) -> list[Array]:
        """Return each column's shapes by bin, each shape times its scale."""
        return [block * scales[self.column == j] for j, block in enumerate(self.blocks)]

    def believe(self, estimates: Array, errors: Array) -> Array:
        """Return each shape's variance, given estimates and their squared errors."""
        misfit = np.zeros_like(self.variances)
        for estimate, error in zip(estimates.T, errors.T, strict=True):
            totals = self.variances + error[:, None]
            misfit += np.log(totals) + estimate[:, None] ** 2 / totals
        log_odds = LOG_PRIOR - self.members @ misfit / 2
        odds = np.exp(log_odds - log_odds.max(axis=1, keepdims=True))
        odds /= odds.sum(axis=1, keepdims=True)
        return (odds[self.column] * self.variances).sum(axis=1)


def _column_shapes(bins: Bins) -> tuple[Array, Array, Array]:
    """Return the shapes by bin, and their variances under each part of the prior."""
    shares = bins.counts / bins.counts.sum()
    centring = np.eye(len(shares)) - shares
    if bins.centres is None:
        smooth, roughness = np.eye(len(shares)), 0.0
    else:
        smooth, roughness = _smooth_prior(bins), 0.02
    # A bin that seems empty has no effect.
    centring[shares == 0] = 0
    prior = centring @ (smooth + roughness * np.eye(len(shares))) @ centring.T
    roots = np.sqrt(shares)
    variances, vectors = np.linalg.eigh(roots[:, None] * prior * roots)
    kept = np.flatnonzero(variances > 1e-9)[::-1]
    values = prior @ (roots[:, None] * vectors[:, kept]) / variances[kept]
    rough = roughness * (shares**2 @ values**2)
    return values, np.maximum(variances[kept] - rough, 0), rough


def _smooth_prior(bins: Bins) -> Array:
    """Return the covariance of trends in rank and in value, and a random walk."""
    assert bins.centres is not None
    shares = bins.counts[:-1] / bins.counts[:-1].sum()
    ranks = np.cumsum(shares) - shares / 2
    # By bins rather than people, so that a thin tail has room to vary.
    steps = (ranks + np.linspace(0, 1, len(shares))) / 2
    trend = (ranks - 0.5) * np.sqrt(12)
    centre, scale = centre_and_scale(bins)
    with np.errstate(over="ignore"):
        raw = np.clip((bins.centres - centre) / (scale or np.inf), -4, 4)
    walk = -np.abs(steps[:, None] - steps)
    walk -= walk @ shares[:, None] + shares @ walk - shares @ walk @ shares
    prior = np.eye(len(shares) + 1)  # gaps go their own way
    prior[:-1, :-1] = 0.3 * np.outer(trend, trend) + 0.5 * np.outer(raw, raw) + walk
    return prior
