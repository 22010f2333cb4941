"""scikit-learn's trees, forests and `GradientBoosting`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from .._utils.blocks import blocks
from .._utils.typing import Array, Estimator, Table
from .base import LEAF_SIZES, Family, Lever, Match, Reading, with_rounds
from .shapes import Trees, View

_LARGER_LEAVES = Lever("min_samples_leaf", 1, LEAF_SIZES)
_NODE_FIELDS = {
    *("left_child", "right_child", "feature", "threshold", "impurity"),
    *("n_node_samples", "weighted_n_node_samples", "missing_go_to_left"),
}
# Each out-of-bag answer is tried on every candidate. Any beyond these stay unread.
MAX_OUT_OF_BAG = 2000


class Forests(Family):
    library, classes = "sklearn", ("BaseForest", "BaseDecisionTree")
    levers = _LARGER_LEAVES, Lever("max_depth", None, (12, 8, 6, 4, 3))
    by_products = ("oob_*", "_sample_weight")

    def read(self, model: Estimator, view: View) -> Iterator[Reading]:
        for name in ("oob_prediction_", "oob_decision_function_"):
            if (stored := getattr(model, name, None)) is not None:
                found = view.then(partial(_out_of_bag, model, stored)).rows
                if found is not None:
                    yield Reading(name, found, stored[0].size)


class GradientBoosting(Family):
    library, classes = "sklearn", ("BaseGradientBoosting",)
    levers = _LARGER_LEAVES, Lever("max_depth", 3, (6, 4, 3, 2, 1))
    by_products = ("oob_*", "train_score_")

    def match(self, model: Estimator) -> Match | None:
        if not hasattr(model, "n_estimators_"):
            return None
        n_rounds, stops = model.n_estimators_, model.n_iter_no_change is not None
        recipe = clone(model).set_params(n_estimators=n_rounds, n_iter_no_change=None)
        return with_rounds(model, recipe, n_rounds, stops)


class CompiledTree(Family):
    library, classes = "sklearn", ("Tree",)

    def open(self, model: Any) -> Trees | None:
        state = model.__getstate__()
        is_known = state.keys() == {"max_depth", "node_count", "nodes", "values"}
        if not is_known or not _NODE_FIELDS.issuperset(state["nodes"].dtype.names):
            return None
        values = model.value.reshape(model.node_count, -1)
        return Trees(
            *(model.children_left, model.children_right),
            *(model.feature, model.threshold, values),
            count=model.n_node_samples,
            weight=model.weighted_n_node_samples,
            gain=model.impurity,
            route=model.decision_path,
        )


def _out_of_bag(forest: Estimator, stored: Array, X: Table) -> Array:
    """Return the candidates who alone would get one of the stored answers.

    The trees' seeds tell which trees left out the training row at each position.
    """
    stored = stored.reshape(len(stored), -1)[:MAX_OUT_OF_BAG, -1]
    is_out = np.ones((len(forest.estimators_), len(stored)))
    for tree, drawn in enumerate(forest.estimators_samples_):
        is_out[tree, drawn[drawn < len(stored)]] = 0
    is_known = is_out.any(axis=0)
    shares, stored = (
        is_out[:, is_known] / is_out.sum(axis=0)[is_known],
        stored[is_known],
    )
    leaves = forest.apply(X).T
    answers = np.transpose(
        [
            t.tree_.value[at, -1, -1]
            for t, at in zip(forest.estimators_, leaves, strict=True)
        ]
    )
    pairs = []
    for rows in blocks(len(answers), len(stored)):
        is_equal = np.abs(answers[rows] @ shares - stored) <= 1e-13 * np.abs(stored)
        pairs.append(np.argwhere(is_equal) + np.array([rows.start, 0]))
    records, positions = np.concatenate(pairs).T
    return np.unique(records[np.bincount(positions)[positions] == 1])
