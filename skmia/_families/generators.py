"""The wrapper of a generator of synthetic rows. Only its table leaves."""

from typing import Any

from .._utils.typing import Estimator
from .base import Family


class Generators(Family):
    library, classes = "skmia", ("Generator",)

    def name(self, model: Estimator) -> str:
        return f"generator {getattr(model.generate, '__name__', '')}".strip()

    def open(self, model: Any) -> dict[str, Any] | None:
        return {"table": model.table_} if hasattr(model, "table_") else None
