"""scikit-learn's histogram boosters."""

from typing import Any

import numpy as np
from sklearn.base import clone

from .._utils.typing import Estimator
from .base import LEAF_SIZES, Family, Lever, Match, with_rounds
from .shapes import Trees

_SPLIT_FIELDS = {
    *("left", "right", "is_leaf", "feature_idx", "num_threshold", "bin_threshold"),
    *("missing_go_to_left", "is_categorical", "bitset_idx", "depth"),
}


class HistogramBoosting(Family):
    library, classes = "sklearn", ("BaseHistGradientBoosting",)
    levers = (
        Lever("max_leaf_nodes", 31, (31, 16, 8, 5, 3, 2)),
        Lever("min_samples_leaf", 20, LEAF_SIZES),
    )
    n_queries = 10
    by_products = ("train_score_", "validation_score_")

    def match(self, model: Estimator) -> Match | None:
        if not hasattr(model, "n_iter_"):
            return None
        # Also where it never stopped: "auto" goes by the number of rows.
        recipe = clone(model).set_params(max_iter=model.n_iter_, early_stopping=False)
        return with_rounds(model, recipe, model.n_iter_, model.do_early_stopping_)


class Bins(Family):
    library, classes, by_products = "sklearn", ("_BinMapper",), ("bin_thresholds_",)


class Predictor(Family):
    library, classes = "sklearn", ("TreePredictor",)

    def open(self, model: Any) -> dict[str, Any] | None:
        nodes = model.nodes
        if {*nodes.dtype.names} != _SPLIT_FIELDS | {"value", "count", "gain"}:
            return None
        left, right = (nodes[side].astype(int) for side in ("left", "right"))
        trees = Trees(
            np.where(nodes["is_leaf"], -1, left),
            np.where(nodes["is_leaf"], -1, right),
            nodes["feature_idx"],
            np.where(nodes["is_categorical"], np.nan, nodes["num_threshold"]),
            nodes["value"],
            count=nodes["count"],
            gain=nodes["gain"],
        )
        return vars(model) | {"nodes": trees}
