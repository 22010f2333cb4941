"""Compute once what several parts of one report need."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar

Store: TypeAlias = dict[Hashable, tuple[Any, Sequence[object]]]
Value = TypeVar("Value")

_store: ContextVar[Store | None] = ContextVar("store", default=None)


@contextmanager
def sharing(store: Store) -> Iterator[None]:
    """Keep what `once` computes in `store`. Outside such a block, nothing is kept."""
    token = _store.set(store)
    try:
        yield
    finally:
        _store.reset(token)


def once(
    name: Hashable, inputs: Sequence[object], compute: Callable[[], Value]
) -> Value:
    """Return `compute()`, which must depend on `name` and read-only `inputs` alone."""
    store = _store.get()
    if store is None:
        return compute()
    key = (name, *map(id, inputs))
    if key not in store:
        # The inputs are kept too, so that their ids cannot be reused.
        store[key] = compute(), inputs
    return store[key][0]
