"""A shadow model's score on the rows that it did not train on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer

from .._utils.tables import take_rows
from .._utils.typing import Answers, Array, Estimator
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
        held_out = np.delete(np.arange(len(pool)), rows)
        X, y = take_rows(pool.X, held_out), pool.y[held_out]
        scorer = get_scorer(self.scoring)
        score = model.score(X, y) if scorer is None else scorer(model, X, y)
        return {"score": np.array([score], dtype=float)}
