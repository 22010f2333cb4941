"""The most exposed class or group, which the headline's average hides."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import stats

from .._utils.caveats import Caveats, too_low
from ..attacks import AttackResult
from ..attacks._bootstrap import wilson
from ..attacks._rates import measure, part_of, shared_caveats
from ..attacks._result import pooled_point
from ..metrics._roc import operating_point
from ..risk._groups import Group


@dataclass(frozen=True)
class WorstGroup:
    """Its interval holds for all `n_groups` at once, so also for the one picked.

    A group too small for a threshold of its own is measured at the stricter of that
    and the whole audit's, which can only lower its figure.
    """

    column: str
    group: Hashable
    n_records: int
    n_groups: int
    tpr: float
    tpr_low: float
    tpr_high: float
    caveats: Caveats

    @property
    def reliable(self) -> bool:
        return not self.caveats


def find_worst(
    result: AttackResult, columns: Mapping[str, list[Group]], fpr: float
) -> WorstGroup | None:
    """Pick by the interval's low end, so that no tiny group wins by luck."""
    groups = [
        (column, group)
        for column, of_column in columns.items()
        for group in of_column
        if result.is_member[group.rows].any()
    ]
    if len(groups) < 2:
        return None
    worst = None
    # A group's own 95% interval bounds the wider one, so few need measuring again.
    for column, group in sorted(groups, key=lambda pair: -_at_most(result, pair[1])):
        if worst and _at_most(result, group) < worst.tpr_low:
            break
        found = _measure(result, column, group, len(groups), fpr)
        if not worst or (found.tpr_low, found.tpr) > (worst.tpr_low, worst.tpr):
            worst = found
    return worst


def _is_small(result: AttackResult, group: Group) -> bool:
    own = (c for c in group.rate.caveats if c not in shared_caveats(result))
    return any(caveat.may_inflate for caveat in own)


def _at_most(result: AttackResult, group: Group) -> float:
    return 1.0 if _is_small(result, group) else group.rate.low


def _measure(
    result: AttackResult, column: str, group: Group, n_groups: int, fpr: float
) -> WorstGroup:
    confidence = 1 - 0.05 / n_groups  # Bonferroni's
    who = (column, group.name, len(group.rows), n_groups)
    if not _is_small(result, group):
        rate = measure(part_of(result, group.rows), fpr, confidence)
        return WorstGroup(*who, rate.tpr, rate.low, rate.high, rate.caveats)
    scores, is_member = result.scores[group.rows], result.is_member[group.rows]
    threshold = pooled_point(result, fpr).threshold
    if not is_member.all():
        threshold = max(threshold, operating_point(is_member, scores, fpr).threshold)
    tpr = float(np.mean(scores[is_member] > threshold))
    # A record's scores in different models are far from independent: count it once.
    n_trials, z = is_member.any(axis=1).sum(), stats.norm.ppf((1 + confidence) / 2)
    low, high = map(float, wilson(tpr, n_trials, z))
    caveats = shared_caveats(result) + too_low(
        "The group is too small for a threshold of its own, and is measured at the "
        "stricter of that and the whole audit's."
    )
    return WorstGroup(*who, tpr, low, float(np.fmax(high, group.rate.high)), caveats)
