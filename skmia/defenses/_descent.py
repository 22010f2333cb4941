"""Fit the columns' effects from noisy sums of clipped gradients."""

import math
from typing import Protocol

import numpy as np
from scipy import sparse

from .._utils.typing import Array
from ._bins import Bins
from ._ledger import Ledger
from ._people import People
from ._shapes import Shapes

P = dict(
    stages=6,
    passes=10,
    clip=0.5,
    time=1.0,
    tpow=0.5,
    beta=0.6,
    burn=0.25,
    gauge=0.02,
    reg=1.0,
    explore=0.1,
    ramp=0.0,
    rclip=1.2,
    cal=0.02,
    forget=0.7,
    hmix=0.5,
    cpow=0.0,
)


class Loss(Protocol):
    start: Array  # the scores before any column is used

    def residuals(self, scores: Array) -> Array: ...

    def gauge(
        self, scores: Array, people: People, size: float, ledger: Ledger, share: float
    ) -> tuple[float, float, float]: ...


def descend(
    rows: list[Array],
    bins: list[Bins],
    loss: Loss,
    people: People,
    size: float,
    ledger: Ledger,
    by_unit: bool,
) -> list[Array]:
    """Return the intercept, and then each column's effect by bin."""
    shapes = Shapes(bins)
    rows = [np.zeros_like(people.units), *rows]
    at = np.column_stack(rows) + shapes.first_bins[:-1]
    design = sparse.csr_array(
        (np.ones(at.size), at.ravel(), np.arange(0, at.size + 1, at.shape[1])),
        shape=(len(at), shapes.first_bins[-1]),
    )
    back = design.T
    power = size * ledger.mu / math.sqrt(len(bins))
    n_stages, n_passes = P["stages"], P["passes"]
    gauge = P["gauge"] * min(1, 300 / power) ** 0.5 / n_stages
    budget = ledger.left - P["cal"] - gauge * n_stages * (1 + by_unit)
    ramp = np.arange(1, n_stages + 1) ** P["ramp"]
    ramp = ramp / ramp.sum()
    coefs = np.zeros((len(shapes.column), len(loss.start)))
    coefs[0] = loss.start
    velocity, average, seen = (np.zeros_like(coefs) for _ in range(3))
    precision, total = np.full(len(coefs), 1e-9), 0.0
    time = P["time"] * 6 * max(power / 100, 0.3) ** P["tpow"]
    scores = design @ (shapes.values @ coefs)
    for stage in range(n_stages):
        clip, curvature, variance = loss.gauge(
            scores, people, size, ledger, gauge, power
        )
        sampling = variance / (size * curvature**2)
        beliefs = shapes.believe(seen / precision[:, None], sampling + 1 / precision)
        noise = (ledger.deviation(clip, budget) / (size * curvature)) ** 2
        focus = _allot(beliefs, sampling, noise)
        if stage < n_stages / 2:
            focus = (1 - P["explore"]) * focus + P["explore"] / len(focus)
        scales = np.sqrt(focus)
        features = [b * scales[shapes.column == j] for j, b in enumerate(shapes.blocks)]
        overlaps = people.overlaps(features, rows)
        if by_unit:
            residuals = loss.residuals(scores)
            apart = people.mean(np.sqrt(overlaps[0] * (residuals**2).sum(axis=1)))
            ratios = np.minimum(
                people.lengths(residuals, overlaps) / (apart + 1e-300), 1
            )
            ratio = 0.5 + float(ledger.release(np.sum(ratios - 0.5), 0.5, gauge)) / size
            ratio = min(max(ratio, 0.25), 1)
            clip, noise, sampling = clip * ratio, noise * ratio**2, sampling * ratio**2
        trust = (
            beliefs * focus / (beliefs * focus + P["reg"] * (sampling * focus + noise))
        )
        trust[0] = 1
        stiff = np.zeros(len(rows))
        np.maximum.at(stiff, shapes.column, trust)
        beta = P["beta"]
        step = min(
            time / (n_stages * n_passes) * (1 - beta),
            2 * (1 + beta) / stiff[1:].sum().clip(4),
        )
        inverse = np.divide(
            1, scales * size * curvature, where=focus > 0, out=0 * focus
        )[:, None]
        share = budget * ramp[stage] / n_passes
        gain = focus / noise * share / budget
        seen, precision = seen * P["forget"], precision * P["forget"]
        for turn in range(n_passes):
            residuals = loss.residuals(scores)
            kept = clip / np.maximum(people.lengths(residuals, overlaps), clip)
            residuals *= (kept[people.units] * people.weights)[:, None]
            sums = scales[:, None] * (shapes.transposed @ (back @ residuals))
            targets = coefs + inverse * ledger.release(sums, clip, share)
            seen += gain[:, None] * targets
            precision += gain
            velocity = beta * velocity + step * (trust[:, None] * targets - coefs)
            coefs = coefs + velocity
            scores = design @ (shapes.values @ coefs)
            if stage * n_passes + turn >= P["burn"] * n_stages * n_passes:
                average += share * coefs
                total += share
    effects = shapes.values @ (average / total)
    slope, shift = loss.calibrate(
        design @ effects - effects[0],
        effects[0],
        float(np.sqrt((average[1:] ** 2).sum()) / total),
        people,
        size,
        ledger,
    )
    effects *= slope
    effects[0] = shift
    return np.split(effects, shapes.first_bins[1:-1])


def _allot(beliefs: Array, sampling: float, noise: float) -> Array:
    """Share a gradient's squared length among the shapes, for the least error."""
    order = np.argsort(-beliefs, kind="stable")
    sorted_beliefs = beliefs[order]
    totals = sorted_beliefs + sampling
    levels = (1 + noise * np.cumsum(1 / totals)) / np.cumsum(sorted_beliefs / totals)
    level = levels[np.flatnonzero(levels * sorted_beliefs > noise)[-1]]
    return np.maximum(level * beliefs - noise, 0) / (beliefs + sampling)
