"""Logistic regression with a Gaussian prior whose scale the evidence chooses.

It is Newton's method, as in scikit-learn's "newton-cholesky". That spends most of an
audit's time on Hessians, which here are single precision and serve twice: for the
next step, and for the evidence.
"""

from collections.abc import Iterable

import numpy as np
from scipy.special import expit

from .._utils.blocks import blocks
from .._utils.typing import Array

TOLERANCE = 1e-5
MAX_STEPS = 100
# The shares of a step that are tried, in turn.
LENGTHS = 0.5 ** np.arange(21)
# Armijo's rule: the share of the promised decrease that a step must deliver.
SUFFICIENT_DECREASE = 2.0**-11


def fit_logistic(terms: Array, is_member: Array, priors: Iterable[Array]) -> Array:
    """Return a weight for each column of `terms`, and then the intercept.

    Each prior is a standard deviation for each weight. They are tried in turn while
    the evidence, by Laplace's approximation, grows.
    """
    fit = _Fit(terms, is_member)
    best_evidence, best_weights = -np.inf, fit.weights
    for scales in priors:
        fit.converge(scales)
        evidence = fit.evidence(scales)
        if evidence < best_evidence:
            break
        best_evidence, best_weights = evidence, fit.weights
    return best_weights


class _Fit:
    def __init__(self, terms: Array, is_member: Array) -> None:
        self.terms, self.is_member = terms, is_member
        self.single = np.ones((len(terms), terms.shape[1] + 1), np.float32, order="F")
        self.single[:, :-1] = terms
        logits = np.zeros(len(terms))
        self._move_to(np.zeros(terms.shape[1] + 1), logits, self._misfit(logits))

    def converge(self, scales: Array) -> None:
        precision, units = np.append(scales**-2.0, 0), np.append(scales, 1)
        rescale, prior = np.outer(units, units), np.diag(precision)
        limit = TOLERANCE * len(self.terms)
        for _ in range(MAX_STEPS):
            gradient = self.gradient + precision * self.weights
            hessian = (self.hessian + prior) * rescale
            hessian[-1, -1] += 1e-12  # for sides that are told apart perfectly
            step = units * np.linalg.solve(hessian, -units * gradient)
            promised = -gradient @ step
            self._take(step, promised, precision)
            slope = units * (self.gradient + precision * self.weights)
            if np.abs(slope).max() <= limit and promised / 2 <= limit:
                return

    def evidence(self, scales: Array) -> float:
        curvature = self.hessian[:-1, :-1] * np.outer(scales, scales)
        volume = np.linalg.slogdet(curvature + np.eye(len(scales)))[1] / 2
        return -(self.misfit + scales**-2.0 @ self.weights[:-1] ** 2 / 2) - volume

    def _take(self, step: Array, promised: float, precision: Array) -> None:
        change = self.terms @ step[:-1] + step[-1]
        before = self.misfit + precision @ self.weights**2 / 2
        for length in LENGTHS:
            weights, logits = (
                self.weights + length * step,
                self.logits + length * change,
            )
            misfit = self._misfit(logits)
            decrease = before - (misfit + precision @ weights**2 / 2)
            if decrease >= length * SUFFICIENT_DECREASE * promised - 1e-14 * before:
                break
        self._move_to(weights, logits, misfit)

    def _misfit(self, logits: Array) -> float:
        misfit = np.log1p(np.exp(-np.abs(logits))) + np.maximum(logits, 0)
        return misfit.sum() - logits @ self.is_member

    def _move_to(self, weights: Array, logits: Array, misfit: float) -> None:
        self.weights, self.logits, self.misfit = weights, logits, misfit
        proba = expit(logits)
        residuals = proba - self.is_member
        self.gradient = np.append(residuals @ self.terms, residuals.sum())
        roots = np.sqrt(proba * (1 - proba)).astype(np.float32)
        self.hessian = np.zeros((len(weights), len(weights)))
        # BLAS does its own blocking, and is faster on four times the usual rows.
        for rows in blocks(len(logits), len(weights) // 4):
            weighted = self.single[rows] * roots[rows, None]
            self.hessian += weighted.T @ weighted
