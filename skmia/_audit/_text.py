"""An audit's figures in plain words, for a terminal."""

import math
import textwrap

import pandas as pd

from ._attacker import describe_lacking
from ._contents import Contents
from ._summary import Summary
from ._words import (
    KIND_MEANINGS,
    NO_PROOF,
    group_name,
    per_thousand,
    percent,
    printable,
    span,
)

MAX_PARTS = 10


def render_text(summary: Summary) -> str:
    table = summary.attack_table
    columns = ["kind", "tpr", "tpr_low", "tpr_high", "realized_fpr", "auc", "reliable"]
    paragraphs = [
        f"Audit of {summary.subject}: {summary.counts}",
        fill(_headline(summary)),
        *map(fill, summary.proof),
        *map(fill, [*describe_lacking(summary.lacking), *summary.faults]),
        *map(fill, [*_worst(summary), *_tail(summary)]),
        fill(str(summary.evidence)),
        fill(str(summary.attacker)),
        *_contents(summary.contents),
        _table(table[columns].rename_axis(None)),
        "\n".join(f"{k}: {KIND_MEANINGS[k]}" for k in table["kind"].unique()),
        *map(_table, summary.by_group.values()),
        *(fill(_attribute(name, t)) for name, t in summary.attributes.items()),
        *_overfitting(summary.diagnostics),
        *map(fill, _explanation(summary)),
        *(fill(f"Note: {note}") for note in summary.notes),
        *(fill(f"Caveat: {caveat}") for caveat in summary.caveats),
        *([NO_PROOF] if summary.certified_tpr is None else []),
    ]
    return "\n\n".join(paragraphs)


def fill(text: str) -> str:
    return textwrap.fill(
        printable(text), 79, break_long_words=False, break_on_hyphens=False
    )


def _headline(summary: Summary) -> str:
    figure, chance = summary.headline, per_thousand(summary.fpr)
    doubt = "" if figure.reliable else " It is NOT RELIABLE: see the caveats."
    return (
        f"An attacker finds {per_thousand(figure.tpr)} in 1,000 members (95% interval "
        f"{per_thousand(figure.tpr_low)} to {per_thousand(figure.tpr_high)}) while "
        f"wrongly flagging at most {chance} in 1,000 non-members. Guessing would find "
        f"{chance}. That is the attack {figure.attack!r}.{doubt}"
    )


def _tail(summary: Summary) -> list[str]:
    if (tail := summary.tail) is None or math.isnan(tail.tpr):
        return []
    return [
        f"Of the most exposed hundredth, {per_thousand(tail.tpr)} in 1,000 are found "
        f"({per_thousand(tail.tpr_low)} to {per_thousand(tail.tpr_high)}), at the same "
        "rate of false alarms among them."
    ]


def _worst(summary: Summary) -> list[str]:
    if not (worst := summary.worst):
        return []
    return [
        f"Most exposed: {group_name(worst.column, worst.group)}, with "
        f"{per_thousand(worst.tpr)} in 1,000 found ({per_thousand(worst.tpr_low)} to "
        f"{per_thousand(worst.tpr_high)}, allowing for the pick among {worst.n_groups} "
        f"groups{'' if worst.reliable else '; not reliable'})."
    ]


def _contents(contents: Contents | None) -> list[str]:
    if contents is None:
        return []
    table = contents.table.sort_values("size", ascending=False, kind="stable")
    lines = [_table(table[:MAX_PARTS].rename_axis(None))] if len(table) else []
    if len(table) > MAX_PARTS:
        lines[0] += f"\nand {len(table) - MAX_PARTS} smaller parts"
    return [fill(" ".join([*contents.naming, contents.unread])), *lines]


def _attribute(name: str, table: pd.DataFrame) -> str:
    rate, gap = table["rate"], table.loc["advantage"]
    return (
        f"The secret {name} is guessed right for {percent(rate['members'])} of "
        f"members, {percent(rate['non-members'])} of non-members, and "
        f"{percent(rate['no model'])} with no model. The members' advantage is "
        f"{percent(gap['rate'])} ({span(gap['low'], gap['high'])})."
    )


def _explanation(summary: Summary) -> list[str]:
    causes = "; ".join(
        f"{c.cause} ({percent(c.tpr)} found, against {percent(c.tpr_of_others)})"
        for c in summary.causes
    )
    lines = [f"Records are exposed by {causes}."] if causes else []
    return lines + ([" ".join(summary.advice)] if summary.advice else [])


def _overfitting(diagnostics: dict[str, float]) -> list[str]:
    if math.isnan(diagnostics["accuracy"]):
        return []
    text = (
        "On non-members: accuracy {accuracy:.3f}, ECE {ece:.3f}. Members' advantage: "
        "accuracy {accuracy_gap:+.3f}, ECE {ece_gap:+.3f}, confidence "
        "{confidence_gap:+.3f}, entropy {entropy_gap:+.3f}."
    )
    return [fill(text.format(**diagnostics))]


def _table(table: pd.DataFrame) -> str:
    name = table.index.name and printable(table.index.name)
    inert = table.rename(index=printable).rename_axis(name)
    return inert.to_string(float_format="{:.4f}".format)
