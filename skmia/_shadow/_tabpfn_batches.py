"""Several TabPFN shadows in one forward pass. Needs tabpfn."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import numpy as np
from sklearn.pipeline import Pipeline
from tabpfn import TabPFNClassifier

from .._estimators.batching import fit_transformers
from .._estimators.pipeline import input_of_last_step, last_step
from .._estimators.probabilities import align_columns
from .._utils.typing import Array, Estimator, Table
from .._utils.validation import check_probabilities
from ._query import Query


class _Lane(TabPFNClassifier):
    """Fits each table of a batch with its own seed, and waits for the device."""

    seeds: Iterator[int]
    device_lock: Any

    def __sklearn_clone__(self) -> Self:
        # predict_proba_batched works on a clone, which must keep the two above.
        return self

    def fit(self, X: Table, y: Array) -> Self:
        self.random_state = next(self.seeds)
        return super().fit(X, y)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        with self.device_lock:
            return super().forward(*args, **kwargs)


def predict_together(
    shadows: Sequence[Estimator],
    tables: Sequence[Table],
    labels: Sequence[Array],
    query: Query,
) -> list[Array]:
    """Run two batches side by side: one is preprocessed while the other is computed.

    tabpfn raises for tables of unequal shapes or classes. The caller then tries
    smaller batches.
    """
    device_lock = threading.Lock()

    def run(positions: Array) -> list[Array]:
        train, test = [], []
        for position in positions:
            shadow, X = shadows[position], tables[position]
            if isinstance(shadow, Pipeline):
                X = fit_transformers(shadow, X, labels[position])
            train.append(X)
            test.append(input_of_last_step(shadow, query.X))
        models = [last_step(shadows[position]) for position in positions]
        lane = _Lane(**models[0].get_params(deep=False))
        lane.seeds = (model.random_state for model in models)
        lane.device_lock = device_lock
        y = [labels[position] for position in positions]
        proba = check_probabilities(lane.predict_proba_batched(train, y, test))
        return [align_columns(one, np.unique(y[0]), query.classes) for one in proba]

    # Alternate models, since the two of a pair differ by a row in an odd pool.
    lanes = [np.arange(first, len(shadows), 2) for first in (0, 1)]
    with ThreadPoolExecutor(2) as threads:
        even, odd = threads.map(run, lanes)
    return [(odd if m % 2 else even)[m // 2] for m in range(len(shadows))]
