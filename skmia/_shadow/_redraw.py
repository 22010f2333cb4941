"""References drawn to resemble one trained model, from what a first attack found.

Most of a signal's noise comes from which other records were trained on. So each fold
of records gets pairs of references that split that fold as usual, and take every
other record with the probability that it is a member.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from .._estimators.probabilities import log_odds
from .._outputs import ModelOutputs, replaced, with_provenance
from .._utils.random import resolve_seed, stream
from .._utils.typing import Array
from .._utils.validation import check_count
from ..attacks import StackedAttack
from ._run import Trainer

N_FOLDS = 3
# The fewest that an attack works with, and the total from which redrawing pays.
MIN_PER_FOLD, AUTO_FROM = 6, 32
_REDRAWING = 4  # a stream that `Design` does not use


@dataclass(frozen=True)
class Budget:
    n_blind: int | str
    n_rounds: int = 0
    n_per_fold: int = 0

    @property
    def n_redrawn(self) -> int:
        return self.n_rounds * N_FOLDS * self.n_per_fold


def split_budget(n_models: int | str, rounds: int | str) -> Budget:
    """Give the blind references, and each fold in each round, an equal share."""
    if rounds == "auto":
        rounds = int(n_models != "auto" and int(n_models) >= AUTO_FROM)
    n_rounds = check_count(rounds, 'rounds (or "auto")', 0)
    if not n_rounds:
        return Budget(n_models)
    n_shares = 1 + N_FOLDS * n_rounds
    if n_models == "auto" or int(n_models) < MIN_PER_FOLD * n_shares:
        raise ValueError(
            f"rounds={n_rounds} needs n_models of at least {MIN_PER_FOLD * n_shares}; "
            f"got {n_models!r}. Raise it, or pass rounds=0."
        )
    n_per_fold = int(n_models) // n_shares // 2 * 2
    return Budget(int(n_models) - (n_shares - 1) * n_per_fold, n_rounds, n_per_fold)


def redraw(
    outputs: ModelOutputs, trainer: Trainer, seed: int, budget: Budget
) -> ModelOutputs:
    n_units = trainer.job.pool.n_units
    if not budget.n_rounds or n_units < 2 * N_FOLDS:
        return outputs
    for round_number in range(budget.n_rounds):
        rng = stream(seed, _REDRAWING, round_number)
        chances, fold_of = (
            membership_chances(outputs),
            rng.permutation(n_units) % N_FOLDS,
        )
        folds = [
            _run_fold(
                trainer, fold_of == fold, chances, budget.n_per_fold, resolve_seed(rng)
            )
            for fold in range(N_FOLDS)
        ]
        outputs = replaced(outputs, redrawn=_join(outputs, folds))
    return with_provenance(outputs, rounds=budget.n_rounds, n_redrawn=budget.n_redrawn)


def membership_chances(outputs: ModelOutputs) -> Array:
    """Of the truth, this reads only how many members there are."""
    evidence = StackedAttack().score_records(outputs)[:, 0]
    share, reach = outputs.targets.train_fraction, np.abs(evidence).max() + 30
    shift = brentq(lambda s: expit(evidence + s).mean() - share, -reach, reach)
    # Rounded, so that last digits which differ between runs cannot change the draws.
    return expit(evidence + shift).round(2)


def _run_fold(
    trainer: Trainer, is_in_fold: Array, chances: Array, n_models: int, seed: int
) -> ModelOutputs:
    job, units = trainer.job, trainer.job.pool.units
    chances = np.where(is_in_fold, np.nan, chances)
    rows = np.flatnonzero(is_in_fold if units is None else is_in_fold[units])
    job = replace(
        job,
        design=replace(job.design, seed=seed, chances=chances),
        query=replace(job.query, only=rows),
        inspections=(),
    )
    settings = replace(trainer.settings, n_models=n_models, random_state=seed)
    return Trainer(job, settings, ()).run().outputs


def _join(outputs: ModelOutputs, folds: list[ModelOutputs]) -> ModelOutputs:
    """Line the folds up by record: a column then holds a model of each."""
    order = np.argsort(np.concatenate([fold.records for fold in folds]))

    def joined(arrays: Iterable[Any]) -> Array:
        return np.concatenate(list(arrays))[order]

    signals = joined(_signals(fold, outputs.pseudo_count) for fold in folds)
    names = (name for name in outputs.extras if all(name in f.extras for f in folds))
    return replaced(
        outputs.references,
        signals=np.asfortranarray(signals),
        membership=np.asfortranarray(joined(fold.membership for fold in folds)),
        proba=None if outputs.proba is None else joined(fold.proba for fold in folds),
        extras={name: joined(fold.extras[name] for fold in folds) for name in names},
    )


def _signals(fold: ModelOutputs, pseudo_count: float) -> Array:
    """Put a fold's log-odds on the target's scale, unless they come from margins."""
    if fold.proba is None or fold.labels is None or not pseudo_count:
        return fold.signals
    own = log_odds(fold.proba, fold.labels, fold.pseudo_count)
    shared = log_odds(fold.proba, fold.labels, pseudo_count)
    return np.where(fold.signals == own, shared, fold.signals)
