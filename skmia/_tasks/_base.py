"""What every task can do with a model."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, TypeAlias

from .._utils.typing import Answers, Array, Estimator, Table

Records: TypeAlias = Array | slice
EVERYONE = slice(None)


@dataclass(frozen=True, eq=False)
class Task:
    """One fitted model, with all the candidates and their labels."""

    model: Estimator
    X: Table
    y: Array

    signal_name: ClassVar[str]
    # What its attacker sees, in a report's words.
    seen: ClassVar[str]
    # Whether y is one column, which the search and the defences need.
    is_single: ClassVar[bool] = False

    def respond(self, X: Table) -> Array:
        """Return what the model says about any rows, with a row for each."""
        raise NotImplementedError

    def toward_truth(self, responses: Array, records: Records = EVERYONE) -> Array:
        """Turn (n_records, n_rows, n_columns) into signals under each one's label."""
        raise NotImplementedError

    def raw_scores(self) -> Array:
        """Return the answers before any link, which are sums over a model's parts."""
        return self.responses

    def extras(self) -> Answers:
        """Return what else the same answers tell about each record."""
        return {}

    @cached_property
    def responses(self) -> Array:
        return self.respond(self.X)

    def signal(self) -> Array:
        return self.toward_truth(self.responses[:, None])[:, 0]
