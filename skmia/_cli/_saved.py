"""Give a saved model its rows in the form that it was trained on.

A model does not say how its table was read. It gets what pandas gives by default,
unless it fails on that, or fits its own training rows clearly better in another form.
"""

import math
import warnings
from argparse import Namespace
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from .._reading import as_text, find_column, list_some, plain_name
from .._utils.tables import take_rows
from .._utils.typing import Array, Estimator, Table
from ._console import note
from ._data import Data, as_data
from ._fitted import selects_as_in_training, trained_names
from ._forms import as_pandas_reads, encoded_as_text, readings, typings
from ._roles import Roles
from ._tables import Source, join, read_sources

# Each form is tried on this many rows of each file.
_TRIAL_ROWS = 500
# By how many standard errors a later form must fit better.
_CLEARLY = 3


def saved_rows(
    model: Estimator, paths: list[str], options: Namespace
) -> tuple[Data, Table, Array]:
    """Return the files' rows, and the same as the model takes them, with its labels.

    The first file holds the training rows.
    """
    sources, roles = read_sources(paths, options, trained_names(model) or [])
    roles.features = _columns_of(model, roles, sources[0], options.no_header)
    coded = encoded_as_text(model, sources[0], roles.features)
    doubts: dict[str, ValueError] = {}
    frame, kinds = join(sources, roles, coded, doubts)
    data = as_data(frame, roles, sources)
    y = _labels_for(model, data.y) if hasattr(model, "classes_") else data.y

    plain = as_pandas_reads(sources, data.X, coded)
    doubtful = [name for name in roles.features if name in doubts]
    for name in doubtful:
        # Text is the model's to parse, but a number would be pandas' guess.
        if plain[name].dtype.kind in "iuf":
            raise doubts[name]
    dates = [name for name in roles.features if kinds[name] == "date"]
    try:
        X = _best_form(model, readings(plain, data.X, dates), y, data.source)
    except ValueError as error:
        if doubtful:
            raise doubts[doubtful[0]] from error
        raise
    return data, X, y


def _columns_of(
    model: Estimator, roles: Roles, first: Source, by_position: bool
) -> list[str]:
    """Name the columns that the model takes, in its order."""
    names, offered = trained_names(model), roles.features
    if names is None or by_position:
        expected = getattr(model, "n_features_in_", None) or len(offered)
        if expected != len(offered):
            n_index = first.sheet.n_index_columns
            offered = [name for name in offered if first.positions[name] >= n_index]
        if expected != len(offered):
            raise ValueError(
                f"The model takes {expected} columns, and the files have "
                f"{len(offered)} beside the target. Use --drop to match them."
            )
        return offered
    # LightGBM keeps "net income" as "net_income".
    spelled = {plain_name(name).replace(" ", "_"): name for name in roles.names}
    spelled |= {plain_name(name): name for name in roles.names}
    found = [
        spelled.get(plain_name(name)) or find_column(name, roles.names, "The model")
        for name in names
    ]
    if withheld := sorted({*found} - {*offered}):
        raise ValueError(
            f"The model trained on {withheld[0]!r}, so it cannot be given to --target, "
            "--drop, --unit or --weight. For the last two, add a copy of the column."
        )
    if unused := sorted({*offered} - {*found}, key=first.positions.__getitem__):
        note(f"the model does not use: {list_some(unused)}")
    return found


def _best_form(
    model: Estimator, forms: Iterable[tuple[str, pd.DataFrame]], y: Array, source: Array
) -> Table:
    by_file = [np.flatnonzero(source == number) for number in np.unique(source)]
    rows = np.concatenate([r[:: math.ceil(len(r) / _TRIAL_ROWS)] for r in by_file])
    failures: list[Exception] = []
    best, tried = None, {}
    for label, frame in forms:
        for X in typings(model, frame, source == 0, failures):
            try:
                losses = _losses(model, take_rows(X, rows), y[rows])
            except Exception as error:  # the model's own code, on a wrong form
                failures.append(error)
                continue
            tried[label] = losses[source[rows] == 0]
            if best is None or _fits_better(tried[label], tried[best[0]], _CLEARLY):
                best = label, X
            break
    if best is None:
        raise ValueError(
            f"The model cannot predict on the files' rows ({str(failures[0])[:300]}). "
            "Pass the files that it trained on, --categorical for codes, or call "
            "skmia.audit_model from Python."
        ) from failures[0]
    note(f"the model gets its columns {best[0]}")
    rival = min(tried, key=lambda label: tried[label].mean())
    if _fits_better(tried[rival], tried[best[0]], 0):
        note(
            f"warning: the model fits its training rows a little better {rival}. If it "
            "trained on those, save them as Parquet, and pass these files."
        )
    return best[1]


def _fits_better(losses: Array, others: Array, n_errors: float) -> bool:
    gains = others - losses
    rounding = 1e-6 * (1 + others.mean())
    return bool(gains.mean() > n_errors * gains.std() / len(gains) ** 0.5 + rounding)


def _losses(model: Estimator, X: Table, y: Array) -> Array:
    with warnings.catch_warnings(action="ignore"):
        # Shadow models choose their columns anew, and must choose the same ones.
        if not selects_as_in_training(model, X):
            raise ValueError("it selects columns by type, and types these otherwise")
        if not hasattr(model, "classes_"):
            losses = np.abs(np.ravel(model.predict(X)) - y)
        elif hasattr(model, "predict_proba"):
            is_label = np.asarray(model.classes_) == y[:, None]
            losses = 1 - (np.asarray(model.predict_proba(X)) * is_label).sum(axis=1)
        else:
            losses = (np.ravel(model.predict(X)) != y).astype(float)
    if not np.isfinite(losses).all():
        raise ValueError("it answers NaN or infinity")
    return losses


def _labels_for(model: Estimator, y: Array) -> Array:
    def as_number(label: Any) -> Any:
        text = plain_name(label).removesuffix(".")
        try:
            return float({"true": "1", "false": "0"}.get(text, text))
        except ValueError:
            return text

    classes = np.asarray(model.classes_)
    loosely = {as_number(label): i for i, label in enumerate(classes)}
    exactly = {as_text(label): i for i, label in enumerate(classes)}  # "01" is not "1"
    codes, labels = pd.factorize(y)
    found = [exactly.get(as_text(x), loosely.get(as_number(x))) for x in labels]
    if None in found:
        raise ValueError(
            f"The files hold the label {as_text(labels[found.index(None)])!r}, but the "
            f"model's classes are {classes.tolist()}. Spell them as in training."
        )
    return classes[np.array(found)][codes]
