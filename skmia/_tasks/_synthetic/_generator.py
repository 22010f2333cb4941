"""A generator as an estimator, which holds nothing but the table that it made."""

from collections.abc import Callable
from typing import Any, Self

from sklearn.base import BaseEstimator

from ..._utils.random import resolve_seed
from ..._utils.typing import Seed, Table


class Generator(BaseEstimator):
    def __init__(
        self, generate: Callable[[Table, int], Table], random_state: Seed = None
    ) -> None:
        self.generate = generate
        self.random_state = random_state

    def fit(self, X: Table, y: Any = None) -> Self:
        self.table_ = self.generate(X, resolve_seed(self.random_state))
        return self

    def having_made(self, table: Table) -> "Generator":
        made = Generator(self.generate)
        made.table_ = table
        return made
