"""What a verdict weighs beside the headline: groups, the tail and the references."""

import numpy as np

from ..attacks._rates import shared_caveats
from ..risk._groups import Group
from ..risk._tail import MIN_MODELS_TO_HALVE
from ._remedy import STOPPED_EARLY, remedy
from ._summary import TAIL, Summary
from ._words import FAIL, INCONCLUSIVE, PASS, group_name, percent, printable, span

MAX_GROUPS_NAMED = 3
LOST_GROUPS = (
    "The audit had groups, which outputs of its release do not keep. Pass them again, "
    "or run it again with --group-by."
)


def against_references(
    summary: Summary, limit: float, group: Group | None = None
) -> str:
    """Test rows that were trained on read as chance, and may leave no other trace."""
    tpr, low = summary.headline.tpr, summary.headline.tpr_low
    if group is not None:
        tpr, low = group.rate.tpr, group.rate.low
    theirs = summary.of_references(group) if limit < 1 else None
    if theirs is None or not theirs.tpr > limit:
        return ""
    if low > summary.fpr and tpr >= theirs.low:
        return ""
    return (
        f"But models of its recipe give away {percent(theirs.tpr)}, and this one reads "
        "so much lower that some test rows may have been trained on. If so, pass all "
        "that it trained on as training rows; test rows are optional. If not, more "
        "test rows would settle it."
    )


def judge_tail(summary: Summary, limit: float) -> tuple[str, str]:
    bound, tail = f"the tail limit of {percent(limit)}", summary.tail
    if summary.is_proven_within(limit):
        return PASS, f"The proof holds for everyone, and is within {bound}."
    more = STOPPED_EARLY if summary.evidence.is_early else "Train more (n_models)."
    if tail is None:
        return INCONCLUSIVE, (
            f"Holding the most exposed hundredth to {bound} needs at least "
            f"{MIN_MODELS_TO_HALVE} models. {more}"
        )
    found = (
        f"For the most exposed hundredth, the TPR of {percent(tail.tpr)} "
        f"({span(tail.tpr_low, tail.tpr_high)})"
    )
    if tail.tpr_low > limit and not any(c.may_inflate for c in tail.caveats):
        return FAIL, f"{found} is above {bound}."
    unread = min(1.0, summary.unread_share() / TAIL)
    if not tail.caveats and min(1.0, tail.tpr_high + unread) <= limit:
        return PASS, f"{found} is within {bound}."
    if tail.caveats:
        advice = " ".join(tail.caveats)
    elif tail.tpr_high <= limit:
        advice = f"The file's unread parts could name up to {percent(unread)} of them."
    elif tail.tpr > limit:
        advice = "Make the model memorize less."
    else:
        advice = (
            more if summary.evidence.is_early else "More models (n_models) narrow that."
        )
    return INCONCLUSIVE, f"{found} is not shown to be within {bound}. {advice}"


def name_groups_above(summary: Summary, limit: float) -> list[str]:
    """A pass is about the average, and must not hide whom it does not describe."""
    above = [
        (group.rate, group_name(column, group.name))
        for column, groups in summary.groups.items()
        for group in groups
        if group.rate.tpr > limit
    ]
    listed = "; ".join(
        f"{name}, with {percent(rate.tpr)} ({span(rate.low, rate.high)})"
        for rate, name in sorted(above, key=lambda pair: -pair[0].tpr)
    )
    text = f"That is an average. The TPR is above {percent(limit)} for {listed}."
    return [text] if above else []


def judge_groups(summary: Summary, limit: float) -> list[tuple[str, str]]:
    if summary.is_proven_within(limit):
        bound = f"the group limit of {percent(limit)}"
        return [(PASS, f"The proof holds in every group, and is within {bound}.")]
    if not summary.groups:
        return [
            (
                INCONCLUSIVE,
                "There are no classes or groups to hold to the group limit. Pass "
                "groups (--group-by).",
            )
        ]
    if summary.lacks_its_groups:
        return [(INCONCLUSIVE, LOST_GROUPS)]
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
        for column, groups in summary.groups.items():
            for group in groups:
                if doubt := against_references(summary, limit, group):
                    name = group_name(column, group.name)
                    return [(INCONCLUSIVE, f"For {name}, {bound} holds. {doubt}")]
        columns = ", ".join(map(printable, summary.groups))
        return [(PASS, f"Every group by {columns} is within {bound}.")]
    unsettled.sort(key=lambda pair: -np.nan_to_num(pair[1].rate.tpr))
    findings, shared = [], shared_caveats(summary.result)
    for column, group in unsettled[:MAX_GROUPS_NAMED]:
        rate = group.rate
        own = [caveat for caveat in rate.caveats if caveat not in shared]
        if rate.caveats:
            advice = own[0] if own else "The audit's caveats hold for it too."
        elif rate.high <= limit:
            share = percent(summary.unread_share(group.rows))
            advice = f"The file's unread parts could name up to {share} of its members."
        else:
            advice = remedy(summary, group.rows, rate, limit)
        text = (
            f"For {group_name(column, group.name)}, the TPR of {percent(rate.tpr)} "
            f"({span(rate.low, rate.high)}) is not shown to be within {bound}. {advice}"
        )
        findings.append((INCONCLUSIVE, text))
    if (n_more := len(unsettled) - MAX_GROUPS_NAMED) > 0:
        findings.append((INCONCLUSIVE, f"Further groups in doubt: {n_more}."))
    return findings


def _at_most(summary: Summary, group: Group) -> float:
    return min(1.0, group.rate.high + summary.unread_share(group.rows))
