"""Train shadow models, in parallel, and keep only their answers."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache

import numpy as np
from joblib import cpu_count, effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController
from tqdm.auto import tqdm

from .._recipes import set_nested
from .._tables import take_rows
from .._typing import Array, Estimator, Table
from ..exceptions import ShadowFitError
from ._design import Design
from ._query import Query
from ._tabpfn import loaded_weights, shared_weights


@dataclass(frozen=True)
class Job:
    """All that a worker needs to train any model of a run."""

    estimator: Estimator
    X: Table
    y: Array
    design: Design
    query: Query

    def answer(self, model: int, n_threads: int | None) -> Array:
        rows = self.design.training_rows(model)
        with _blame(model, self.y[rows]), shared_weights(self.estimator):
            shadow = self.design.untrained(self.estimator, model)
            if n_threads is not None:
                set_nested(shadow, "n_jobs", lambda n: n if n is None else 1)
            with _thread_limit(n_threads):
                shadow.fit(take_rows(self.X, rows), self.y[rows])
                return self.query.ask_shadow(shadow, rows)


def train(job: Job, n_models: int, n_jobs: int | None, verbose: int) -> Array:
    """Return all models' answers, with models on the first axis."""
    n_workers = effective_n_jobs(n_jobs)
    n_threads = max(1, cpu_count() // n_workers) if n_workers > 1 else None
    answers = np.empty((n_models, *job.query.answer_shape))
    tasks = (delayed(job.answer)(model, n_threads) for model in range(n_models))
    # Limited here too, since threads that share a limit restore it in any order.
    with loaded_weights(job.estimator), _thread_limit(n_threads):
        finished = Parallel(n_jobs=n_jobs, return_as="generator")(tasks)
        progress = tqdm(finished, "Shadow models", n_models, disable=not verbose)
        for model, answer in enumerate(progress):
            answers[model] = answer
    return answers


@contextmanager
def _blame(model: int, labels: Array) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        hint = ""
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


def _thread_limit(n_threads: int | None) -> AbstractContextManager[object]:
    if n_threads is None:
        return nullcontext()
    return _thread_pools().limit(limits=n_threads)
