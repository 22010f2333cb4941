"""Run a job on a Dask cluster. Needs distributed.

joblib's own Dask backend scatters the data, and scattered data dies with its
worker. A plugin reaches every worker once, also one that joins or restarts later.
"""

import uuid
from collections.abc import Iterator, Sequence
from typing import Any

from distributed import WorkerPlugin, as_completed, get_worker

from .._utils.typing import Array
from ._job import Job


class _JobHolder(WorkerPlugin):
    def __init__(self, job: Job) -> None:
        self.job = job


def _run(name: str, models: Sequence[int]) -> list[tuple[int, Array]]:
    return get_worker().plugins[name].job.run(models)


def run_on_cluster(
    client: Any, job: Job, tasks: list[list[int]]
) -> Iterator[list[tuple[int, Array]]]:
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
