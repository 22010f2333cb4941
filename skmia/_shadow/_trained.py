"""Outputs for one trained model, with shadow models as its references."""

from dataclasses import replace

import numpy as np

from .._estimators.describing import describe
from .._estimators.matching import as_trained, find_match, params_for
from .._estimators.probabilities import check_trained
from .._families.base import Training
from .._inventory import spare
from .._outputs import (
    ModelOutputs,
    reference_distance,
    with_caveats,
    with_provenance,
    with_target_signals,
)
from .._utils.labels import has_classes, to_columns
from .._utils.tables import digest_hashes
from .._utils.typing import Answers, Array, Estimator
from ._holdings import HOLDINGS, describe_holdings
from ._query import EXTRA, INSPECTED, LOG_ODDS, PROBA, SIGNAL, with_prefix
from ._redraw import redraw, split_budget
from ._run import Run, Trainer
from ._settings import Settings
from ._split import Split
from ._trained_state import trained_state_caveats


def run_around(
    model: Estimator, split: Split, settings: Settings, recipe: Estimator = None
) -> Run:
    """Train references for `model`, and attach it to their outputs as the target.

    They train on paired halves whatever the split. Matching an 80/20 split would
    leave many records without an out model.
    """
    check_trained(model, "Train it first, or call audit to audit the recipe.")
    pool, notes, caveats = split.pool, [], split.caveats
    members = np.flatnonzero(split.is_member)
    if has_classes(model):
        to_columns(np.unique(pool.y[members]), model.classes_)
    own = pool.take(members)
    model = as_trained(model, training := Training(own.X, own.y, own.params))
    if recipe is None:
        match = find_match(model, training)
        recipe, notes = match.recipe, list(match.notes)
        caveats += match.caveats
        if (params := params_for(recipe, model, pool.params)) is not pool.params:
            pool = replace(pool, params=params)
    budget = split_budget(settings.n_models, settings.rounds)
    trainer = Trainer.of(recipe, pool, replace(settings, n_models=budget.n_blind))
    caveats += trained_state_caveats(trainer.job.recipe, model)
    # Asked first, so that a model that cannot answer fails before any training.
    answers = trainer.job.ask(spare(model), members, is_first=True)
    run = trainer.run()
    outputs = with_provenance(
        _attach(with_caveats(run.outputs, caveats), answers, split.is_member),
        estimator=describe(model),
        references=describe(recipe),
        data_fingerprint=split.fingerprint,
        **describe_holdings(answers[HOLDINGS]),
        model_fingerprint=digest_hashes(_main(answers).astype(np.float32)),
    )
    outputs = with_provenance(
        outputs,
        notes=outputs.provenance.get("notes", []) + notes,
        reference_distance=round(reference_distance(outputs), 3),
    )
    outputs = redraw(outputs, trainer, run.seed, budget)
    return replace(
        run, outputs=outputs, inspected_target=with_prefix(answers, INSPECTED)
    )


def _main(answers: Answers) -> Array:
    return answers[PROBA if PROBA in answers else SIGNAL]


def _attach(outputs: ModelOutputs, answers: Answers, is_member: Array) -> ModelOutputs:
    outputs = outputs.with_target(
        _main(answers), is_member, extras=with_prefix(answers, EXTRA)
    )
    if LOG_ODDS in answers:
        return with_target_signals(outputs, answers[LOG_ODDS])
    return outputs
