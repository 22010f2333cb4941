"""The forms that rows take inside code of which no family knows the steps."""

import sys
from collections.abc import Collection
from contextlib import suppress
from types import FrameType
from typing import Any

from .._families import View
from .._utils.tables import n_rows
from .._utils.typing import Estimator, Table
from ._walk import is_table

_METHODS = ("predict", "predict_proba", "decision_function", "transform")


def inner_views(
    model: Estimator, X: Table, widths: Collection[int]
) -> tuple[list[Table], bool]:
    """Ask the model about X, and keep each table of these widths that it passes on.

    No interface shows what a model makes of its input, outside a Pipeline. So this
    watches the variables of the calls that it makes. It also tells whether it failed.
    """
    ask = next((getattr(model, m) for m in _METHODS if hasattr(model, m)), model)
    if not callable(ask):
        return [], False
    views: dict[int, Table] = {}
    shapes = {(n_rows(X), width) for width in widths}

    def watch(frame: FrameType, event: str, _: Any) -> None:
        if event == "return":
            for value in frame.f_locals.values():
                # An error raised here would surface inside the model's own code.
                with suppress(Exception):
                    if is_table(value) and tuple(value.shape) in shapes:
                        views[id(value)] = value

    previous: Any = sys.getprofile()
    sys.setprofile(watch)
    try:
        has_failed = View(lambda: [ask(X)]).rows is None
    finally:
        sys.setprofile(previous if callable(previous) else None)
        if hasattr(previous, "enable"):  # cProfile installs itself from C
            previous.enable()
    return list(views.values()), has_failed
