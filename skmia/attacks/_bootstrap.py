"""Intervals for a TPR whose scores depend on each other along both axes.

Every draw is used three ways: records resampled, models resampled, and both.
That tells the spread between models apart from the noise of single scores.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from .._utils.blocks import blocks
from .._utils.typing import Array
from ..metrics._roc import allowed_count, upper_tail_cut

N_DRAWS = 200
N_RESAMPLES = 3 * N_DRAWS
# How many times the spread between models counts on the lower side; set by
# simulation (benchmarks/interval_coverage.py).
UNSEEN_MODELS = 3


@dataclass(frozen=True)
class Resamples:
    """How often each record and each model occurs in every resample."""

    records: Array
    models: Array

    @classmethod
    def draw(
        cls, shape: tuple[int, ...], paired: bool, rng: np.random.Generator
    ) -> "Resamples":
        def counts(n: int) -> Array:
            drawn = np.empty((N_DRAWS, n), dtype=np.float32)
            for row in drawn:
                row[:] = np.bincount(rng.integers(n, size=n), minlength=n)
            return drawn

        size = 2 if paired else 1
        records, models = counts(shape[0]), counts(shape[1] // size).repeat(size, 1)
        return cls(
            np.concatenate([records, np.ones_like(records), records]),
            np.concatenate([np.ones_like(models), models, models]),
        )

    def count(self, cells: Array) -> Array:
        """Count the true cells of an (n_records, n_models) mask in each resample."""
        total = np.zeros(N_RESAMPLES)
        for models in blocks(cells.shape[1], len(cells), multiple_of=64):
            by_model = self.records @ cells[:, models].astype(np.float32)
            total += (by_model * self.models[:, models]).sum(axis=1, dtype=float)
        return total

    def weights(self, resample: int, cells: tuple[Array, ...]) -> Array:
        return self.records[resample][cells[0]] * self.models[resample][cells[1]]


def theory_rates(
    scores: Array, is_member: Array, thresholds: Array, resamples: Resamples
) -> Array:
    """Resample a TPR whose thresholds come from theory.

    Standardized scores are centred on the models at hand, so each resample of
    models is centred anew.
    """
    shifts = scores.sum(axis=0, where=~is_member)
    shifts /= np.maximum((~is_member).sum(axis=0), 1)
    centres = resamples.models @ shifts / len(shifts) - shifts.mean()
    hits = _hits(scores - thresholds, is_member, centres, resamples)
    return _share(hits, resamples.count(is_member))


def pooled_rates(
    scores: Array, is_member: Array, fpr: float, resamples: Resamples
) -> Array:
    """Resample a TPR, with one threshold estimated anew each time."""
    n_members = resamples.count(is_member)
    allowed = allowed_count(fpr, scores.size - n_members)
    thresholds = _pooled_thresholds(scores, is_member, allowed, resamples)
    return _share(_hits(scores, is_member, thresholds, resamples), n_members)


def _hits(
    scores: Array, is_member: Array, thresholds: Array, resamples: Resamples
) -> Array:
    """Count the members above each resample's threshold."""
    # Only members between the extreme thresholds need a look in each resample.
    always = scores > thresholds.max()
    hits = resamples.count(always & is_member)
    cells, values = _descending(
        scores, (scores > thresholds.min()) & ~always & is_member
    )
    for resample, end in enumerate(np.searchsorted(-values, -thresholds)):
        above = (cells[0][:end], cells[1][:end])
        hits[resample] += resamples.weights(resample, above).sum(dtype=float)
    return hits


def _pooled_thresholds(
    scores: Array, is_member: Array, allowed: Array, resamples: Resamples
) -> Array:
    thresholds = np.full(N_RESAMPLES, -np.inf)
    pending = list(range(N_RESAMPLES))
    depth, cut = int(1.2 * allowed.max()) + 20, np.inf
    while pending and cut > -np.inf:
        cut = upper_tail_cut(is_member, scores, depth)
        cells, values = _descending(scores, (scores >= cut) & ~is_member)
        too_shallow = []
        for resample in pending:
            running = np.cumsum(resamples.weights(resample, cells), dtype=float)
            first_excluded = np.searchsorted(running, allowed[resample], "right")
            if first_excluded < len(values):
                thresholds[resample] = values[first_excluded]
            else:
                too_shallow.append(resample)
        pending, depth = too_shallow, 4 * depth
    return thresholds


