"""Our differentially private booster."""

from .._utils.typing import Estimator
from .base import Family
from .guarantees import Guarantee


class PrivateBoosting(Family):
    library, classes = "skmia", ("BasePrivateBoosting",)
    is_private = takes_units = True
    settings = ("mu_", "is_seeded_", "by_unit_")

    def guarantee(self, model: Estimator) -> Guarantee:
        classes = ", and the list of classes" if hasattr(model, "classes_") else ""
        public = f"the columns' names, whether each holds numbers or text{classes}"
        return Guarantee(public, mu=model.mu_)

    def covered(self, model: Estimator) -> tuple[str, ...]:
        return (*model.released, "classes_")
