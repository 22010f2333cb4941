"""The name of a run in the cache: everything that its answers depend on."""

import platform
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from sklearn import get_config

from .._estimators.fit_params import is_per_row
from .._estimators.recipes import has_other_seeds
from .._utils.tables import fingerprint
from ._identity import digest
from ._job import Job
from ._settings import Settings

LIBRARIES = ("numpy", "scipy", "scikit-learn", "pandas", "torch", "opacus", "tabpfn")


def run_key(job: Job, settings: Settings) -> str:
    X, y, design, query = job.pool.X, job.pool.y, job.design, job.query
    # Names and types steer a ColumnTransformer as much as the values do.
    dtypes = X.dtypes if hasattr(X, "columns") else [getattr(X, "dtype", None)]
    types = [
        (str(dtype), list(map(repr, getattr(dtype, "categories", []))))
        for dtype in dtypes
    ]
    table = [type(X).__name__, getattr(X, "shape", 0), list(getattr(X, "columns", []))]
    versions = [platform.python_version()]
    for library in LIBRARIES:
        with suppress(PackageNotFoundError):
            versions.append(f"{library} {version(library)}")
    data = [job.pool.fingerprint, table, types, str(y.dtype), query.records]
    output = get_config()["transform_output"]
    recipe = [job.recipe, design.train_size, query.signal, output]
    # Listed only where they are used, so that other runs keep version 1's key.
    options = {
        "units": design.units,
        "params": _describe_params(job) or None,
        "own seeds": not design.reseed or None,
        "other seeds": has_other_seeds(job.recipe) or None,
        "chances": design.chances,
        "task": None if query.task.is_single else query.task,
        "known": job.pool.n_known or None,
        "probes": list(settings.probes) or None,
        "inspections": list(job.inspections) or None,
    }
    used = [item for item in options.items() if item[1] is not None]
    return digest([data, recipe, versions, *used])[:32]


def _describe_params(job: Job) -> list[Any]:
    params, n = job.pool.with_known.params, len(job.pool.with_known)
    described: list[Any] = [
        (name, fingerprint(value) if is_per_row(value, n) else value)
        for name, value in sorted(params.items())
    ]
    return described and [described, get_config()["enable_metadata_routing"]]
