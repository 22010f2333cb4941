"""Warnings that point at the user's line."""

import inspect
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ..exceptions import ReliabilityWarning

_is_inner_call: ContextVar[bool] = ContextVar("is_inner_call", default=False)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith(
        ("skmia.", "sklearn.")
    ):
        level, frame = level + 1, frame.f_back
    warnings.warn(str(message), category, stacklevel=level)


def announce(caveats: Iterable[str]) -> None:
    """Emit caveats at a public entry point. They travel on as values."""
    if not _is_inner_call.get():
        for caveat in dict.fromkeys(caveats):
            warn(caveat, ReliabilityWarning)


@contextmanager
def unannounced() -> Iterator[None]:
    """Call public functions from within, so that only the outermost one warns."""
    token = _is_inner_call.set(True)
    try:
        yield
    finally:
        _is_inner_call.reset(token)
