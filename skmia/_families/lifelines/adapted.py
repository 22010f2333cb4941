"""A lifelines fitter as an estimator, and the recipe that a fitted one tells."""

import inspect
import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ..._utils.labels import events_and_times
from ..._utils.tables import as_frame, n_rows
from ..._utils.typing import Array, Table
from ..base import is_a

TIME, EVENT, WEIGHT = "skmia_time", "skmia_event", "skmia_weight"
# The arguments of `fit` that name columns. A fitter keeps them under their names.
OF_COLUMNS = ("strata", "weights_col", "cluster_col", "entry_col")
# A parametric curve's default timeline has at least so many points, or one a row.
DEFAULT_POINTS = 500
# So many round times can all be some row's by chance.
FEW_POINTS = 12


class Lifelines(BaseEstimator):
    """`settings` go to the fitter's constructor, and `options` to its `fit`."""

    def __init__(
        self, kind: type, settings: dict[str, Any], options: dict[str, Any]
    ) -> None:
        self.kind = kind
        self.settings = settings
        self.options = options

    @classmethod
    def of(cls, fitter: Any) -> Self:
        adapter = cls(type(fitter), _settings(fitter), {})
        if hasattr(fitter, "durations"):
            adapter.options, adapter.fitter_ = _options(fitter), fitter
        return adapter

    def fit(self, X: Table, y: Array, sample_weight: Array | None = None) -> Self:
        fitter, options = self.kind(**self.settings), dict(self.options)
        events, times = events_and_times(y)
        rows: tuple[Any, Any]
        if _is_one_curve(fitter):
            rows, options["weights"] = (times, events), sample_weight
            if "entry_col" in options:
                options["entry"] = as_table(X)[options.pop("entry_col")].to_numpy()
        else:
            table = as_table(X)
            table = table[options.pop("columns", table.columns)]
            table = table.assign(**{TIME: times, EVENT: events})
            if sample_weight is not None:
                table[WEIGHT], options["weights_col"] = sample_weight, WEIGHT
            rows, options["event_col"] = (table, TIME), EVENT
        # Its advice on convergence is about a half of the rows, not the user's model.
        with warnings.catch_warnings(action="ignore"):
            self.fitter_ = fitter.fit(*rows, **options)
        return self

    def predict(self, X: Table) -> Array:
        """Return a score that is higher for a higher risk."""
        if self.is_cox:
            with warnings.catch_warnings(action="ignore"):  # of unseen categories
                return np.asarray(self.fitter_.predict_log_partial_hazard(as_table(X)))
        alive = self.alive(X, np.median(self.grid, keepdims=True))[:, 0]
        return np.log(-np.log(alive.clip(1e-300, 1 - 1e-15)))

    def alive(self, X: Table, times: Array) -> Array:
        fitter = self.fitter_
        if _is_one_curve(fitter):
            curve = np.ravel(fitter.predict(times))
            curve = np.exp(-curve) if is_a(fitter, "NelsonAalenFitter") else curve
            return np.tile(curve, (n_rows(X), 1))
        with warnings.catch_warnings(action="ignore"):
            curves = fitter.predict_survival_function(as_table(X), times=times)
        # Strata come back in their own order, and Aalen's model at its own times.
        curves = curves[range(n_rows(X))].reindex(times, method="ffill")
        return curves.fillna(1).to_numpy(float).T

    @property
    def is_cox(self) -> bool:
        return getattr(self.fitter_, "baseline_estimation_method", None) == "breslow"

    @property
    def grid(self) -> Array:
        """The times at which it answers by default, and those at which it bends."""
        fitter = self.fitter_
        if is_a(fitter, "AalenAdditiveFitter"):
            return fitter.cumulative_hazards_.index.to_numpy(float)
        bends = fitter.baseline_cumulative_hazard_.index if self.is_cox else []
        return np.union1d(np.asarray(fitter.timeline, float), bends)


def as_table(X: Table) -> pd.DataFrame:
    table = as_frame(X).reset_index(drop=True)
    return table if hasattr(X, "columns") else table.rename(columns="x{}".format)


def columns_in(options: dict[str, Any], *names: str) -> list[Any]:
    return [c for name in names for c in np.ravel(options.get(name, [])).tolist()]


def _is_one_curve(fitter: Any) -> bool:
    return is_a(fitter, "UnivariateFitter")


def _settings(fitter: Any) -> dict[str, Any]:
    names = list(inspect.signature(type(fitter)).parameters)
    if getattr(fitter, "n_baseline_knots", None):  # its knots then come from the rows
        names = [name for name in names if name != "knots"]
    return {name: vars(fitter)[name] for name in names if name in vars(fitter)}


def _options(fitter: Any) -> dict[str, Any]:
    """Read how `fit` was called."""
    takes = inspect.signature(fitter.fit).parameters
    kept = {name: getattr(fitter, name, None) for name in (*OF_COLUMNS, "formula")}
    options = {
        k: value for k, value in kept.items() if k in takes and value is not None
    }
    if "timeline" in takes and not _has_default_timeline(fitter):
        options["timeline"] = np.asarray(fitter.timeline)
    if _is_one_curve(fitter):
        return options
    parts = {name: _terms(part) for name, part in fitter.regressors.mappings.items()}
    first, *others = parts.values()
    has_ancillary = "ancillary" in takes and bool(others) and others[0] not in ("1", [])
    if "regressors" in takes:
        return options | {"regressors": parts}
    if has_ancillary:
        options["ancillary"] = others[0] == first or others[0]
    if isinstance(first, str):
        options["formula"] = first
    elif not isinstance(options.get("ancillary"), str):
        options["columns"] = [
            *dict.fromkeys([*first, *columns_in(options, *OF_COLUMNS)])
        ]
    return options


def _has_default_timeline(fitter: Any) -> bool:
    """That is made of the training times, or of even steps between their ends."""
    times, timeline = (
        np.asarray(t, float) for t in (fitter.durations, fitter.timeline)
    )
    if np.array_equal(np.union1d(times, 0), np.union1d(timeline, 0)):
        return True
    if len(timeline) > 2 and not np.allclose(np.diff(timeline, 2), 0, 0, 1e-6):
        # A user's own choice among them must not be the same in every reference.
        entry = getattr(fitter, "entry", None)
        is_own = np.isin(timeline, times if entry is None else np.r_[times, entry])
        return is_own.sum() > max(FEW_POINTS, len(timeline) / 2)
    has_ends = np.allclose(timeline[[0, -1]], [times.min(), times.max()])
    return has_ends and len(timeline) >= min(len(times), DEFAULT_POINTS)


def _terms(part: Any) -> str | list[str]:
    if isinstance(part, list):
        return [name for name in part if name != "Intercept"]
    return str(part.formula)
