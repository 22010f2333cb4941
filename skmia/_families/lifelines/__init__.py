"""lifelines' fitters, which take one table with the time and the event in it."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..._utils.tables import as_frame
from ..._utils.typing import Array, Estimator, Table
from ..base import Family, Match, Training, confirmed, is_a
from ..censored import GRADIENT, RISK_SETS, gradient, risk_sets
from ..equations import Candidates, Equations
from .adapted import EVENT, Lifelines, as_table, columns_in

BASELINE, WEIGHTS = "fitter._model.baseline_*", "fitter._model.params_"


class Fitters(Family):
    library, classes = "lifelines", ("BaseFitter",)
    keeps = "the time of each training row"

    def as_estimator(self, model: Any) -> Estimator:
        censoring = str(getattr(model, "_censoring_type", None) or "right").lower()
        if is_a(model, "CoxTimeVaryingFitter") or "right" not in censoring:
            raise ValueError(
                f"This {type(model).__name__} takes more than a time and an event for "
                "each row. Pass a function that gives its risk scores as the model, "
                "and its training function as shadow_estimator."
            )
        return Lifelines.of(model)


class Adapted(Family):
    library, classes, n_queries = "skmia", ("Lifelines",), 0
    is_adapter = True
    revealed, of_scores = (RISK_SETS, GRADIENT), (GRADIENT,)

    def name(self, model: Estimator) -> str:
        return f"lifelines {model.kind.__name__}"

    def takes_frames(self, model: Estimator) -> bool:
        return True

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

    def as_trained(self, model: Estimator, training: Training) -> Estimator:
        """A single curve keeps its entry times, but not their column's name."""
        entry = getattr(getattr(model, "fitter_", None), "entry", None)
        if entry is None or "entry_col" in model.options:
            return model
        for name, column in as_table(training.X).select_dtypes("number").items():
            if is_a(model.fitter_, "UnivariateFitter") and np.array_equal(
                np.sort(column), np.sort(entry)
            ):
                model = copy.copy(model)
                model.options = model.options | {"entry_col": name}
        return model

    def recover(self, model: Estimator, training: Training | None) -> Match:
        return confirmed(model, training, f"This {model.kind.__name__}")

    def open(self, model: Any) -> dict[str, Any] | None:
        return {"fitter": model.fitter_} if hasattr(model, "fitter_") else None

    def n_revealed(self, model: Estimator) -> int:
        held = (getattr(model.fitter_, n, ()) for n in ("params_", "hazards_"))
        return max(map(np.size, held))

    def curves(self, model: Estimator, X: Table) -> tuple[Array, Array]:
        return model.grid, model.alive(X, model.grid)

    def equations(self, model: Estimator, rows: Candidates) -> Iterator[Equations]:
        if is_a(model.fitter_, "KaplanMeierFitter", "NelsonAalenFitter"):
            counts = model.fitter_.event_table
            steps = (counts["observed"] / counts["at_risk"]).fillna(0).cumsum()
            baseline = _baseline(steps, np.ones(len(rows.y)))
            yield from risk_sets(*baseline, rows.y, weights=rows.weights)
        elif model.is_cox:
            yield from _of_cox(model, rows)


def _baseline(hazard: Any, risks: Array) -> tuple[Array, Array, Array]:
    return hazard.index.to_numpy(float), hazard.to_numpy(), risks


def _of_cox(model: Lifelines, rows: Candidates) -> Iterator[Equations]:
    fitter, table, weights = model.fitter_, as_table(rows.X), rows.weights
    if "weights_col" in model.options:
        weights = table[model.options["weights_col"]].to_numpy(float)
    strata, risks = columns_in(model.options, "strata"), np.exp(model.predict(table))
    for stratum, hazard in fitter.baseline_cumulative_hazard_.items():
        values = stratum if isinstance(stratum, tuple) else [stratum] * len(strata)
        own = weights * (table[strata] == list(values)).all(axis=1).to_numpy()
        yield from risk_sets(*_baseline(hazard, risks), rows.y, BASELINE, weights=own)
    if strata or (weights != 1).any():
        return
    # Its penalty is on the weights of standardized columns, for each row.
    ridge = rows.counts.sum() * fitter.penalizer * (1 - fitter.l1_ratio)
    pull = ridge * fitter.params_.to_numpy() * fitter._norm_std.to_numpy() ** 2
    design = replace(rows, X=fitter.regressors.transform_df(table)["beta_"])
    yield gradient(*_baseline(hazard, risks), design, pull, WEIGHTS)
