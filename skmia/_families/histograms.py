"""scikit-learn's histogram boosters."""

from sklearn.base import clone

from .._utils.typing import Estimator
from .base import LEAF_SIZES, Family, Lever, Match, with_rounds


class HistogramBoosting(Family):
    library, classes = "sklearn", ("BaseHistGradientBoosting",)
    levers = (
        Lever("max_leaf_nodes", 31, (31, 16, 8, 5, 3, 2)),
        Lever("min_samples_leaf", 20, LEAF_SIZES),
    )
    n_queries = 10

    def match(self, model: Estimator) -> Match | None:
        if not hasattr(model, "n_iter_"):
            return None
        # Also where it never stopped: "auto" goes by the number of rows.
        recipe = clone(model).set_params(max_iter=model.n_iter_, early_stopping=False)
        return with_rounds(model, recipe, model.n_iter_, model.do_early_stopping_)
