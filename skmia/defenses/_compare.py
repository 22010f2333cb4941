"""Defences side by side, each against shadow models that use it too."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._shadow._design import Design
from .._shadow._frozen import check_recipe
from .._shadow._job import Job
from .._shadow._pool import check_copies
from .._shadow._training import Trainer
from .._utils.labels import as_labels
from .._utils.random import resolve_seed
from .._utils.tables import n_rows
from .._utils.typing import Estimator, Seed, Table
from .._utils.validation import check_count, check_fraction, check_same_length
from .._utils.warnings import collect_caveats, warn
from ..attacks import AttackResult, StackedAttack
from ..metrics._roc import operating_point
from ..risk._diagnostics import diagnose
from ._views import AllViews, Views


def compare_defenses(
    estimators: Mapping[str, Estimator],
    X: Table,
    y: ArrayLike,
    *,
    n_models: int = 16,
    fpr: float = 0.01,
    n_queries: int | None = 50,
    n_jobs: int | None = None,
    verbose: int = 0,
    random_state: Seed = None,
) -> pd.DataFrame:
    """Measure the use and the leak of each recipe, on the same halves of a pool.

    `StackedAttack` runs on the released probabilities, on labels alone and, where
    they exist, on refusals and on disagreement. The strongest counts. Plot the
    result with `skmia.plotting.TradeOffDisplay`.

    Parameters
    ----------
    estimators : dict of str to classifier
        The recipes by name. Include the undefended one.
    X : table
        The pool of records.
    y : array-like of shape (n_records,)
        Their labels.
    n_models : int, default=16
        How many models to train of each: an even number, at least 6.
    fpr : float, default=0.01
        The false-positive rate at which attacks are judged.
    n_queries : int or None, default=50
        The label-only attack's budget per record. None leaves it out, as X that is
        not a table requires.
    n_jobs : int, optional
        How many models train at once.
    verbose : int, default=0
        Above 0, progress bars go to standard error.
    random_state : int, RandomState or Generator, optional
        The seed of the halves and of the models.

    Returns
    -------
    DataFrame
        A row per recipe. On non-members: `accuracy`, where a refusal or a set
        counts as a guess among its classes; `coverage`, the share answered;
        `accuracy_answered`; `set_coverage`, the share of conformal sets that hold
        the label; and `ece`. Then `entropy_gap`, the strongest `attack`, its `tpr`
        with the 95% interval `tpr_low` to `tpr_high`, and its `realized_fpr`.

        Every row given to `fit` is a member; `tpr_trained` leaves out those that
        the defence held out, and is NaN if it chose them among resampled rows.
        `rank` is 1 for the lowest TPR, and missing unless the figure is `reliable`,
        which one that comes from `tied` scores is not.
    """
    estimators, y = dict(estimators), as_labels(y)
    if not estimators:
        raise ValueError('Pass at least one recipe, as in {"plain": estimator}.')
    if check_count(n_models, "n_models", 6) % 2:
        raise ValueError(
            f"Models come in pairs, so n_models must be even; got {n_models}."
        )
    check_fraction(fpr, "fpr", closed=False)
    check_same_length(X=n_rows(X), y=len(y))
    estimators = {name: check_recipe(recipe) for name, recipe in estimators.items()}
    with collect_caveats() as doubts:
        check_copies(X, y)
    for doubt in doubts:
        warn(doubt)
    design, rows = Design(len(y), 0.5, resolve_seed(random_state)), {}
    for name, estimator in estimators.items():
        query = AllViews.of(estimator, X, y, n_queries)
        trainer = Trainer(Job(estimator, X, y, design, query), n_jobs, verbose)
        views = Views.split(estimator, query, design, trainer.answers(n_models))
        rows[name] = _utility(views) | _leakage(name, views, fpr)
    table = pd.DataFrame(rows.values(), index=pd.Index(rows, name="defense"))
    table["reliable"] &= not doubts
    table["rank"] = (
        table["tpr"].where(table["reliable"]).rank(method="min").astype("Int64")
    )
    table.attrs = {"fpr": fpr}
    return table


def _utility(views: Views) -> dict[str, float]:
    released = views.attacked["probabilities"]
    proba, is_new = np.asarray(released.proba), ~released.membership
    is_top = proba == proba.max(axis=2, keepdims=True)
    credit = is_top[np.arange(len(proba)), :, released.labels] / is_top.sum(axis=2)
    is_answered, diagnostics = is_new & ~views.is_refused, diagnose(released)
    return {
        "accuracy": credit[is_new].mean(),
        "coverage": is_answered.sum() / is_new.sum(),
        "accuracy_answered": credit[is_answered].mean()
        if is_answered.any()
        else np.nan,
        "set_coverage": np.nan if views.in_set is None else views.in_set[is_new].mean(),
        "ece": diagnostics["ece"],
        "entropy_gap": diagnostics["entropy_gap"],
    }


def _leakage(name: str, views: Views, fpr: float) -> dict[str, Any]:
    with collect_caveats():  # only the strongest attack's caveats matter
        results: dict[str, AttackResult] = {
            view: StackedAttack().evaluate(outputs)
            for view, outputs in views.attacked.items()
        }
        attack = max(results, key=lambda view: results[view].tpr(fpr))
    result = results[attack]
    with collect_caveats() as caveats:
        point = operating_point(result.is_member, result.scores, fpr)
        low, high = result.tpr_interval(fpr)
    for caveat in caveats:
        warn(f"{name}: {caveat}")
    is_found = result.scores[views.is_trained] > point.threshold
    return {
        "attack": attack,
        "tpr": point.tpr,
        "tpr_low": low,
        "tpr_high": high,
        "tpr_trained": is_found.mean() if is_found.size else np.nan,
        "realized_fpr": point.fpr,
        "tied": point.beyond_ties is not None,
        "reliable": not caveats,
    }
