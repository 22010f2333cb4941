"""Everything that an object holds, as its saved file would."""

import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._utils.tables import is_polars

_PLAIN = (str, bytes, int, float, np.generic, type(None), type, ModuleType)


def walk(root: object, stop_at: Callable[[Any], bool] | None = None) -> Iterator[Any]:
    """Yield `root` and each object that it reaches, once.

    Tables are not entered, nor is anything for which `stop_at` holds.
    """
    # The objects are kept, so that the id of a temporary one is not reused.
    seen: dict[int, object] = {}
    pending = [root]
    while pending:
        value = pending.pop()
        if not isinstance(value, _PLAIN) and id(value) not in seen:
            seen[id(value)] = value
            yield value
            if stop_at is None or not stop_at(value):
                pending += reversed(_held_by(value))


def is_table(value: object) -> bool:
    """Tell arrays, frames, sparse matrices and tensors."""
    tensor = getattr(sys.modules.get("torch"), "Tensor", ())
    return (
        isinstance(value, (np.ndarray, pd.DataFrame, pd.Series, tensor))
        or sparse.issparse(value)
        or is_polars(value)
    )


def _held_by(value: Any) -> list[Any]:
    if isinstance(value, np.ndarray) and value.dtype == object and value.size:
        # Such as a gradient booster's trees.
        items = np.asarray(value).flat
        return [] if isinstance(items[0], _PLAIN) else list(items)
    if is_table(value):
        return []
    if isinstance(value, Mapping):
        return list(value.values())
    if isinstance(value, list | tuple | set | frozenset):
        return list(value)
    if isinstance(value, MethodType):
        return [value.__self__, value.__func__]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    try:
        if isinstance(value, FunctionType):
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            return [*cells, value.__defaults__, value.__kwdefaults__]
        # Compiled classes, such as KDTree, show their arrays only to pickle.
        return [getattr(value, "__dict__", None) or value.__getstate__()]
    except Exception:  # a lock, an open file, an empty cell
        return []
