"""Whether an audit is within the user's limits, and what would settle it if unclear."""

from dataclasses import dataclass

import numpy as np

from .._solver import SOLVED
from .._utils.validation import check_fraction
from ..attacks._ranks import rank_interval
from ..attacks._rates import Rate, confidence_for, shared_caveats
from ._limits import against_references, judge_groups, judge_tail, name_groups_above
from ._remedy import remedy
from ._summary import Summary
from ._words import FAIL, INCONCLUSIVE, PASS, percent, span


@dataclass(frozen=True)
class Verdict:
    """An audit's `status` against limits that the user chose, with its `reasons`."""

    status: str
    reasons: tuple[str, ...]
    max_tpr: float
    max_group_tpr: float | None
    max_tail_tpr: float | None = None
    certified_tpr: float | None = None

    def __bool__(self) -> bool:
        return self.status == PASS

    def __str__(self) -> str:
        return f"{self.status.upper()}. {' '.join(self.reasons)}"


def judge(
    summary: Summary,
    max_tpr: float,
    max_group_tpr: float | None = None,
    max_tail_tpr: float | None = None,
) -> Verdict:
    check_proof(summary)
    findings = _overall(summary, check_fraction(max_tpr, "max_tpr"))
    if max_group_tpr is not None:
        findings += judge_groups(
            summary, check_fraction(max_group_tpr, "max_group_tpr")
        )
    if max_tail_tpr is not None:
        findings.append(
            judge_tail(summary, check_fraction(max_tail_tpr, "max_tail_tpr"))
        )
    statuses = {status for status, _ in findings}
    status = next(s for s in (FAIL, INCONCLUSIVE, PASS) if s in statuses)
    reasons = [text for of, text in sorted(findings, key=lambda f: f[0] != status)]
    if summary.is_proven_within(max_tpr):
        reasons += summary.proof[1:]
    elif status == PASS:
        reasons += name_groups_above(summary, max_tpr)
        reasons.append("That holds for the attacker assumed, and is not anonymity.")
    limits = max_tpr, max_group_tpr, max_tail_tpr
    return Verdict(status, tuple(reasons), *limits, summary.certified_tpr)


def check_proof(summary: Summary) -> None:
    if summary.certificate is not None and summary.certificate.is_refuted:
        raise ValueError(summary.certificate.excess)


def check_own(summary: Summary, verdict: Verdict | None) -> Verdict | None:
    if verdict is None:
        return None
    if not isinstance(verdict, Verdict):
        raise ValueError(f"verdict must come from report.verdict; got {verdict!r}.")
    own = judge(summary, verdict.max_tpr, verdict.max_group_tpr, verdict.max_tail_tpr)
    # One that an earlier release pickled was worded otherwise.
    is_stored = "max_tail_tpr" not in vars(verdict) and verdict.status == own.status
    if verdict != own and not is_stored:
        raise ValueError(
            f"This verdict is another report's: at its limits, this one's is "
            f"{own.status!r}, for other reasons. Pass the result of this report's "
            "verdict method."
        )
    return own


def _overall(summary: Summary, limit: float) -> list[tuple[str, str]]:
    if summary.is_proven_within(limit):
        return [
            (PASS, f"{summary.proof[0]} That is within the limit of {percent(limit)}.")
        ]
    status, reason = _by_headline(summary, limit)
    if status == PASS and (doubt := against_references(summary, limit)):
        status, reason = INCONCLUSIVE, f"{reason} {doubt}"
    if (certificate := summary.certificate) is None:
        return [(status, reason)]
    return [
        (status, reason),
        (INCONCLUSIVE if certificate.excess else PASS, summary.proof[0]),
    ]


def _by_headline(summary: Summary, limit: float) -> tuple[str, str]:
    figure = summary.headline
    low, high = figure.tpr_low, figure.tpr_high
    found = f"The TPR of {percent(figure.tpr)} (95% interval {span(low, high)})"
    bound = f"the limit of {percent(limit)}"
    inflating = [caveat for caveat in figure.caveats if caveat.may_inflate]
    naming = [*(summary.contents.naming if summary.contents else []), *summary.faults]
    if low > limit and not inflating:
        return FAIL, " ".join([f"{found} is above {bound}.", *naming])
    if low > limit and (least := _despite_few_rows(summary)) > limit:
        text = (
            f"{found} rests on few rows, but even those show at least "
            f"{percent(least)}, which is above {bound}."
        )
        return FAIL, " ".join([text, *naming])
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
    advice = remedy(summary, np.arange(summary.n_units), rate, limit)
    reasons = [f"{found} lies on both sides of {bound}.", advice, *blocks]
    return INCONCLUSIVE, " ".join(reasons)


def _despite_few_rows(summary: Summary) -> float:
    """Return a lower bound that only other doubts than a lack of rows can overturn."""
    result = summary.result
    if any(caveat.may_inflate for caveat in shared_caveats(result)):
        return 0.0
    # A record's scores in different models are far from independent.
    is_member = result.is_member[:, :2]
    if is_member.all() or not is_member.any():
        return 0.0
    confidence = confidence_for(result, 0.95)
    return rank_interval(result.scores[:, :2], is_member, summary.fpr, confidence)[0]


def describe_unread(summary: Summary) -> str:
    if (contents := summary.contents) is None:
        return (
            "This audit took no inventory of the file, so any part of it may have gone "
            "unread. Run it again with this release."
        )
    return " ".join([contents.unread, *contents.naming, contents.way_out])
