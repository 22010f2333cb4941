"""lifelines' fitters, which take one table with the time and the event in it."""

import inspect
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from .._utils.labels import events_and_times
from .._utils.tables import as_frame, n_rows
from .._utils.typing import Array, Estimator, Table
from .base import Family, Match, Training, confirmed, is_a
from .censored import GRADIENT, RISK_SETS, gradient, risk_sets
from .equations import Candidates, Equations

TIME, EVENT, WEIGHT = "skmia_time", "skmia_event", "skmia_weight"
# The arguments of `fit` that a fitter keeps under their names, and that name columns.
OF_COLUMNS = ("strata", "weights_col", "cluster_col", "entry_col")


class Lifelines(BaseEstimator):
    """`settings` go to the fitter's constructor, and `options` to its `fit`."""

    def __init__(
        self, kind: type, settings: dict[str, Any], options: dict[str, Any]
    ) -> None:
        self.kind = kind
        self.settings = settings
        self.options = options

    def fit(self, X: Table, y: Array, sample_weight: Array | None = None) -> Self:
        fitter, (events, times) = self.kind(**self.settings), events_and_times(y)
        options = dict(self.options)
        # Its advice on convergence is about a half of the rows, not the user's model.
        with warnings.catch_warnings(action="ignore"):
            if _is_one_curve(fitter):
                self.fitter_ = fitter.fit(
                    times, events, weights=sample_weight, **options
                )
                return self
            table = _as_table(X)
            table = table[options.pop("columns", table.columns)]
            table = table.assign(**{TIME: times, EVENT: events})
            if sample_weight is not None:
                table[WEIGHT], options["weights_col"] = sample_weight, WEIGHT
            self.fitter_ = fitter.fit(table, TIME, EVENT, **options)
        return self

    def predict(self, X: Table) -> Array:
        """Return a score that is higher for a higher risk."""
        fitter = self.fitter_
        if _is_one_curve(fitter):
            return np.zeros(n_rows(X))
        with warnings.catch_warnings(action="ignore"):  # of unseen categories
            if _is_cox(fitter):
                return np.asarray(
                    fitter.predict_log_partial_hazard(_as_table(X)), float
                )
            middle = np.median(_grid(fitter))
            return np.log(
                -np.log(_alive(fitter, X, np.r_[middle]).clip(1e-300, 1 - 1e-15))
            )[:, 0]


def _as_table(X: Table) -> pd.DataFrame:
    table = as_frame(X).reset_index(drop=True)
    return table if hasattr(X, "columns") else table.rename(columns="x{}".format)


def _is_one_curve(fitter: Any) -> bool:
    return is_a(fitter, "UnivariateFitter")


def _is_cox(fitter: Any) -> bool:
    return getattr(fitter, "baseline_estimation_method", None) == "breslow"


def _grid(fitter: Any) -> Array:
    """Return the times at which it answers by default, and those at which it bends."""
    times = [getattr(fitter, "timeline", None)]
    if _is_cox(fitter):
        times.append(fitter.baseline_cumulative_hazard_.index)
    elif is_a(fitter, "AalenAdditiveFitter"):
        times.append(fitter.cumulative_hazards_.index)
    return np.unique(
        np.concatenate([np.asarray(t, float) for t in times if t is not None])
    )


def _alive(fitter: Any, X: Table, times: Array) -> Array:
    if is_a(fitter, "NelsonAalenFitter"):
        return np.exp(
            -np.tile(fitter.cumulative_hazard_at_times(times), (n_rows(X), 1))
        )
    if _is_one_curve(fitter):
        return np.tile(fitter.predict(times), (n_rows(X), 1))
    table = _as_table(X)
    curves = fitter.predict_survival_function(table, times=times)[table.index]
    # Aalen's model answers at its own times, whichever are asked for.
    return curves.reindex(times, method="ffill").fillna(1).to_numpy(float).T


def _settings(fitter: Any) -> dict[str, Any]:
    names = list(inspect.signature(type(fitter)).parameters)
    if getattr(fitter, "n_baseline_knots", None):  # its knots then come from the rows
        names = [name for name in names if name != "knots"]
    return {name: vars(fitter)[name] for name in names if name in vars(fitter)}


def _options(fitter: Any) -> dict[str, Any]:
    """Read how `fit` was called."""
    takes = inspect.signature(fitter.fit).parameters
    options = {
        n: getattr(fitter, n, None) for n in (*OF_COLUMNS, "formula") if n in takes
    }
    options = {name: value for name, value in options.items() if value is not None}
    timeline = getattr(fitter, "timeline", None)
    if "timeline" in takes and not _is_own_timeline(timeline, fitter):
        options["timeline"] = np.asarray(timeline)
    if _is_one_curve(fitter):
        return options
    parts = {name: _terms(part) for name, part in fitter.regressors.mappings.items()}
    first, *others = parts.values()
    if all(isinstance(part, list) for part in parts.values()):
        special = [c for name in OF_COLUMNS for c in np.ravel(options.get(name, []))]
        options["columns"] = list(dict.fromkeys([*first, *special]))
    if "regressors" in takes:
        options["regressors"] = parts
    elif "ancillary" in takes:
        options["formula"] = None if isinstance(first, list) else first
        if others and others[0] not in ("1", []):
            options["ancillary"] = True if others[0] == first else others[0]
        elif isinstance(first, list):
            options["columns"] = list(
                dict.fromkeys(
                    [
                        *first,
                        *(c for n in OF_COLUMNS for c in np.ravel(options.get(n, []))),
                    ]
                )
            )
    return options


