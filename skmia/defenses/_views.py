"""Everything that an attacker can get from a defended model, from one training."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._estimators.delegation import decided_columns
from .._estimators.pipeline import input_of_last_step, last_step
from .._estimators.recipes import parts
from .._families.ensembles import is_sampler
from .._outputs import ModelOutputs, replaced
from .._shadow import Pool, Run
from .._utils.typing import Answers, Array, Estimator, Table
from ..signals import RobustnessRadius, disagreement
from ._base import is_uniform


def _trained_on(model: Estimator, rows: Array, n_pool: int) -> Array:
    """Mark the rows that `fit` was given and did not hold out."""
    is_trained = np.zeros(n_pool)
    held_out = getattr(last_step(model), "calibration_rows_", np.zeros(0, int))
    # After a sampler, positions no longer say which rows were held out.
    if not len(held_out) or not any(map(is_sampler, parts(model))):
        is_trained[np.delete(rows, held_out)] = 1
    return is_trained


def _in_set(model: Estimator, X: Table, y: Array) -> Array:
    conformal = last_step(model)
    sets = conformal.predict_set(input_of_last_step(model, X))
    return (sets & (y[:, None] == conformal.classes_)).any(axis=1)


@dataclass(frozen=True)
class ReadViews:
    """Reads a model's other answers. Unlike a probe's, each is attacked on its own."""

    n_queries: int | None

    def __call__(self, model: Estimator, pool: Pool, rows: Array) -> Answers:
        X, y = pool.X, pool.y
        views = {
            "is_trained": _trained_on(model, rows, len(pool)),
            "decided": decided_columns(model, X, np.unique(y)),
        }
        if self.n_queries is not None:
            views["labels"] = RobustnessRadius(n_queries=self.n_queries)(model, X, y)
        if hasattr(last_step(model), "sample_proba"):
            views["disagreement"] = disagreement(model, X, y)
        if hasattr(last_step(model), "predict_set"):
            views["in_set"] = _in_set(model, X, y)
        return views


@dataclass(frozen=True)
class Views:
    """Outputs to attack, by name, and matrices of shape (n_records, n_models)."""

    attacked: dict[str, ModelOutputs]
    is_refused: Array
    is_trained: Array
    decided: Array
    in_set: Array | None

    @classmethod
    def of(cls, estimator: Estimator, run: Run) -> Self:
        released, found = run.outputs, {k: v.T for k, v in run.inspected.items()}
        signals: Answers = {
            name: found[name] for name in ("labels", "disagreement") if name in found
        }
        is_refused = np.zeros_like(released.membership)
        if any(
            hasattr(p, "abstains") or hasattr(p, "predict_set")
            for p in parts(estimator)
        ):
            is_refused = is_uniform(np.asarray(released.proba))
        attacked = {"probabilities": released}
        if is_refused.any():
            signals["refusals"] = is_refused.astype(float)
            # Where confident answers are refused, a refusal says "very confident".
            attacked["refusals as confidence"] = replaced(
                released,
                signals=np.where(is_refused, released.signals.max(), released.signals),
            )
        for name, values in signals.items():
            attacked[name] = replaced(
                released, signals=values, proba=None, signal_name=name
            )
        return cls(
            attacked,
            is_refused,
            found["is_trained"] > 0,
            found["decided"].astype(int),
            found.get("in_set"),
        )
