"""Solve the equations of a trained model, or of a run's first models."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from .._estimators.fit_params import find_weights
from .._estimators.recipes import leave_no_trace, seeded_clone
from .._families import Candidates
from .._inventory import replica
from .._outputs import ModelOutputs, judged_models, replaced
from .._solver import (
    LACKING,
    SOLVED,
    Check,
    System,
    linear_parts,
    system_of_answers,
)
from .._utils.labels import has_classes
from .._utils.memory import allocate
from .._utils.random import stream
from .._utils.typing import Answers, Array, Estimator
from ._job import Job
from ._pool import Pool

# A recipe's solved models hold about so many scores, within these bounds.
ENOUGH_SCORES, MIN_TARGETS, MAX_TARGETS = 12_000, 4, 16
# With fewer equations for each person, solving finds nothing. A file's few numbers
# then stay unread, at little cost.
WORTH_IN_FILE, WORTH_IN_ANSWERS = 0.0025, 0.02
N_EQUATIONS, N_WITHIN_REACH = "equations", "within reach"
# A pair of models that no run reaches, and a stream that `Design` does not use.
_TWINS, _WHO_IS_HELD = (2**31, 2**31 + 1), 5


@dataclass(frozen=True, eq=False)
class Fitted:
    """A model with the rows of the pool that trained it."""

    pool: Pool
    model: Estimator
    rows: Array

    @property
    def is_member(self) -> Array:
        return np.isin(np.arange(len(self.pool)), self.rows)

    @property
    def candidates(self) -> Candidates:
        pool, has_labels = self.pool, has_classes(self.model)
        weights = find_weights(pool.params, len(pool))
        return Candidates.of(pool.X, pool.y, weights, self.rows, has_labels)

    def equations(self) -> System:
        # Asking can fill a model's cache, which the inventory has yet to see.
        return System.of(replica(self.model), self.candidates)

    @cached_property
    def check(self) -> Check:
        """An attacker can do this for a shadow, and only the auditor for a target."""
        return self.equations().check(self.is_member)


def fit_twins(job: Job, n_twins: int = 2) -> list[Fitted]:
    """Train models with the same seeds and no common row. Neither is a target."""
    twins = []
    for rows in map(job.design.training_rows, _TWINS[:n_twins]):
        model = seeded_clone(job.recipe, stream(job.design.seed), reseed=False)
        leave_no_trace(model)
        twins.append(Fitted(job.pool, job.fit(model, rows), rows))
    return twins


@dataclass(frozen=True, eq=False)
class Solving:
    """How the attacker gets a model's equations, and how they held on a shadow."""

    job: Job
    read: Callable[[Fitted], System]
    check: Check
    is_worthwhile: bool
    # The evidence on each model so far, which an audit's later looks need again.
    _solved: dict[int, Answers] = field(default_factory=dict)

    @classmethod
    def of_files(cls, job: Job, shadow: Fitted) -> Self:
        is_worthwhile = shadow.check.may_tell(WORTH_IN_FILE * job.pool.n_units)
        return cls(job, Fitted.equations, shadow.check, is_worthwhile)

    @classmethod
    def of_answers(cls, job: Job, *, sees_scores: bool) -> Self:
        # The steps before the model are nearest to the target's if fitted on everyone.
        model = job.design.untrained(job.recipe, _TWINS[0])
        own = linear_parts(job.fit(model, np.arange(len(job.pool))), job.pool.X)

        def read(fitted: Fitted) -> System:
            return system_of_answers(fitted.model, fitted.candidates, own)

        (shadow,) = fit_twins(job, 1)
        check = read(shadow).check(shadow.is_member)
        may_tell = check.may_tell(WORTH_IN_ANSWERS * job.pool.n_units)
        return cls(job, read, check, may_tell and sees_scores)

    def solve(self, outputs: ModelOutputs, target: Fitted | None) -> Answers:
        """Return the evidence, with a column for each solved model, and two counts."""
        pool, check = self.job.pool, self.check
        found = {
            N_EQUATIONS: np.array(check.n_useful),
            N_WITHIN_REACH: np.array(check.n_within_reach),
        }
        if not self.is_worthwhile:
            return found
        n_targets = 1 if target else _how_many(pool.n_units, outputs.shape[1])
        # The lesser attackers' figures need not be as sharp.
        n_lacking = ENOUGH_SCORES / 3 / pool.n_units
        for number in range(len(self._solved), n_targets):
            fitted = target or self._refit(number)
            self._solved[number] = self._solve(fitted, number < n_lacking)
        solved = [self._solved[number] for number in range(n_targets)]
        return found | {
            name: np.column_stack([one[name] for one in solved if name in one])
            for name in solved[0]
        }

    def _solve(self, fitted: Fitted, with_lacking: bool) -> Answers:
        pool = self.job.pool
        people = np.arange(len(pool)) if pool.units is None else pool.units
        place = stream(self.job.design.seed, _WHO_IS_HELD).permutation(pool.n_units)
        lacking = LACKING if with_lacking else {}
        holdings = {name: place >= s * len(place) for s, name in lacking.items()}
        found = self.read(fitted).evidence(self.check, people, holdings.values())
        solved = {}
        for (name, is_held), evidence in zip(
            {SOLVED: place >= 0, **holdings}.items(), found, strict=True
        ):
            marked = np.zeros(len(place))
            # Shorten the tails, which no calibration reaches. 0 stands for unsolved.
            marked[is_held] = np.where(evidence, 20 * np.arcsinh(evidence / 20), 1e-12)
            solved[name] = marked[people]
        return solved

    def _refit(self, number: int) -> Fitted:
        """A run keeps only answers, and its seeds give the same model again."""
        job, rows = self.job, self.job.design.training_rows(number)
        model = job.fit(job.design.untrained(job.recipe, number), rows)
        return Fitted(job.pool, model, rows)


def with_evidence(outputs: ModelOutputs, found: Answers) -> ModelOutputs:
    """Add it to the extras of the models that were solved."""
    targets = judged_models(outputs)
    extras = dict(targets.extras)
    for name in (name for name in (SOLVED, *LACKING.values()) if name in found):
        extras[name] = allocate(targets.shape, "F")
        extras[name][:] = 0
        extras[name][:, : found[name].shape[1]] = found[name]
    if targets is outputs.target:
        return replaced(outputs, target=replaced(targets, extras=extras))
    return replaced(outputs, extras=extras)


def _how_many(n_people: int, n_models: int) -> int:
    n_pairs = max(math.ceil(ENOUGH_SCORES / n_people / 2), MIN_TARGETS // 2)
    return min(n_models, max(min(2 * n_pairs, MAX_TARGETS), n_models // 32 * 2))
