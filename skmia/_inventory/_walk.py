"""The one walk through an object. It follows pickle, so it meets what a file holds."""

import copy
import copyreg
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, time, timedelta
from enum import Enum
from fnmatch import fnmatchcase
from numbers import Number
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from .._families import Family, Trees, View, family_of
from .._utils.tables import is_polars
from .._utils.typing import Table

_PLAIN = (str, bytes, bytearray, Number, np.generic, date, time, timedelta, type(pd.NA))
# Code, and what describes no row.
_EMPTY = (
    *(type(None), type, ModuleType, BuiltinFunctionType, np.ufunc, Enum, np.dtype),
    *(np.random.RandomState, np.random.Generator),
)
# The objects in a longer list share one path.
MAX_NUMBERED = 20
# An object with more has made attributes of its data.
MAX_ATTRIBUTES = 200


@dataclass(slots=True)
class Node:
    """An object, a table, a list of plain values, or one such value.

    Its path is made of attributes and positions, never of keys, which can be data.
    """

    value: Any
    path: str
    # The nearest estimator around it, or itself, with that one's path and rows.
    owner: Any
    owner_path: str
    view: View
    # Whether the owner's answers are handed on as the model's.
    decides: bool = True
    is_needed: bool = True
    # Whether it holds values itself, and whether those are a dict's keys.
    is_leaf: bool = False
    is_keys: bool = False
    # The kind of error that kept it shut.
    fault: str = ""


def walk(root: object, X: Table = None, *, opens: bool = True) -> Iterator[Node]:
    """Yield `root` and all that it reaches, each with X as that part would see it.

    Without `opens`, it stays out of the libraries whose models take time to open.
    """
    # The objects are kept, so that the id of a temporary one is not reused.
    seen: dict[int, object] = {}
    inner: dict[int, Any] = {}
    pending = [Node(root, "", root, "", View(lambda: X))]
    while pending:
        node = pending.pop()
        value = node.value
        if isinstance(value, _EMPTY) or id(value) in seen:
            continue
        if isinstance(value, _PLAIN):
            node.is_leaf = True
            yield node
            continue
        seen[id(value)] = value
        try:
            if hasattr(type(value), "fit") or hasattr(type(value), "get_params"):
                node.owner, node.owner_path = value, node.path
                if (known := inner.get(id(value))) is not None:
                    node.view, node.decides = known.view, node.decides and known.decides
                nested = family_of(value).inner(value, node.view)
                inner |= {id(one.estimator): one for one in nested}
            node.is_leaf = _is_leaf(value)
            is_plain_object = type(family_of(value)).open is Family.open
            held = list(_held_by(node)) if opens or is_plain_object else []
        except MemoryError:
            raise
        except Exception as error:
            node.fault, held = type(error).__name__, []
        yield node
        pending += reversed(held)


def objects(root: object) -> Iterator[Any]:
    return (node.value for node in walk(root))


def components(model: object, X: Table = None) -> list[Node]:
    """Return the model and each estimator in it, fitted or not."""
    return [node for node in walk(model, X, opens=False) if node.value is node.owner]


def spare(model: Any) -> Any:
    """Return a model to ask in place of the user's, if asking would change that one."""
    is_changed = any(family_of(n.value).remembers_queries for n in components(model))
    return copy.deepcopy(model) if is_changed else model


def is_plain(value: object) -> bool:
    return value is None or isinstance(value, _PLAIN)


def is_table(value: object) -> bool:
    """Tell arrays, frames, sparse matrices and tensors."""
    tensor = getattr(sys.modules.get("torch"), "Tensor", ())
    frames = (pd.DataFrame, pd.Series, pd.Index, pa.Table, pa.RecordBatch)
    return (
        isinstance(value, (np.ndarray, tensor, *frames))
        or sparse.issparse(value)
        or is_polars(value)
    )


def _is_sequence(value: Any) -> bool:
    is_named_tuple = isinstance(value, tuple) and not hasattr(value, "__dict__")
    return is_named_tuple or type(value) in (list, set, frozenset)


