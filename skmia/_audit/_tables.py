"""What a report says of a synthetic table: its doubts, and the columns that tell."""

import numpy as np
from scipy import stats

from .._outputs import GIVE_THE_RECIPE, ModelOutputs, judged_models, replaced
from .._tasks import COLUMN, RARE_VALUE, TOGETHER
from .._utils.caveats import Caveat
from .._utils.typing import Array
from ._words import percent, printable

NO_GENERATOR = (
    "Without its generator, the references are made by one that mixes near rows. An "
    "attacker who knows the real one may find more, so the figure may be too low. Pass "
    "it as generate (--generator)."
)
GIVE_THE_GENERATOR = (
    "Pass the generator that made this table, with its settings and number of rows."
)
MAX_NAMED, MAX_MODELS = 3, 16
# A column is named if it is this far ahead for members, in standard errors; and by so
# many of the members, or of its deviations.
MIN_ERRORS, MIN_LEAD, MIN_SEPARATION = 4, 0.005, 0.1
MIN_TOGETHER = 0.3


def in_words_of_tables(outputs: ModelOutputs) -> ModelOutputs:
    """Doubts about the target are worded for models, and for a known recipe."""
    doubts = [c for c in outputs.caveats if c not in outputs.references.caveats]
    if NO_GENERATOR in outputs.caveats:
        doubts = []
    worded = (
        Caveat(c.partition(GIVE_THE_RECIPE)[0] + GIVE_THE_GENERATOR, c.direction)
        if GIVE_THE_RECIPE in c
        else c
        for c in doubts
    )
    return replaced(outputs, _target_caveats=tuple(worded))


def name_columns(outputs: ModelOutputs) -> list[str]:
    """Return a sentence on rare values that come back, and others on combinations."""
    models = judged_models(outputs)
    is_member = models.membership[:, :MAX_MODELS]
    rare, counted, together = {}, {}, {}
    for name in models.extras.keys() & outputs.extras.keys():
        values = models.extras[name][:, :MAX_MODELS]
        usual = outputs.extras[name].mean(axis=1, keepdims=True)
        separation = _separation(values - usual, is_member)
        if name.startswith(RARE_VALUE) and separation:
            rates = values[is_member].mean(), values[~is_member].mean()
            if rates[0] - rates[1] > MIN_LEAD:
                rare[name.removeprefix(RARE_VALUE)] = rates
        elif name.startswith(COLUMN) and separation > MIN_SEPARATION:
            counted[name.removeprefix(COLUMN)] = separation
        elif name.startswith(TOGETHER) and separation > MIN_TOGETHER:
            together[name.removeprefix(TOGETHER)] = separation
    sentences = [
        f"Column {name} gives people away: a rare value of their own comes back for "
        f"{percent(rare[name][0])} of members and {percent(rare[name][1])} of others."
        for name in sorted(rare, key=lambda n: (rare[n][1] - rare[n][0], n))[:MAX_NAMED]
    ]
    for names in sorted(together):
        if not any(
            name in names for name in rare if rare[name][0] > 10 * rare[name][1]
        ):
            sentences.append(f"Members' values of {names} come back together.")
    if named := sorted(counted, key=lambda name: (-counted[name], name))[:MAX_NAMED]:
        sentences.append(
            "Members' combinations of values come back too often, most of all those "
            f"with {', '.join(named)}."
        )
    return list(map(printable, sentences))


def _separation(deviations: Array, is_member: Array) -> float:
    """Return how many deviations members lie above others, or 0 within chance."""
    if not deviations.std() or is_member.all() or not is_member.any():
        return 0.0
    inside, outside = deviations[is_member], deviations[~is_member]
    error = np.hypot(stats.sem(inside), stats.sem(outside))
    gap = inside.mean() - outside.mean()
    return float(gap / deviations.std()) if gap > MIN_ERRORS * error else 0.0
