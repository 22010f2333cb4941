"""The forms that rows take on their way through a fitted model."""

import sys
from collections.abc import Collection
from contextlib import suppress
from types import FrameType
from typing import Any

from .._utils.tables import n_rows
from .._utils.typing import Estimator, Table
from ._walk import is_table

_METHODS = ("predict", "predict_proba", "decision_function", "transform")


def inner_views(model: Estimator, X: Table, widths: Collection[int]) -> list[Table]:
    """Ask the model about X, and keep each table of these widths that it passes on.

    No interface shows what a model makes of its input, least of all outside a
    Pipeline. So this watches the arguments and variables of the calls that it makes.
    """
    ask = next((getattr(model, m) for m in _METHODS if hasattr(model, m)), model)
    if not callable(ask):
        return []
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
        ask(X)
    finally:
        sys.setprofile(previous if callable(previous) else None)
        if hasattr(previous, "enable"):  # cProfile installs itself from C
            previous.enable()
    return list(views.values())