def _is_own_timeline(timeline: Any, fitter: Any) -> bool:
    """By default it is the training times, or so many points between their ends."""
    times = np.asarray(fitter.durations, float)
    if timeline is None or np.isin(times, timeline).all():
        return True
    ends = [times.min(), times.max()]
    return len(timeline) >= min(len(times), 500) and np.allclose(
        np.take(timeline, [0, -1]), ends
    )


def _terms(part: Any) -> str | list[str]:
    if isinstance(part, list):
        return [name for name in part if name != "Intercept"]
    return str(part.formula)


class Fitters(Family):
    library, classes = "lifelines", ("BaseFitter",)
    keeps = "the time of each training row"

    def as_estimator(self, model: Any) -> Estimator:
        is_fitted = hasattr(model, "durations")
        censoring = str(getattr(model, "_censoring_type", None) or "right").lower()
        if is_a(model, "CoxTimeVaryingFitter") or "right" not in censoring:
            raise ValueError(
                f"This {type(model).__name__} takes more than a time and an event for "
                "each row. Pass a function that gives its risk scores as the model, "
                "and its training function as shadow_estimator."
            )
        adapter = Lifelines(type(model), _settings(model), {})
        if is_fitted:
            adapter.options, adapter.fitter_ = _options(model), model
        return adapter


class Adapted(Family):
    library, classes, n_queries = "skmia", ("Lifelines",), 0
    can_be_stripped = False
    revealed, of_scores = (RISK_SETS, GRADIENT), (GRADIENT,)

    def name(self, model: Estimator) -> str:
        return f"lifelines {model.kind.__name__}"

    def labelled(self, model: Estimator, X: Table, y: Any) -> tuple[Table, Any]:
        fitter = getattr(model, "fitter_", None)
        time, event = (getattr(fitter, f"{n}_col", None) for n in ("duration", "event"))
        if time is None or time not in getattr(X, "columns", ()):
            return X, y
        X = as_frame(X)
        if y is None:
            if event is not None and event not in X:
                raise ValueError(f"The rows lack the fitter's event column, {event!r}.")
            y = X[[time]].assign(**{EVENT: True}) if event is None else X[[event, time]]
        return X.drop(columns=[time, event], errors="ignore"), y

    def is_loaded(self, model: Estimator) -> bool:
        return hasattr(model, "fitter_")

    def recover(self, model: Estimator, training: Training | None) -> Match:
        return confirmed(model, training, f"This {model.kind.__name__}")

    def open(self, model: Any) -> dict[str, Any] | None:
        return {"fitter": model.fitter_} if hasattr(model, "fitter_") else None

    def n_revealed(self, model: Estimator) -> int:
        held = (getattr(model.fitter_, n, ()) for n in ("params_", "hazards_"))
        return max(map(np.size, held))

    def curves(self, model: Estimator, X: Table) -> tuple[Array, Array]:
        with warnings.catch_warnings(action="ignore"):
            return (grid := _grid(model.fitter_)), _alive(model.fitter_, X, grid)

    def equations(self, model: Estimator, rows: Candidates) -> Iterator[Equations]:
        fitter, y, weights = model.fitter_, rows.y, rows.weights
        if is_a(fitter, "KaplanMeierFitter", "NelsonAalenFitter"):
            steps = (fitter.event_table.eval("observed / at_risk")).fillna(0).cumsum()
            baseline = steps.index.to_numpy(float), steps.to_numpy(), np.ones(len(y))
            yield from risk_sets(*baseline, y, weights=weights)
        if not _is_cox(fitter):
            return
        table, risks = _as_table(rows.X), np.exp(model.predict(rows.X))
        if "weights_col" in model.options:
            weights = table[model.options["weights_col"]].to_numpy(float)
        strata = [*np.ravel(model.options.get("strata", []))]
        for stratum, steps in fitter.baseline_cumulative_hazard_.items():
            is_in = (
                (
                    table[strata]
                    == (stratum if len(strata) > 1 else [stratum] * len(strata))
                )
                .all(axis=1)
                .to_numpy()
            )
            baseline = steps.index.to_numpy(float), steps.to_numpy(), risks
            yield from risk_sets(
                *baseline, y, "fitter._model.baseline_*", weights=weights * is_in
            )
        if strata or (weights != 1).any():
            return
        # Its penalty is on the weights of standardized columns, for each row.
        ridge = rows.counts.sum() * fitter.penalizer * (1 - fitter.l1_ratio)
        pull = ridge * fitter.params_.to_numpy() * fitter._norm_std.to_numpy() ** 2
        with warnings.catch_warnings(action="ignore"):
            design = fitter.regressors.transform_df(table)["beta_"]
        yield gradient(
            *baseline, replace(rows, X=design), pull, "fitter._model.params_"
        )
