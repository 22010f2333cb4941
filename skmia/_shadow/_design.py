"""Which rows each shadow model trains on, and with which seeds."""

from dataclasses import dataclass

import numpy as np

from .._estimators.recipes import seeded_clone
from .._utils.random import stream
from .._utils.typing import Array, Estimator

_SUBSET, _ORDER, _SEEDS = range(3)


@dataclass(frozen=True)
class Design:
    """Model m depends on `seed` and m alone, whatever else is trained."""

    n_pool: int
    train_size: float
    seed: int

    @property
    def paired(self) -> bool:
        return self.train_size == 0.5

    @property
    def n_train(self) -> int:
        return round(self.train_size * self.n_pool)

    @property
    def train_fraction(self) -> float:
        return 0.5 if self.paired else self.n_train / self.n_pool

    def training_rows(self, model: int) -> Array:
        draw, is_second = divmod(model, 2) if self.paired else (model, 0)
        shuffled = stream(self.seed, _SUBSET, draw).permutation(self.n_pool)
        rows = shuffled[self.n_train :] if is_second else shuffled[: self.n_train]
        return stream(self.seed, _ORDER, model).permutation(rows)

    def membership(self, n_models: int, records: Array) -> Array:
        membership = np.empty((len(records), n_models), dtype=bool, order="F")
        for model in range(n_models):
            is_member = np.zeros(self.n_pool, dtype=bool)
            is_member[self.training_rows(model)] = True
            membership[:, model] = is_member[records]
        return membership

    def untrained(self, estimator: Estimator, model: int) -> Estimator:
        return seeded_clone(estimator, stream(self.seed, _SEEDS, model))
