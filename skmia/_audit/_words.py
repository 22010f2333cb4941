"""Numbers and users' text, as every form of a report writes them."""

import math
from typing import Any, NamedTuple

import pandas as pd

PASS, FAIL, INCONCLUSIVE = "pass", "fail", "inconclusive"
KIND_MEANINGS = {
    "pooled": "what an attacker who knows the pool achieves overall",
    "post-processed": "the same, at an equal FPR for every record",
    "corrected": "post-processed, for training sets drawn afresh from the population",
}
NO_PROOF = "A low figure is no proof of privacy: a stronger attack may exist."


class Names(NamedTuple):
    project: str | None = None
    reviewer: str | None = None


def per_thousand(rate: float) -> str:
    count = 1000 * rate
    return f"{count:,.0f}" if count >= 10 else f"{count:.2g}"


def percent(rate: float) -> str:
    if pd.isna(rate):
        return "n/a"
    return f"{rate:.1%}" if abs(rate) >= 0.00995 or rate == 0 else f"{100 * rate:.2g}%"


def span(low: float, high: float) -> str:
    return f"{percent(low)} to {percent(high)}"


def cell(value: Any) -> Any:
    if pd.isna(value):
        return "(missing)"
    return f"{value:.12g}" if isinstance(value, float) else value


def printable(text: object) -> str:
    """Escape control characters, so that a value cannot act on a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def group_name(column: str, group: Any) -> str:
    return printable(f'{column} "{cell(group)}"')


def round_up(count: float) -> int:
    """Round an estimate up to two digits, and to an even number."""
    step = max(2, 10 ** (int(math.log10(max(count, 1))) - 1))
    return math.ceil(count / step) * step