def _is_leaf(value: Any) -> bool:
    if isinstance(value, np.ndarray) and value.dtype == object:
        return all(map(is_plain, np.asarray(value).flat))
    if _is_sequence(value):
        return all(map(is_plain, value))
    if isinstance(value, pd.MultiIndex):
        return False
    return isinstance(value, Trees) or is_table(value)


def _held_by(node: Node) -> Iterator[Node]:
    value = node.value
    if node.is_leaf:
        yield from _labels(node)
    elif (opened := family_of(value).open(value)) is not None:
        yield from _state(node, opened)
    elif isinstance(value, np.ndarray) or _is_sequence(value):
        yield from _items(node, list(getattr(value, "flat", value)))
    elif type(value) is dict or type(value).__name__ == "mappingproxy":
        yield from _entries(node, value)
    elif isinstance(value, FunctionType):
        cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
        defaults = {"defaults": [value.__defaults__, value.__kwdefaults__, vars(value)]}
        yield from _state(node, {k: c.cell_contents for k, c in cells} | defaults)
    elif not isinstance(reduced := _reduce(value), str):
        padded: list[Any] = [*reduced, None, None, None]
        _, arguments, state, items, entries = padded[:5]
        yield from _items(node, [*arguments, list(items)] if items else [*arguments])
        yield from _entries(node, dict(entries or ()))
        # An object with slots has two dicts.
        for one in state if type(state) is tuple else [state]:
            yield from _state(node, one)


def _labels(node: Node) -> Iterator[Node]:
    """What a frame holds beside its cells, such as the categories of dropped rows."""
    value = node.value
    if isinstance(value, pd.DataFrame | pd.Series):
        dtypes = value.dtypes if value.ndim == 2 else [value.dtype]
        held = {
            "index": None if isinstance(value.index, pd.RangeIndex) else value.index,
            "columns": getattr(value, "columns", None),
            "dtypes": [dtype.categories for dtype in dtypes if dtype == "category"],
        }
        yield from _state(node, held)


def _reduce(value: Any) -> Any:
    registered = copyreg.dispatch_table.get(type(value))
    return value.__reduce_ex__(4) if registered is None else registered(value)


def _child(node: Node, value: Any, step: str = "", is_keys: bool = False) -> Node:
    path = (node.path + step).removeprefix(".")
    around = node.owner, node.owner_path, node.view, node.decides, node.is_needed
    return Node(value, path, *around, is_keys=is_keys or node.is_keys)


def _state(node: Node, state: Any) -> Iterator[Node]:
    is_few = type(state) is dict and len(state) <= MAX_ATTRIBUTES
    if is_few and all(isinstance(name, str) and name.isidentifier() for name in state):
        by_products = family_of(node.value).by_products
        for name, held in state.items():
            child = _child(node, held, f".{name}")
            child.is_needed &= not any(fnmatchcase(name, p) for p in by_products)
            yield child
    else:
        yield _child(node, state)


def _entries(node: Node, entries: Mapping[Any, Any]) -> Iterator[Node]:
    if entries:
        yield _child(node, list(entries), is_keys=True)
        yield _child(node, list(entries.values()))


def _items(node: Node, items: list[Any]) -> Iterator[Node]:
    """Number a few unlike objects, such as a Pipeline's steps; data gets no step."""
    kinds = [type(item) for item in items if _is_object(item)]
    is_numbered = len(items) <= MAX_NUMBERED and (len({*kinds}) > 1 or tuple in kinds)
    is_lone = len(kinds) == 1 and type(node.value) is not list
    for position, item in enumerate(items):
        step = f"[{position}]" if is_numbered else "[*]"
        yield _child(node, item, step if _is_object(item) and not is_lone else "")


def _is_object(item: Any) -> bool:
    if isinstance(item, tuple) and _is_sequence(item):
        return any(map(_is_object, item))
    is_data = type(item) is dict or _is_sequence(item) or is_table(item)
    return not (is_data or isinstance(item, _PLAIN + _EMPTY))
