"""Spread a run's models over workers, and collect their answers as they finish."""

import math
import tempfile
from collections.abc import Generator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

from joblib import cpu_count, effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from .._utils.memory import allocate, check_fits, release
from .._utils.typing import Array
from ._cache import Cache
from ._devices import Devices
from ._job import Job, thread_limit
from ._tabpfn import find_devices, loaded_weights


@dataclass(frozen=True)
class Trainer:
    job: Job
    n_jobs: int | None = None
    verbose: int = 0
    cache: Cache | None = None

    def answers(self, n_models: int, earlier: Array | None = None) -> Array:
        """Return answers with models on the first axis; `earlier` are not retrained."""
        shape = self.job.query.answer_shape
        check_fits(shape[0], n_models, math.prod(shape[1:]))
        answers, missing = allocate((n_models, *shape)), []
        n_earlier = 0 if earlier is None else len(earlier)
        if earlier is not None:
            answers[:n_earlier] = earlier
        for model in range(n_earlier, n_models):
            stored = self.cache.load(model, shape) if self.cache else None
            if stored is None:
                missing.append(model)
            else:
                answers[model] = stored
                release(answers)
        progress = tqdm(
            desc="Shadow models",
            total=n_models,
            initial=n_models - len(missing),
            disable=not self.verbose,
            unit="model",
        )
        with progress, closing(self._train(missing)) as finished:
            for batch in finished:
                for model, answer in batch:
                    answers[model] = answer
                    if self.cache:
                        self.cache.store(model, answer)
                release(answers)
                progress.update(len(batch))
        return answers

    def _train(
        self, models: list[int]
    ) -> Generator[list[tuple[int, Array]], None, None]:
        if not models:
            return
        job, n_jobs = self.job, self.n_jobs
        backend, configured_jobs = get_active_backend()
        if hasattr(backend, "client") and n_jobs != 1:
            from ._dask import run_on_cluster

            tasks = self._tasks(models, backend.effective_n_jobs(-1))
            yield from run_on_cluster(backend.client, replace(job, n_threads=1), tasks)
            return

        with ExitStack() as stack:
            devices = find_devices(job.estimator)
            if n_jobs is None and configured_jobs in (None, 1) and len(devices) > 1:
                n_jobs = len(devices)
            n_workers = effective_n_jobs(n_jobs)
            if n_workers > 1:
                job = replace(job, n_threads=max(1, cpu_count() // n_workers))
            if n_workers > 1 and len(devices) > 1:
                folder = stack.enter_context(tempfile.TemporaryDirectory())
                job = replace(job, devices=Devices(devices, folder))
            stack.enter_context(loaded_weights(job.estimator, keep=n_workers == 1))
            # Here too, since threads that share a limit restore it in any order.
            stack.enter_context(thread_limit(job.n_threads))
            streams = backend.supports_return_generator
            parallel = Parallel(
                n_jobs, return_as="generator_unordered" if streams else "list"
            )
            yield from parallel(
                delayed(job.run)(t) for t in self._tasks(models, n_workers)
            )

    def _tasks(self, models: list[int], n_workers: int) -> list[list[int]]:
        size = min(self.job.models_per_task(), math.ceil(len(models) / n_workers))
        return [models[first : first + size] for first in range(0, len(models), size)]
