"""What the private learner needs to know of classes, and of numbers."""

import math
from abc import ABC, abstractmethod

import numpy as np
from scipy.special import expit, ndtri, softmax

from .._utils.typing import Array
from ._ledger import Ledger


def probabilities(scores: Array) -> Array:
    return expit(scores) if scores.shape[1] == 1 else softmax(scores, axis=1)


class Loss(ABC):
    """Holds the targets. Its annotated attributes come from noisy releases alone."""

    start: Array  # the scores before any column is used
    clip: float  # where a typical row's residual is cut while effects are learned
    wide_clip: float  # the same while they are calibrated
    curvature: Array  # for each score
    dispersion: float  # the residuals' variance over the curvature

    @abstractmethod
    def residuals(self, scores: Array) -> Array: ...

    @abstractmethod
    def gauge(
        self, scores: Array, weights: Array, ledger: Ledger, share: float
    ) -> None:
        """Bring the attributes up to date, with one release."""


class LogLoss(Loss):
    def __init__(self, labels: Array, counts: Array) -> None:
        self.targets = np.eye(len(counts))[labels]
        self.start = np.log(counts) - np.log(counts).mean()
        # The longest that a residual, and p (1 - p), can be.
        self.wide_clip, self.steepest = math.sqrt(2), math.sqrt(4 / 27)
        if len(counts) == 2:
            self.targets, self.start = self.targets[:, 1:], np.diff(self.start)
            self.wide_clip, self.steepest = 1.0, 0.25
        self.clip, self.dispersion = self.wide_clip / 2, 1.0
        self.curvature = np.zeros(len(self.start))

    def residuals(self, scores: Array) -> Array:
        return self.targets - probabilities(scores)

    def gauge(
        self, scores: Array, weights: Array, ledger: Ledger, share: float
    ) -> None:
        proba = probabilities(scores)
        sums = ledger.release(weights @ (proba * (1 - proba)), self.steepest, share)
        # Too low a curvature would make the steps too long.
        sums = np.maximum(sums, 2 * ledger.deviation(self.steepest, share))
        self.curvature = np.clip(sums / ledger.size, self.curvature / 2, 0.25)


class SquaredLoss(Loss):
    """For targets near 0, with a spread near 1. The clip follows the residuals."""

    # The edges of the residuals' histogram, as powers of two times the clip.
    OCTAVES = np.arange(-2, 2.0)

    def __init__(self, targets: Array, power: float) -> None:
        self.targets, self.start = targets[:, None], np.zeros(1)
        self.curvature = np.full(1, 0.8)  # clipped rows have none
        # With less noise, fewer need be cut, and a skewed target keeps its mean.
        self.cut = min(max(40 / power, 0.025), 0.35)
        self.clip, self.n_gauged = -float(ndtri(self.cut / 2)), 0

    def residuals(self, scores: Array) -> Array:
        return self.targets - scores

    def gauge(
        self, scores: Array, weights: Array, ledger: Ledger, share: float
    ) -> None:
        edges = self.clip * 2**self.OCTAVES
        cells = np.searchsorted(edges, np.abs(self.residuals(scores)[:, 0]))
        counts = ledger.release(np.bincount(cells, weights, len(edges) + 1), 1, share)
        counts += (ledger.size - counts.sum()) / len(counts)
        shares = np.maximum(counts, ledger.deviation(1, share) / 100)
        shares /= shares.sum()
        wanted = np.interp(1 - self.cut, np.cumsum(shares)[:-1], self.OCTAVES)
        self.n_gauged += 1
        self.clip *= 2 ** (wanted * max(1 / self.n_gauged, 0.6))
        self.wide_clip = 3 * self.clip
        sizes = np.minimum(np.append(0.7 * edges, np.inf), self.clip)
        self.dispersion = float(shares @ sizes**2 / self.curvature[0])
