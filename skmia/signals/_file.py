"""All that an attacker reads from a model's file."""

from dataclasses import dataclass

import numpy as np

from .._inventory import CROWDED, ROWS, VALUES, Finding, Part, Scanner, take_inventory
from .._utils.typing import Answers, Array, Estimator, Table
from ._splits import Traces, read_trees


@dataclass(frozen=True)
class FileScan:
    """The probe of `access="model"`. It runs first, as a question can fill a cache."""

    # Raise it when the extras change, so that no cache answers with the old ones.
    version: int = 2

    __name__ = "file"

    def __call__(self, model: Estimator, X: Table, y: Array) -> Answers:
        return FileReader(X, y, None)(model, slice(None))


class FileReader:
    """A `FileScan` with the candidates of one run."""

    def __init__(self, X: Table, y: Array, units: Array | None) -> None:
        self.X, self.y, self.scanner = X, y, Scanner(X, y, units)

    def __call__(self, model: Estimator, only: Array | slice) -> Answers:
        _, findings, traces = self.read(model)
        totals = {name: np.zeros(len(self.y)) for name in (ROWS, VALUES, CROWDED)}
        for finding in findings:
            totals[finding.extra] += finding.evidence
        totals[ROWS] /= max(1, totals[ROWS].max())
        return {name: values[only] for name, values in (totals | traces.extras).items()}

    def read(self, model: Estimator) -> tuple[list[Part], list[Finding], Traces]:
        parts = take_inventory(model, self.X)
        return parts, self.scanner.scan(model, parts), read_trees(model, parts, self.y)
