"""TabPFN, whose weights are public and whose fit keeps the rows."""

from typing import Any

from .base import Family, is_a


class TabPFN(Family):
    library, classes = "tabpfn", ("TabPFNClassifier", "TabPFNRegressor", "ModelSpecs")
    is_slow_to_ask = hides_steps = True
    keeps = "all its training rows, which are the context of each query"

    def is_pretrained(self, model: Any) -> bool:
        # A subclass might train the weights.
        return is_a(model, "ModelSpecs") or type(model).__module__.startswith("tabpfn.")
