"""Warnings that point at the user's line."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ..exceptions import ReliabilityWarning

_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


def warn(message: str, category: type[Warning] = ReliabilityWarning) -> None:
    collected = _collected.get()
    if collected is not None and category is ReliabilityWarning:
        if message not in collected:
            collected.append(message)
        return
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith(
        ("skmia.", "sklearn.")
    ):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


@contextmanager
def collect_caveats() -> Iterator[list[str]]:
    """Gather reliability warnings in a list instead of emitting them.

    Unlike `warnings.catch_warnings`, this is safe in threads and sees warnings
    that the user has silenced, which a report must still show.
    """
    caveats: list[str] = []
    token = _collected.set(caveats)
    try:
        yield caveats
    finally:
        _collected.reset(token)
