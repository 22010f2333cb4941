"""What a worker does: train some of a run's models, and keep only their answers."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from threadpoolctl import ThreadpoolController

from .._estimators.batching import can_batch, fit_together
from .._estimators.pipeline import last_step
from .._estimators.recipes import set_nested
from .._utils.tables import take_rows
from .._utils.typing import Array, Estimator, Table
from .._utils.warnings import collect_caveats
from ..exceptions import ShadowFitError
from ._design import Design
from ._devices import Devices
from ._query import Query
from ._tabpfn import find_devices, is_tabpfn_classifier, shared_weights

NETWORKS_PER_STACK = 64
TABLES_PER_GPU_PASS = 8


@dataclass(frozen=True)
class Job:
    """All that a worker needs to train any model of a run."""

    estimator: Estimator
    X: Table
    y: Array
    design: Design
    query: Query
    batch_size: int | str | None = "auto"
    n_threads: int | None = None
    devices: Devices | None = None
    config: dict[str, Any] = field(default_factory=get_config)

    @property
    def batches_tabpfn(self) -> bool:
        asks_probabilities = type(self.query) is Query and self.query.signal is None
        return asks_probabilities and is_tabpfn_classifier(self.estimator)

    def models_per_task(self) -> int:
        if self.batch_size is None:
            return 1
        size = None if self.batch_size == "auto" else int(self.batch_size)
        if can_batch(self.estimator):
            clones = getattr(last_step(self.estimator), "n_estimators", 1)
            return size or max(1, NETWORKS_PER_STACK // clones)
        if self.batches_tabpfn:
            # On a CPU, batching is as often slower as faster.
            on_gpu = any(d.startswith("cuda") for d in find_devices(self.estimator))
            size = size or (TABLES_PER_GPU_PASS if on_gpu else 0)
            return max(1, 2 * size)  # one batch is prepared while the other runs
        return 1

    def run(self, models: Sequence[int]) -> list[tuple[int, Array]]:
        with (
            config_context(**self.config),
            shared_weights(self.estimator),
            thread_limit(self.n_threads),
            # A recipe's own audits, as in RiskFilter, cast no doubt on this one.
            collect_caveats(),
        ):
            return list(zip(models, self._answers(models), strict=True))

    def _answers(self, models: Sequence[int]) -> list[Array]:
        if len(models) == 1:
            with self._blame(models[0]):
                return self._together(models)
        try:
            return self._together(models)
        except Exception:
            # Smaller batches fit where memory ran out, and in the end name the model
            # that fails. They run outside this block, which holds the failed one.
            middle = len(models) // 2
        return self._answers(models[:middle]) + self._answers(models[middle:])

    def _together(self, models: Sequence[int]) -> list[Array]:
        shadows = [self._untrained(model) for model in models]
        rows = [self.design.training_rows(model) for model in models]
        tables, labels = [take_rows(self.X, r) for r in rows], [self.y[r] for r in rows]
        if len(models) > 1 and self.batches_tabpfn:
            from ._tabpfn_batches import predict_together

            return predict_together(shadows, tables, labels, self.query)
        fit_together(shadows, tables, labels)
        return list(map(self.query.ask_shadow, shadows, rows))

    def _untrained(self, model: int) -> Estimator:
        shadow = self.design.untrained(self.estimator, model)
        if self.n_threads is not None:
            set_nested(shadow, "n_jobs", lambda n: n if n is None else 1)
        if self.devices is not None:
            self.devices.assign(shadow)
        return shadow

    @contextmanager
    def _blame(self, model: int) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            labels, hint = self.y[self.design.training_rows(model)], ""
            if len(np.unique(labels)) == 1:
                hint = " Its rows hold one class only: add records of the rare class."
            raise ShadowFitError(
                f"Shadow model {model}, on {len(labels)} rows, failed with "
                f"{type(error).__name__}: {error}{hint}"
            ) from error


@cache
def _thread_pools() -> ThreadpoolController:
    """Finding the pools takes longer than a small fit, so it is done once."""
    return ThreadpoolController()


def thread_limit(n_threads: int | None) -> AbstractContextManager[object]:
    if n_threads is None:
        return nullcontext()
    return _thread_pools().limit(limits=n_threads)
