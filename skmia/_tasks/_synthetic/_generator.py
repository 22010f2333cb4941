"""A generator as an estimator, which holds nothing but the table that it made."""

from collections.abc import Callable, Sequence
from typing import Any, Self

from sklearn.base import BaseEstimator

from ..._function import call_seeded
from ..._utils.random import resolve_seed
from ..._utils.typing import Seed, Table


class Generator(BaseEstimator):
    """`together` lists the sets of columns that the attacker compares on their own."""

    def __init__(
        self,
        generate: Callable[..., Table],
        together: Sequence[Sequence[str]] = (),
        random_state: Seed = None,
    ) -> None:
        self.generate = generate
        self.together = together
        self.random_state = random_state

    def fit(self, X: Table, y: Any = None) -> Self:
        seed = resolve_seed(self.random_state)
        self.table_ = call_seeded(self.generate, "generate", {"X": X}, seed, {})
        return self

    def having_made(self, table: Table) -> "Generator":
        made = Generator(self.generate, self.together)
        made.table_ = table
        return made
