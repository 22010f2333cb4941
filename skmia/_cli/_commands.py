"""The three commands. Each returns a report, and the values to show beside it."""

import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
from joblib import parallel_config
from sklearn.base import is_regressor

from .. import _audit
from .._audit import AuditReport, restate
from .._engines import is_pretrained
from .._estimators.recipes import parts
from .._outputs import ModelOutputs, with_records
from .._utils.optional import require
from .._utils.tables import take_rows
from .._utils.typing import Estimator
from ._console import note
from ._data import Data, check_classes, identifiers, load
from ._model_files import load_model
from ._models import make_recipe
from ._saved import saved_rows

Outcome: TypeAlias = tuple[AuditReport, pd.DataFrame | None]


def audit(options: Namespace) -> Outcome:
    recipe = make_recipe(options.model, options.checkpoint, options.device)
    training = _training_options(options, recipe)
    data = load([options.data], options).sample(options.max_rows, options.seed)
    X, groups, shown = data.X, data.groups, data.frame[data.columns("show")]
    y = data.y if is_regressor(recipe) else check_classes(data)
    _warn_of_identifiers(X)
    with _cluster(options.scheduler):
        report = _audit.audit(recipe, X, y, groups=groups, **training)
    return _numbered(report, data), shown


def audit_model(options: Namespace) -> Outcome:
    model = load_model(options.model, options.trust)
    recipe = make_recipe(options.shadow_model) if options.shadow_model else None
    training = _training_options(options, model)
    data, X, y = saved_rows(model, [options.train, options.test], options)
    groups, shown = data.groups, data.frame[data.columns("show")]
    _warn_of_identifiers(data.X)
    train, test = (
        (take_rows(X, rows), y[rows])
        for rows in ((data.source == source).nonzero()[0] for source in (0, 1))
    )
    with _cluster(options.scheduler):
        report = _audit.audit_model(
            model, *train, *test, groups=groups, shadow_estimator=recipe, **training
        )
    return _numbered(report, data), shown


def score(options: Namespace) -> Outcome:
    path = (
        options.outputs / "outputs.npz" if options.outputs.is_dir() else options.outputs
    )
    return AuditReport(ModelOutputs.load(path), fpr=options.fpr), None


def _numbered(report: AuditReport, data: Data) -> AuditReport:
    """Keep the files' row numbers, although rows were dropped or sampled."""
    restate(report, with_records(report.outputs, data.frame.index.to_numpy()))
    return report


def _warn_of_identifiers(X: pd.DataFrame) -> None:
    for name in identifiers(X):
        note(
            f"warning: {name!r} looks like an identifier, which lets a model memorize "
            f"its rows. If the real model does not use it, pass --drop {name!r}."
        )


def _training_options(options: Namespace, recipe: Estimator) -> dict[str, Any]:
    cache_dir = options.cache_dir
    if cache_dir is None:
        cache_dir = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "skmia")
    n_jobs = options.n_jobs
    if n_jobs == 0:
        raise ValueError("--n-jobs cannot be 0. Use 1 or more, or -1 for all cores.")
    if n_jobs is None and not any(
        map(is_pretrained, parts(recipe))
    ):  # TabPFN uses all cores by itself
        n_jobs = -1
    return {
        "fpr": options.fpr,
        "access": options.access,
        "n_models": options.n_models,
        "n_jobs": n_jobs,
        "cache_dir": None if options.no_cache else cache_dir,
        "verbose": 1,
        "random_state": options.seed,
    }


@contextmanager
def _cluster(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    distributed = require("distributed", "dask", "--scheduler")
    with distributed.Client(address), parallel_config(backend="dask"):
        yield
