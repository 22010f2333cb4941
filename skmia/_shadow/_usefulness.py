"""A shadow model's score on the rows that it did not train on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer

from .._utils.random import stream
from .._utils.tables import take_rows
from .._utils.typing import Answers, Array, Estimator, Table
from ._pool import Pool


@dataclass(frozen=True)
class HeldOutScore:
    """An inspection that answers "score". With None, it is the model's own method."""

    scoring: str | Callable[..., Any] | None

    def __post_init__(self) -> None:
        if not isinstance(self.scoring, str | None) and not callable(self.scoring):
            raise ValueError(
                'scoring must be one name, such as "roc_auc", or a scorer; got '
                f"{self.scoring!r}."
            )
        get_scorer(self.scoring)

    def __call__(self, model: Estimator, pool: Pool, rows: Array) -> Answers:
        X, y = _held_out(pool, rows)
        return {"score": np.array([self.of(model, X, y)], dtype=float)}

    def of(self, model: Estimator, X: Table, y: Array) -> float:
        scorer = get_scorer(self.scoring)
        return model.score(X, y) if scorer is None else scorer(model, X, y)


@dataclass(frozen=True)
class GuessingScore:
    """An inspection that answers "score", and "guessing": the same on shuffled labels.

    That is NaN for a scorer that does not go by the labels.
    """

    score: HeldOutScore

    def __call__(self, model: Estimator, pool: Pool, rows: Array) -> Answers:
        X, y = _held_out(pool, rows)
        scores = [self.score.of(model, X, own) for own in (y, stream(0).permutation(y))]
        is_blind = scores[0] == scores[1] and callable(self.score.scoring)
        if is_blind and len(np.unique(model.predict(X))) > 1:
            scores[1] = np.nan
        return dict(zip(("score", "guessing"), np.c_[scores], strict=True))


def _held_out(pool: Pool, rows: Array) -> tuple[Table, Array]:
    held_out = np.delete(np.arange(len(pool)), rows)
    return take_rows(pool.X, held_out), pool.y[held_out]
