"""End a worker whose caller was killed. joblib would leave it, with all its memory."""

import os
import time
from collections.abc import Callable
from functools import cache
from threading import Thread
from typing import Any, TypeVar

T = TypeVar("T")


def while_alive(caller: int, work: Callable[..., T], *arguments: Any) -> T:
    if os.getppid() == caller:  # not so in the caller itself, or on another machine
        _watch(caller)
    return work(*arguments)


@cache
def _watch(parent: int) -> None:
    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    Thread(target=end_with_parent, daemon=True).start()
