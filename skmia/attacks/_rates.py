"""A result's figures as values, for reports, tables and searches."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._utils.caveats import Caveats
from .._utils.memory import release
from .._utils.typing import Array
from .._utils.units import number_units
from .._utils.warnings import unannounced
from ._result import AttackResult, pooled_point


@dataclass(frozen=True)
class Rate:
    """A pooled TPR with its interval."""

    tpr: float
    low: float
    high: float
    realized_fpr: float
    caveats: Caveats


def measure(result: AttackResult, fpr: float, confidence: float = 0.95) -> Rate:
    point = pooled_point(result, fpr)
    with unannounced():
        low, high = result.tpr_interval(fpr, confidence=confidence)
    return Rate(point.tpr, low, high, point.fpr, result.caveats(fpr))


def tpr_through_ties(result: AttackResult, fpr: float) -> float:
    """Return what an attacker gets who breaks ties at random, where they matter.

    A search cannot read a caveat, and would pick a TPR of 0 as the safest.
    """
    point = pooled_point(result, fpr)
    if point.beyond_ties is None:
        return point.tpr
    fprs, tprs = np.transpose([(point.fpr, point.tpr), point.beyond_ties])
    return float(np.interp(fpr, fprs, tprs))


def part_of(result: AttackResult, key: Any) -> AttackResult:
    """Select rows or targets; what casts doubt on the whole casts it on the part."""
    part = AttackResult(result.scores[key], result.is_member[key], paired=result.paired)
    part._caveats = result._caveats
    release(result.scores)
    return part


def with_scores(result: AttackResult, scores: Array) -> AttackResult:
    """Give other scores to a result's first targets."""
    n_targets = scores.shape[1]
    is_paired = result.paired and n_targets % 2 == 0
    other = AttackResult(scores, result.is_member[:, :n_targets], paired=is_paired)
    other._caveats, other._units = result._caveats, result._units
    return other


def shared_caveats(result: AttackResult) -> Caveats:
    """Return the doubts that hold at any FPR, and for any part."""
    return result._caveats


def row_of_each_record(result: AttackResult) -> Array:
    """Return the row of the result in which each audited record counts."""
    if result._units is None:
        return np.arange(len(result.scores))
    return number_units(result._units)


def theory_rates(result: AttackResult, fpr: float) -> dict[str, float]:
    """Return the FPRs that thresholds from theory would realize, where they apply."""
    if result._null is None or result._null.mismatch:
        return {}
    with unannounced():
        return {rule: result.realized_fpr(fpr, rule) for rule in ("normal", "t")}
