"""Run a job on a Dask cluster. Needs distributed.

joblib's own Dask backend scatters the data, and scattered data dies with its
worker. A plugin reaches every worker once, also one that joins or restarts later.
"""

import uuid
from collections.abc import Iterator, Sequence
from typing import Any

from distributed import WorkerPlugin, as_completed, get_worker, worker_client

from ._job import Finished, Job


class _JobHolder(WorkerPlugin):
    def __init__(self, job: Job) -> None:
        self.job = job


def _run(name: str, models: Sequence[int]) -> Finished:
    return get_worker().plugins[name].job.run(models)


def run_on_cluster(client: Any, job: Job, tasks: list[list[int]]) -> Iterator[Finished]:
    try:
        get_worker()
    except ValueError:
        yield from _submit(client, job, tasks)
        return
    # Called from a task, as in a search: waiting must not hold up the worker's thread.
    with worker_client() as own_client:
        yield from _submit(own_client, job, tasks)


def _submit(client: Any, job: Job, tasks: list[list[int]]) -> Iterator[Finished]:
    name = f"skmia-{uuid.uuid4().hex}"
    client.register_plugin(_JobHolder(job), name=name)
    # Only this queue holds the futures, so a fetched result is freed on the worker.
    pending = as_completed(
        client.map(_run, [name] * len(tasks), tasks, key=name), loop=client.loop
    )
    try:
        for future in pending:
            yield future.result()
    finally:
        client.cancel(list(pending.futures))
        client.unregister_worker_plugin(name)
