"""What the private learner needs to know of classes and of numbers."""

import math

import numpy as np
from scipy.special import expit, ndtri, softmax

from .._utils.typing import Array
from ._descent import P
from ._ledger import Ledger
from ._people import People


def probabilities(scores: Array) -> Array:
    return expit(scores) if scores.shape[1] == 1 else softmax(scores, axis=1)


def noisy_mean(values, people, size, ledger, share):
    """Release the mean over people of numbers from 0 to 1."""
    total = ledger.release(people.weights @ (np.clip(values, 0, 1) - 0.5), 0.5, share)
    error = ledger.deviation(0.5, share) / size
    return min(max(0.5 + float(total) / size, 2 * error, 1e-3), 1)


class LogLoss:
    def __init__(self, labels: Array, counts: Array) -> None:
        self.targets = np.eye(len(counts))[labels]
        self.start = np.log(counts) - np.log(counts).mean()
        self.most = 1.0
        if len(counts) == 2:
            self.targets, self.start = self.targets[:, 1:], np.diff(self.start)
        else:
            self.most = math.sqrt(2)

    def residuals(self, scores: Array) -> Array:
        return self.targets - probabilities(scores)

    def gauge(self, scores, people, size, ledger, share, power):
        p = probabilities(scores)
        k = p.shape[1]
        top = 0.25 if k == 1 else 1.0
        h = top * noisy_mean(
            (p * (1 - p)).sum(axis=1) / top, people, size, ledger, share
        )
        h /= max(k - 1, 1)
        h = max(h, getattr(self, "h", 0) / 2)
        self.h = h
        return (
            P["clip"] * self.most * (power / 100) ** P["cpow"],
            h * P["hmix"],
            h * P["hmix"] ** 2,
        )

    def calibrate(self, scores, intercept, spread, people, size, ledger):
        return _calibrate(
            self, scores, intercept, spread, people, size, ledger, self.most, self.h
        )


def _calibrate(loss, scores, intercept, spread, people, size, ledger, clip, h):
    n_steps, slope = 6, 1.0
    share = ledger.left / n_steps
    spread = max(spread, 0.05)
    lengths = np.linalg.norm(scores, axis=1, keepdims=True)
    direction = scores / np.maximum(lengths, spread)
    error = ledger.deviation(clip * math.sqrt(2), share * n_steps) / (size * h)
    for step in range(n_steps):
        r = loss.residuals(intercept + slope * scores)
        r *= clip / np.maximum(np.linalg.norm(r, axis=1, keepdims=True), clip)
        sums = people.weights @ np.column_stack([r, (r * direction).sum(axis=1)])
        moves = ledger.release(sums, clip * math.sqrt(2), share) / (size * h)
        rate = 1 / (1 + step / 2)
        t = 0.1 / (0.1 + error**2)
        intercept = intercept + rate * np.clip(t * moves[:-1], -1, 1)
        slope = float(
            np.clip(slope + rate * t * moves[-1] / spread, slope / 1.5, slope * 1.5)
        )
    return slope, intercept


class SquaredLoss:
    def __init__(self, targets: Array) -> None:
        self.targets, self.start, self.scale = targets[:, None], np.zeros(1), 1.0

    def residuals(self, scores: Array) -> Array:
        return self.targets - scores

    def gauge(self, scores, people, size, ledger, share, power):
        sizes = np.abs(self.residuals(scores)[:, 0]) / (2.5 * self.scale)
        self.scale *= np.clip(
            2.5 * noisy_mean(sizes, people, size, ledger, share) / 0.8, 0.4, 2
        )
        return (
            P["rclip"] * self.scale * (power / 100) ** P["cpow"],
            0.7,
            0.5 * self.scale**2,
        )

    def calibrate(self, scores, intercept, spread, people, size, ledger):
        clip = self.scale * max(
            2, (size * ledger.mu * math.sqrt(ledger.left)) ** 0.5 / 2
        )
        return _calibrate(
            self, scores, intercept, spread, people, size, ledger, clip, 1.0
        )
