"""Whether an audit is within the user's limits, and what would settle it if unclear."""

from dataclasses import dataclass

import numpy as np

from .._solver import SOLVED
from .._utils.typing import Array
from .._utils.validation import check_fraction
from ..attacks._rates import Rate, measure, part_of, shared_caveats
from ..risk._groups import Group
from ._summary import Summary
from ._words import group_name, percent, printable, round_up, span

PASS, FAIL, INCONCLUSIVE = "pass", "fail", "inconclusive"
MAX_GROUPS_NAMED = 3
# Beyond this many times the data, an estimate of what is needed means nothing.
MAX_GROWTH = 100


@dataclass(frozen=True)
class Verdict:
    """An audit's `status` against limits that the user chose, with its `reasons`."""

    status: str
    reasons: tuple[str, ...]
    max_tpr: float
    max_group_tpr: float | None

    def __str__(self) -> str:
        return f"{self.status.upper()}. {' '.join(self.reasons)}"


def judge(summary: Summary, max_tpr: float, max_group_tpr: float | None) -> Verdict:
    findings = [_overall(summary, check_fraction(max_tpr, "max_tpr"))]
    if max_group_tpr is not None:
        findings += _groups(summary, check_fraction(max_group_tpr, "max_group_tpr"))
    statuses = {status for status, _ in findings}
    status = next(s for s in (FAIL, INCONCLUSIVE, PASS) if s in statuses)
    reasons = [text for of, text in sorted(findings, key=lambda f: f[0] != status)]
    if status == PASS:
        reasons.append("That holds for the attacker assumed, and is not anonymity.")
    return Verdict(status, tuple(reasons), max_tpr, max_group_tpr)


def _overall(summary: Summary, limit: float) -> tuple[str, str]:
    figure = summary.headline
    low, high = figure.tpr_low, figure.tpr_high
    found = f"The TPR of {percent(figure.tpr)} (95% interval {span(low, high)})"
    bound = f"the limit of {percent(limit)}"
    inflating = [caveat for caveat in figure.caveats if caveat.may_inflate]
    if low > limit and not inflating:
        naming = summary.contents.naming if summary.contents else []
        return FAIL, " ".join([f"{found} is above {bound}.", *naming, *summary.faults])
    if low > limit:
        doubts = " ".join(inflating)
        return INCONCLUSIVE, f"{found} is above {bound}, but may be too high. {doubts}"
    unread = summary.unread_share()
    is_blocked = unread > 0 and min(1, high + unread) > limit
    blocks = [describe_unread(summary)] if is_blocked else []
    if figure.caveats:
        doubts = " ".join([*figure.caveats, *blocks])
        return INCONCLUSIVE, f"{found} is not reliable, and so cannot pass. {doubts}"
    if is_blocked and (high <= limit or summary.fpr + unread > limit):
        return INCONCLUSIVE, (
            f"{found} leaves too little of {bound} for what was not read. "
            + describe_unread(summary)
        )
    # Parts count as read because the solver read them, so its own interval counts too.
    solved = summary.figures.get(SOLVED, figure) if summary.contents else figure
    if high <= limit < min(1, solved.tpr_high + unread):
        return INCONCLUSIVE, (
            f"{found} is within {bound}, but that of the attack {SOLVED!r} "
            f"({span(solved.tpr_low, solved.tpr_high)}) leaves too little of it. More "
            "models (n_models) narrow that interval."
        )
    if high <= limit:
        added = f", also with {percent(unread)} for the file's unread numbers"
        return PASS, f"{found} is within {bound}{added if unread else ''}."
    rate = Rate(figure.tpr, low, high, figure.realized_fpr, ())
    remedy = _remedy(summary, np.arange(summary.n_units), rate, limit)
    reasons = [f"{found} lies on both sides of {bound}.", remedy, *blocks]
    return INCONCLUSIVE, " ".join(reasons)


def describe_unread(summary: Summary) -> str:
    if (contents := summary.contents) is None:
        return (
            "This audit took no inventory of the file, so any part of it may have gone "
            "unread. Run it again with this release."
        )
    return " ".join([contents.unread, *contents.naming, contents.way_out])