def record_rates(
    scores: Array, is_member: Array, fpr: float, resamples: Resamples
) -> Array:
    """Resample the mean TPR of records, each with its threshold estimated anew."""
    weights = resamples.models.T
    total, n_counted = np.zeros(N_RESAMPLES), np.zeros(N_RESAMPLES)
    for record, (row, inside) in enumerate(zip(scores, is_member, strict=True)):
        # Descending, and among ties the non-members first.
        order = np.lexsort((inside, -row))
        n_in = inside.astype(np.float32) @ weights
        rank = allowed_count(fpr, len(row) - n_in + 1)
        # Resamples all but never reach deeper than this among the non-members.
        depth = np.searchsorted(np.cumsum(~inside[order]), 3 * rank.max() + 15) + 1
        top, top_inside = weights[order[:depth]], inside[order[:depth], None]
        is_above = np.cumsum(top * ~top_inside, axis=0) < rank
        hits = (top * (top_inside & is_above)).sum(axis=0)
        counted = resamples.records[:, record] * (n_in > 0)
        total += counted * hits / np.maximum(n_in, 1)
        n_counted += counted
    return _share(total, n_counted)


def interval(
    estimate: float,
    rates: Array,
    false_positives: Array,
    n_members: int,
    confidence: float,
) -> tuple[float, float]:
    """Turn resampled rates into an interval around `estimate`.

    `false_positives` has a count for each pair, or each model if unpaired.
    """
    rates = np.where(np.isnan(rates), estimate, rates)
    by_records, by_models, by_both = rates.reshape(3, N_DRAWS)
    level = (1 + confidence) / 2
    z = stats.norm.ppf(level)
    squared_margin = z**2 * (by_records.var() + by_models.var())

    # Wilson's interval, for the number of independent trials with that margin.
    # It stays open at a TPR of 0, which resampling cannot vary.
    typical = estimate if 0 < estimate < 1 else rates.mean()
    pull = z**2 / n_members
    if 0 < typical < 1:
        pull = max(pull, squared_margin / (typical * (1 - typical)))
    below, above = (np.array(wilson(estimate, pull)) - estimate) ** 2

    n_groups = len(false_positives)
    if n_groups > 1:
        between = max(0, by_models.var() - (by_both - by_records - by_models).var())

        def student_excess(dof: float) -> float:
            return stats.t.ppf(level, dof) ** 2 * n_groups / (n_groups - 1) - z**2

        above += student_excess(n_groups - 1) * between
        # The threshold rests on the few models that reach the tail. A more extreme
        # one, which resampling cannot invent, would raise it and lower the TPR.
        n_in_tail = false_positives.sum() ** 2 / max(1, (false_positives**2).sum())
        dof = min(n_groups - 1, max(3, n_in_tail - 1))
        below += UNSEEN_MODELS * student_excess(dof) * between
        below += z**2 * (by_models.var() + (UNSEEN_MODELS - 1) * between)
    low, high = np.clip([estimate - np.sqrt(below), estimate + np.sqrt(above)], 0, 1)
    return float(low), float(high)


def wilson(share: Any, pull: Any) -> tuple[Any, Any]:
    """Return Wilson's interval, where `pull` is z squared over the number of trials."""
    margin = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = ((share + pull / 2 + m) / (1 + pull) for m in (-margin, margin))
    return np.clip(low, 0, share), np.clip(high, share, 1)


def _descending(scores: Array, mask: Array) -> tuple[tuple[Array, ...], Array]:
    models, records = np.divmod(np.flatnonzero(mask.T), len(mask))
    values = scores[records, models]
    order = np.argsort(-values)
    return (records[order], models[order]), values[order]


def _share(part: Array, whole: Array) -> Array:
    return part / np.where(whole > 0, whole, np.nan)
