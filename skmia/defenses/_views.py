"""Everything that an attacker can get from a defended model, from one training."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._estimators.pipeline import input_of_last_step, is_sampler, last_step
from .._estimators.recipes import parts
from .._outputs import ModelOutputs
from .._shadow._design import Design
from .._shadow._query import Query
from .._utils.typing import Array, Estimator, Signal, Table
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
class AllViews(Query):
    """Asks for the probabilities, then a column per extra, then who was trained on."""

    extras: tuple[tuple[str, Signal], ...] = ()

    @classmethod
    def of(
        cls, estimator: Estimator, X: Table, y: Array, n_queries: int | None
    ) -> Self:
        query = cls.prepare(estimator, X, y, None, None)
        if query.classes is None:
            raise ValueError("compare_defenses takes classifiers; got a regressor.")
        extras: dict[str, Signal] = {}
        if n_queries is not None:
            extras["labels"] = RobustnessRadius(n_queries=n_queries)
        if hasattr(last_step(estimator), "sample_proba"):
            extras["disagreement"] = disagreement
        if hasattr(last_step(estimator), "predict_set"):
            extras["in_set"] = _in_set
        return replace(query, extras=tuple(extras.items()))

    @property
    def answer_shape(self) -> tuple[int, ...]:
        n_records, n_classes = super().answer_shape
        return n_records, n_classes + len(self.extras) + 1

    def ask_shadow(self, model: Estimator, rows: Array) -> Array:
        extras = [signal(model, self.X, self.y) for _, signal in self.extras]
        proba = Query.ask(self, model)
        return np.column_stack([proba, *extras, _trained_on(model, rows, len(self.y))])


@dataclass(frozen=True)
class Views:
    """Outputs to attack, by name, and matrices of shape (n_records, n_models)."""

    attacked: dict[str, ModelOutputs]
    is_refused: Array
    is_trained: Array
    in_set: Array | None

    @classmethod
    def split(
        cls, estimator: Estimator, query: AllViews, design: Design, answers: Array
    ) -> Self:
        n_classes = answers.shape[2] - len(query.extras) - 1
        released = query.outputs(answers[..., :n_classes], design)
        signals = {
            name: answers[..., n_classes + position].T
            for position, (name, _) in enumerate(query.extras)
        }
        in_set = signals.pop("in_set", None)
        is_refused = np.zeros_like(released.membership)
        if any(
            hasattr(p, "abstains") or hasattr(p, "predict_set")
            for p in parts(estimator)
        ):
            is_refused = is_uniform(np.moveaxis(answers[..., :n_classes], 0, 1))
        attacked = {"probabilities": released}
        if is_refused.any():
            signals["refusals"] = is_refused.astype(float)
            # Where confident answers are refused, a refusal says "very confident".
            attacked["refusals as confidence"] = released._replace(
                signals=np.where(is_refused, released.signals.max(), released.signals)
            )
        for name, values in signals.items():
            attacked[name] = released._replace(
                signals=values, proba=None, signal_name=name
            )
        return cls(attacked, is_refused, answers[..., -1].T > 0, in_set)
