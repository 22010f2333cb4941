"""scikit-learn's trees, forests and `GradientBoosting`."""

from typing import Any

from sklearn.base import clone

from .._utils.typing import Estimator
from .base import LEAF_SIZES, Family, Lever, Match, with_rounds
from .shapes import Trees

_LARGER_LEAVES = Lever("min_samples_leaf", 1, LEAF_SIZES)


class Forests(Family):
    library, classes = "sklearn", ("BaseForest", "BaseDecisionTree")
    levers = _LARGER_LEAVES, Lever("max_depth", None, (12, 8, 6, 4, 3))


class GradientBoosting(Family):
    library, classes = "sklearn", ("BaseGradientBoosting",)
    levers = _LARGER_LEAVES, Lever("max_depth", 3, (6, 4, 3, 2, 1))

    def match(self, model: Estimator) -> Match | None:
        if not hasattr(model, "n_estimators_"):
            return None
        n_rounds, stops = model.n_estimators_, model.n_iter_no_change is not None
        recipe = clone(model).set_params(n_estimators=n_rounds, n_iter_no_change=None)
        return with_rounds(model, recipe, n_rounds, stops)


class CompiledTree(Family):
    library, classes = "sklearn", ("Tree",)

    def open(self, model: Any) -> Trees:
        return Trees(
            *(model.children_left, model.children_right),
            *(model.feature, model.threshold, model.value[:, 0]),
            count=model.n_node_samples,
            weight=model.weighted_n_node_samples,
            gain=model.impurity,
            route=model.decision_path,
        )
