"""Spread a run's models over workers, and collect their answers as they finish."""

import math
import os
import sys
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace

from joblib import cpu_count, effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from .._engines import Engine, Request, choose_engine
from .._utils.memory import check_fits
from .._utils.typing import Answers
from ._answers import AnswerSheet
from ._cache import Cache
from ._job import Finished, Job, thread_limit
from ._orphans import while_alive
from ._settings import Settings

# About as many arrays as a probe adds to each model's answers.
EXTRAS_PER_PROBE = 8


class Trainer:
    """Trains a job's first models, as many as are asked for, and each only once."""

    def __init__(self, job: Job, settings: Settings, cache: Cache | None) -> None:
        self.job, self.settings, self.cache = job, settings, cache
        self._sheet = AnswerSheet(0)

    def answers(self, n_models: int) -> AnswerSheet:
        query, earlier = self.job.query, self._sheet
        if n_models == earlier.n_models:
            return earlier
        _, shape = query.main_answer
        n_numbers = math.prod(shape[1:]) + EXTRAS_PER_PROBE * len(query.probes)
        check_fits(shape[0], n_models, n_numbers)
        if self.cache:
            self.cache.verify(self._train_one)
        sheet, missing = AnswerSheet(n_models), []
        for model in range(n_models):
            if model < earlier.n_models:
                sheet.enter(model, earlier.of_model(model))
            elif self.cache and (stored := self.cache.load(model)):
                sheet.enter(model, stored)
            else:
                missing.append(model)
        progress = tqdm(
            desc="Shadow models",
            total=n_models,
            initial=n_models - len(missing),
            disable=not self.settings.verbose,
            unit="model",
        )
        with progress, closing(self._train(missing)) as finished:
            for batch in finished:
                for model, answers in batch:
                    sheet.enter(model, answers)
                    if self.cache:
                        self.cache.store(model, answers)
                progress.update(len(batch))
        self._sheet = sheet
        return sheet

    def _train_one(self, model: int) -> Answers:
        (((_, answers),),) = self._train([model])
        return answers

    def _train(self, models: list[int]) -> Generator[Finished, None, None]:
        if not models:
            return
        backend, configured_jobs = get_active_backend()
        n_jobs = self.settings.n_jobs
        on_cluster = hasattr(backend, "client") and n_jobs != 1
        chosen = self._choose_engine(on_cluster)
        if on_cluster:
            n_jobs = -1
        elif n_jobs is None and configured_jobs in (None, 1):
            n_jobs = chosen.default_n_jobs
        # On a cluster that is still starting there may be no worker yet.
        n_workers = max(1, effective_n_jobs(n_jobs))
        size = min(chosen.models_per_task, math.ceil(len(models) / n_workers))
        tasks = [models[first : first + size] for first in range(0, len(models), size)]
        with chosen.started(n_workers) as engine:
            job = replace(self.job, engine=engine)
            if on_cluster:
                from ._dask import run_on_cluster

                yield from run_on_cluster(
                    backend.client, replace(job, n_threads=1), tasks
                )
            else:
                yield from _run_here(job, tasks, n_jobs)

    def _choose_engine(self, on_cluster: bool) -> Engine:
        job, settings = self.job, self.settings
        engine, reasons = choose_engine(
            Request(job.recipe, settings.batch_size, bool(job.pool.params), on_cluster)
        )
        for reason in reasons if settings.verbose else ():
            tqdm.write(f"skmia: models train one at a time: {reason}", file=sys.stderr)
        return engine


def _run_here(
    job: Job, tasks: list[list[int]], n_jobs: int | None
) -> Iterator[Finished]:
    n_workers = effective_n_jobs(n_jobs)
    if n_workers > 1:
        job = replace(job, n_threads=max(1, cpu_count() // n_workers))
    streams = get_active_backend()[0].supports_return_generator
    parallel = Parallel(n_jobs, return_as="generator_unordered" if streams else "list")
    # Here too, since threads that share a limit restore it in any order.
    with thread_limit(job.n_threads):
        yield from parallel(
            delayed(while_alive)(os.getpid(), job.run, task) for task in tasks
        )
