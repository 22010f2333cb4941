"""Train the recipe on all the members, to see what halves of them cannot show."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from .._estimators.recipes import leave_no_trace, parts, seeded_clone
from .._families import family_of
from .._outputs import (
    GIVE_THE_RECIPE,
    ModelOutputs,
    distance_on_members,
    usual_distance,
    with_caveats,
    with_provenance,
    with_target_signals,
)
from .._solver import is_linear, linear_parts
from .._utils.caveats import Caveats, too_low
from .._utils.random import stream
from .._utils.typing import Answers, Array, Estimator
from ..exceptions import ShadowFitError
from ._query import EXTRA, LOG_ODDS, PROBA, SIGNAL, with_prefix
from ._run import Run

# The model of all rows may be this much less or more sure than those of halves. From
# these distances to them it gets a note, and a caveat.
SLOPES, NOTICEABLE, UNLIKE = (0.4, 2.5), 1.4, 2.0
# A refit may lie as far from a model as other seeds do, times the first number. The
# second is a share of the references' distance, as for rows held out to stop early.
SEEDS_SLACK, ROWS_SLACK = 1.2, 0.55
# A linear model's caveat goes by its number of weights, as a multiple of theirs.
WIDER = 1.25
_WHOLE = 6  # a stream that `Design` does not use


def attach(outputs: ModelOutputs, answers: Answers, is_member: Array) -> ModelOutputs:
    outputs = outputs.with_target(
        main_answer(answers), is_member, extras=with_prefix(answers, EXTRA)
    )
    if LOG_ODDS in answers:
        return with_target_signals(outputs, answers[LOG_ODDS])
    return outputs


def main_answer(answers: Answers) -> Array:
    return answers[PROBA if PROBA in answers else SIGNAL]


@dataclass(frozen=True)
class Refits:
    """Models of a recipe on the same rows, each trained when it is first needed."""

    recipe: Estimator
    is_member: Array
    answers: Callable[[int], Answers]
    # Whether a linear model is wider than on halves, as when rare values are merged.
    gains_weights: Callable[[], bool]

    @classmethod
    def of(cls, run: Run, recipe: Estimator, is_member: Array) -> "Refits":
        job, rows = run.job, np.flatnonzero(is_member)
        assert job is not None

        def train(number: int) -> Answers:
            rng = stream(job.design.seed, _WHOLE, number)
            leave_no_trace(model := seeded_clone(recipe, rng))
            return replace(job.query, probes=()).ask(job.fit(model, rows))

        def answers(number: int) -> Answers:
            # The cache knows the references' recipe and rows, and no others.
            if run.cache is None or recipe is not job.recipe:
                return train(number)
            return run.cache.remember(f"whole-{number}", lambda: train(number))

        def n_weights(own: Array) -> int:
            leave_no_trace(model := seeded_clone(recipe, stream(job.design.seed)))
            nodes = linear_parts(job.fit(model, own), None)
            return sum(np.size(node.value.coef_) for node in nodes)

        def gains_weights() -> bool:
            return n_weights(rows) > WIDER * n_weights(job.design.training_rows(0))

        return cls(recipe, is_member, cache(answers), cache(gains_weights))

    def as_target(self, outputs: ModelOutputs, number: int) -> ModelOutputs:
        return attach(outputs, self.answers(number), self.is_member)

    def doubt_model(self, outputs: ModelOutputs) -> Caveats:
        """Tell whether the recipe gives back the target, but for its seeds."""

        def signals(number: int) -> Array:
            return self.as_target(outputs, number).targets.signals[self.is_member]

        slack, first = ROWS_SLACK * usual_distance(outputs), signals(0)
        distance = np.abs(outputs.targets.signals[self.is_member] - first).mean()
        if distance <= slack + 1e-6 or distance <= np.hypot(
            slack, SEEDS_SLACK * np.abs(signals(1) - first).mean()
        ):
            return ()
        return too_low(
            "The references are not like the model: trained again on the training "
            "rows, their recipe gives other answers than it does, so the figure may be "
            f"too low. Check that these are all of its training rows. {GIVE_THE_RECIPE}"
        )

    def judge_halves(self, outputs: ModelOutputs) -> ModelOutputs:
        """Say so if the models that users will train are unlike those audited."""
        # It has no rows too few to learn from, and all of them may not fit.
        if any(family_of(part).is_pretrained(part) for part in parts(self.recipe)):
            return outputs
        try:
            distance = distance_on_members(self.as_target(outputs, 0), *SLOPES)
        except ShadowFitError as error:
            cause = f"{type(error.__cause__).__name__}: {error.__cause__}"
            return _with_note(outputs, f"The recipe fails on all rows ({cause}).")
        text = (
            "On all rows, the recipe trains another kind of model than on the halves "
            "that were audited, as when a leaf size keeps those from splitting. That "
            "model may leak more: train it, and pass it to audit_model (skmia "
            "audit-model), which needs no test rows."
        )
        if distance <= NOTICEABLE:
            return outputs
        # A penalty weighs less on more rows, which alone does a linear model no harm.
        if self.gains_weights() if is_linear(self.recipe) else distance > UNLIKE:
            return with_caveats(outputs, too_low(text))
        return _with_note(outputs, text)


def _with_note(outputs: ModelOutputs, note: str) -> ModelOutputs:
    return with_provenance(outputs, notes=[*outputs.provenance.get("notes", []), note])
