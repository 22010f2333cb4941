"""Why records are exposed in this run, and what to change in the model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._outputs import ModelOutputs
from .._tasks import Survival
from .._utils.typing import Array
from ..attacks import AttackResult
from ..attacks._inferred import measured_on
from ..attacks._rates import row_of_each_record
from ..attacks._result import pooled_point
from ..risk._groups import group_point
from ._contents import Contents
from ._words import printable

# A class is rare below this share of what an even split would give it.
RARE_CLASS = 0.4
# A cause is named if its records are found this many times as often as the others,
# and by this many standard errors more.
MIN_RATIO, MIN_ERRORS = 1.25, 3
MAX_COLUMNS_NAMED = 3
STRIP = (
    "Strip the file of what answering does not need, and round the rest: "
    "skmia.strip(model, step=...), or skmia strip."
)
ROUND = (
    "The file is stripped, but its numbers are exact. Round them with step (--step)."
)
FOR_GENERATORS = (
    "Coarsen the columns that give people away, merge rare categories, and drop "
    "identifiers, before the generator sees them.",
    "Make the generator smoother: larger leaves, and new numbers for the real ones.",
)
OF_CURVES = (
    "Survival curves step at the training rows' times. Round those to a coarse unit "
    'before training, or release only risk scores and audit with access="labels".'
)


@dataclass(frozen=True)
class Cause:
    """A trait, and the TPR with it and without it, measured as for any group."""

    cause: str
    n_records: int
    tpr: float
    tpr_of_others: float
    share_of_found: float


def find_causes(outputs: ModelOutputs, result: AttackResult, fpr: float) -> list[Cause]:
    judged = measured_on(result)
    n_in = judged.is_member.sum(axis=1)
    is_found = (judged.scores > pooled_point(judged, fpr).threshold) & judged.is_member
    rows, causes = row_of_each_record(result), []
    found = is_found.sum(axis=1) / np.maximum(n_in, 1)
    for text, has_trait in _traits(outputs, found[rows]).items():
        has = np.bincount(rows, has_trait) > 0
        among, others = found[has & (n_in > 0)], found[~has & (n_in > 0)]
        if min(len(among), len(others)) < 3:
            continue
        error = np.sqrt(found[n_in > 0].var() * (1 / len(among) + 1 / len(others)))
        if among.mean() <= others.mean() + MIN_ERRORS * error:
            continue
        # One threshold for all would also accuse their non-members far more often.
        tpr, usual = (
            group_point(result, np.flatnonzero(s), fpr)[0] for s in (has, ~has)
        )
        if tpr > MIN_RATIO * usual:
            share = float(among.sum() / found.sum())
            causes.append(Cause(text, int(has.sum()), tpr, usual, share))
    return sorted(causes, key=lambda cause: -cause.share_of_found)


def _traits(outputs: ModelOutputs, found: Array) -> dict[str, Array]:
    traits = {}
    if outputs.labels is not None:
        sizes = np.bincount(outputs.labels)
        traits["a rare class"] = (
            sizes[outputs.labels] < RARE_CLASS * sizes[sizes > 0].mean()
        )
    if outputs.signal_name in ("log_odds", "robustness_radius"):
        # Models that never saw a record can only go by its neighbours.
        is_out = ~outputs.membership[:, :64]
        is_wrong = (outputs.signals[:, :64] < 0) & is_out
        traits["a label that its neighbours contradict"] = (
            is_wrong.sum(axis=1) > is_out.sum(axis=1) / 2
        )
    if outputs.rare_in is not None and (is_rare := outputs.rare_in >= 0).any():
        names = outputs.provenance["rare_columns"]
        totals = np.bincount(outputs.rare_in[is_rare], found[is_rare])
        worst = [i for i in np.argsort(-totals)[:MAX_COLUMNS_NAMED] if totals[i] > 0]
        columns = ", ".join(printable(names[position]) for position in worst)
        traits[f"a rare value, mostly in {columns}"] = is_rare
    return traits


def advise(
    provenance: dict[str, Any], contents: Contents | None, causes: list[Cause]
) -> list[str]:
    """Say how this model could memorize less, by its own parameters' names."""
    changes = [
        f"{name} from {start} to {values[len(values) // 2]}"
        for name, start, values in provenance.get("levers", [])
    ]
    advice = [
        f"Make the model memorize less: change {', or '.join(changes)}."
        if changes
        else "Make the model memorize less: shallower trees, larger leaves, more "
        "regularization, fewer epochs."
    ]
    if provenance.get("access") == "model" and provenance.get("share_stored"):
        advice = ["The model holds training rows. Release its answers, not its file."]
    elif contents is not None and contents.names_many:
        advice.insert(
            0,
            "The file keeps training values. Drop or coarsen the columns named before "
            "training, or release only answers.",
        )
    asked = provenance.get("questions", [])
    if columns := ", ".join(one["column"] for one in asked if one["column"]):
        advice.insert(0, printable(f"Drop or coarsen {columns} before training."))
    if any(cause.cause.startswith("a rare value") for cause in causes):
        advice.append(
            "Merge rare categories, cap extreme numbers, and drop identifiers."
        )
    if any(cause.cause == "a rare class" for cause in causes):
        advice.append("Add records of the rare class, or merge it with another.")
    if provenance.get("answers_seen") == Survival.seen:
        advice.insert(0, OF_CURVES)
    step, can_strip = (
        provenance.get("stripped_step"),
        provenance.get("can_be_stripped", True),
    )
    if contents is not None and can_strip and not step:
        advice.insert(0, STRIP if step is None else ROUND)
    if "answers_seen" not in provenance:  # these are for one column of y
        advice += [
            "PrivateBoostingClassifier and PrivateBoostingRegressor (--model private) "
            "hold every attacker to your limit, with a proof.",
            "LeakageSearchCV (skmia protect) finds the most useful model within a "
            "limit.",
        ]
    return advice