def _groups(summary: Summary, limit: float) -> list[tuple[str, str]]:
    if not summary.groups:
        return [
            (
                INCONCLUSIVE,
                "There are no classes or groups to hold to the group limit. Pass "
                "groups (--group-by).",
            )
        ]
    worst, bound = summary.worst, f"the group limit of {percent(limit)}"
    if (
        worst
        and worst.tpr_low > limit
        and not any(c.may_inflate for c in worst.caveats)
    ):
        text = (
            f"For {group_name(worst.column, worst.group)}, the TPR of "
            f"{percent(worst.tpr)} ({span(worst.tpr_low, worst.tpr_high)}, allowing "
            f"for {worst.n_groups} groups) is above {bound}."
        )
        return [(FAIL, text)]
    # Passing needs every group, so each one's own interval is wide enough.
    unsettled = [
        (column, group)
        for column, groups in summary.groups.items()
        for group in groups
        if summary.result.is_member[group.rows].any()
        and (group.rate.caveats or _at_most(summary, group) > limit)
    ]
    if not unsettled:
        columns = ", ".join(map(printable, summary.groups))
        return [(PASS, f"Every group by {columns} is within {bound}.")]
    unsettled.sort(key=lambda pair: -np.nan_to_num(pair[1].rate.tpr))
    findings, shared = [], shared_caveats(summary.result)
    for column, group in unsettled[:MAX_GROUPS_NAMED]:
        rate = group.rate
        own = [caveat for caveat in rate.caveats if caveat not in shared]
        if rate.caveats:
            remedy = own[0] if own else "The audit's caveats hold for it too."
        elif rate.high <= limit:
            share = percent(summary.unread_share(group.rows))
            remedy = f"The file's unread parts could name up to {share} of its members."
        else:
            remedy = _remedy(summary, group.rows, rate, limit)
        text = (
            f"For {group_name(column, group.name)}, the TPR of {percent(rate.tpr)} "
            f"({span(rate.low, rate.high)}) is not shown to be within {bound}. {remedy}"
        )
        findings.append((INCONCLUSIVE, text))
    if (n_more := len(unsettled) - MAX_GROUPS_NAMED) > 0:
        findings.append((INCONCLUSIVE, f"Further groups in doubt: {n_more}."))
    return findings


def _at_most(summary: Summary, group: Group) -> float:
    return min(1.0, group.rate.high + summary.unread_share(group.rows))


def _remedy(summary: Summary, rows: Array, rate: Rate, limit: float) -> str:
    """Estimate how many models or records would move the interval off the limit."""
    if limit <= summary.fpr:
        return (
            f"Guessing finds {percent(summary.fpr)}, so no model passes this limit: "
            "raise it, or lower fpr."
        )
    margin = rate.high - rate.tpr if rate.tpr <= limit else rate.tpr - rate.low
    allowed = (abs(limit - rate.tpr) / margin) ** 2  # as a share of the variance
    if allowed * MAX_GROWTH < 1:
        return "It is too near the limit to settle: make the model memorize less."
    if allowed >= 1:
        return (
            "It is the highest of several, so more models or records must confirm it."
        )
    of_models = _share_due_to_models(summary, rows, rate)
    if (left := allowed - (1 - of_models)) > 0.25 * allowed:
        n_models = round_up(summary.n_models * of_models / left)
        return f"About {n_models:,} models (n_models) would settle it."
    return f"About {round_up(len(rows) / allowed):,} {summary.counted} would settle it."


def _share_due_to_models(summary: Summary, rows: Array, rate: Rate) -> float:
    """Half the targets double that part of the variance, and leave the rest."""
    half = summary.result.scores.shape[1] // 4 * 2
    is_member = summary.result.is_member[rows, :half]
    if is_member.all() or not is_member.any():
        return 0.0
    of_half = measure(part_of(summary.result, np.s_[rows, :half]), summary.fpr)
    growth = ((of_half.high - of_half.low) / (rate.high - rate.low)) ** 2
    return float(np.clip(growth - 1, 0, 1))
