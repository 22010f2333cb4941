"""Finished models' answers on disk: a small .npz file each, without pickle.

cache_dir/v1/<key>/seed            the seed of calls that gave none
cache_dir/v1/<key>/<seed>/<m>.npz  the array "answer" of model m
"""

import io
import platform
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import numpy as np
from sklearn import get_config

from .._utils.files import atomic_write
from .._utils.random import resolve_seed
from .._utils.tables import fingerprint
from .._utils.typing import Array, Estimator, FilePath, Table
from .._utils.warnings import warn
from ._identity import digest
from ._query import Query

# Raise it when the files, or the subsets and seeds that a model number stands for,
# change. Otherwise caches outlive skmia's releases.
VERSION = 1
LIBRARIES = ("numpy", "scipy", "scikit-learn", "pandas", "torch", "opacus", "tabpfn")


def run_key(
    estimator: Estimator, X: Table, y: Array, train_size: float, query: Query
) -> str:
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
    data = [fingerprint(X, y), table, types, str(y.dtype), query.records]
    recipe = [
        estimator,
        train_size,
        query.signal,
        get_config()["transform_output"],
    ]
    return digest([data, recipe, versions])[:32]


class Cache:
    def __init__(self, cache_dir: FilePath, key: str, seed: int | None) -> None:
        self._root = Path(cache_dir).expanduser()
        run = self._root / f"v{VERSION}" / key
        with self._writing():
            # Answers tell who was in the data, so they are for their owner alone.
            run.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.seed = self._shared_seed(run / "seed") if seed is None else seed
        self._folder = run / str(self.seed)

    def load(self, model: int, shape: tuple[int, ...]) -> Array | None:
        path = self._folder / f"{model}.npz"
        if not path.exists():
            return None
        answer = read_answer(path)
        if answer is None or answer.shape != shape:
            warn(f"{path} is damaged, so model {model} is trained again.", UserWarning)
            return None
        return answer

    def store(self, model: int, answer: Array) -> None:
        content = io.BytesIO()
        np.savez(content, answer=answer)
        with self._writing(), atomic_write(self._folder / f"{model}.npz") as file:
            file.write(content.getvalue())

    def _shared_seed(self, path: Path) -> int:
        """Return the stored seed; of two processes that store one, the first wins."""
        if path.exists() and not path.read_bytes().isdigit():
            warn(f"{path} is damaged, so the run starts with a new seed.", UserWarning)
            path.unlink(missing_ok=True)
        if not path.exists():
            with suppress(FileExistsError), atomic_write(path, overwrite=False) as file:
                file.write(b"%d" % resolve_seed(None))
        return int(path.read_bytes())

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OSError(
                f"Cannot write to the cache in {self._root}: {error.strerror}. Free "
                "some space, or choose another cache folder. The models stored so far "
                "are kept, and the same call resumes from them."
            ) from error


def read_answer(path: Path) -> Array | None:
    try:
        with open(path, "rb") as file, np.load(file, allow_pickle=False) as archive:
            return archive["answer"]
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
        return None
