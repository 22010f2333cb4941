"""What the trees in a model's file say about each record."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.tree import BaseDecisionTree

from .._estimators.contents import walk
from .._estimators.pipeline import input_of_last_step, last_step
from .._utils.labels import as_labels
from .._utils.typing import Answers, Array, Estimator, Table

# In a column with more distinct values than this share of the rows, two values are
# hardly ever symmetric about a threshold by chance.
FINE_COLUMN = 0.3


@dataclass(frozen=True)
class TreeSplits:
    """A probe of the file: the traces that each record left in scikit-learn's trees.

    A tree puts a threshold midway between two training values. So two records of one
    node that lie symmetrically about it were probably trained on, and one between
    them was not. A leaf also tells how many training rows of each class it got, which
    the candidates that fall in it must share.

    It reads the trees, forests and `GradientBoosting` models of scikit-learn, also
    in Pipelines and wrappers, and gives nothing for other models.

    See Also
    --------
    Neighbours : A probe that needs only the model's answers.
    skmia.risk.stored_rows : Finds whole rows in a model's file.

    Notes
    -----
    Read more in the :doc:`guide </guide/attacker>`.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> tree = DecisionTreeClassifier().fit([[1], [9]], [0, 1])
    >>> TreeSplits()(tree, [[1], [3], [9]], [0, 0, 1])["splits_fine"] > 0
    array([ True, False,  True])
    """

    __name__ = "tree_splits"

    def __call__(self, model: Estimator, X: Table, y: ArrayLike) -> Answers:
        totals: Answers = {}
        labels = as_labels(y)
        if hasattr(model, "classes_"):
            classes = pd.Index(model.classes_).get_indexer(labels)
        else:
            classes = np.full(len(labels), -1)
        for trees, rows in _trees_with_rows(model, X):
            is_fine = _share_distinct(rows) > FINE_COLUMN
            for tree, columns in trees:
                own = (
                    rows if columns is None else np.ascontiguousarray(rows[:, columns])
                )
                fine = is_fine if columns is None else is_fine[columns]
                traces = _at_splits(tree, own, fine) | _in_leaves(tree, own, classes)
                totals = {k: totals.get(k, 0) + v for k, v in traces.items()}
        return {name: np.log1p(total) for name, total in totals.items()}


def _trees_with_rows(model: Estimator, X: Table) -> Iterator[tuple[list[Any], Array]]:
    """Yield trees with the columns that each takes, and the rows as they see them."""
    if not any(map(_is_tree, walk(model))):
        return
    model, X = last_step(model), input_of_last_step(model, X)
    members = [model] if _is_tree(model) else _members(model)
    subsets = getattr(model, "estimators_features_", [None] * len(members))
    trees, width = [], np.shape(X)[1]
    for member, columns in zip(members, subsets, strict=False):
        if not _is_tree(member):
            if columns is None and getattr(member, "n_features_in_", width) == width:
                yield from _trees_with_rows(member, X)
        elif member.n_features_in_ == (width if columns is None else len(columns)):
            trees.append((member.tree_, columns))
    if trees:
        dense = X.toarray() if sparse.issparse(X) else X
        yield trees, np.ascontiguousarray(dense, dtype=np.float32)


def _is_tree(value: object) -> bool:
    return isinstance(value, BaseDecisionTree) and hasattr(value, "tree_")


def _members(model: Estimator) -> list[Estimator]:
    """Return the estimators that a model holds directly."""
    found = walk(model, stop_at=lambda value: value is not model and _predicts(value))
    held = [value for value in found if value is not model and _predicts(value)]
    return [member for member in held if any(map(_is_tree, walk(member)))]


def _predicts(value: object) -> bool:
    return hasattr(value, "predict") or hasattr(value, "predict_proba")


def _share_distinct(rows: Array) -> Array:
    return (np.diff(np.sort(rows, axis=0), axis=0) > 0).sum(axis=0) / len(rows)


def _at_splits(tree: Any, rows: Array, is_fine: Array) -> Answers:
    paths = tree.decision_path(rows)
    record, node = np.repeat(np.arange(len(rows)), np.diff(paths.indptr)), paths.indices
    is_split = tree.feature[node] >= 0
    record, node = record[is_split], node[is_split]
    column = tree.feature[node]
    offset = rows[record, column] - tree.threshold[node]
    is_known = np.isfinite(offset)
    record, node, column, offset = (a[is_known] for a in (record, node, column, offset))
    distance, is_right = np.abs(offset), offset > 0

    # Records of one node at one distance from its threshold, counted on each side.
    ring = pd.factorize(distance.view(np.int64) ^ node)[0]
    n_right = np.bincount(ring, is_right)[ring]
    n_left = np.bincount(ring)[ring] - n_right
    is_mirrored = (n_left > 0) & (n_right > 0)
    nearest = np.full(tree.node_count, np.inf)
    np.minimum.at(nearest, node[is_mirrored], distance[is_mirrored])
    # At least one of the records that share an end was trained on.
    is_end = distance == nearest[node]
    credit = is_end / np.where(is_right, n_right, n_left)
    is_between = (distance < nearest[node]) & np.isfinite(nearest[node])

    def total(weights: Array) -> Array:
        return np.bincount(record, weights, len(rows))

    is_ruled_out = total(is_between) > 0
    return {
        "splits_fine": total(credit * is_fine[column]),
        "splits_coarse": total(credit * ~is_fine[column]),
        "splits_sole": ((total(credit == 1) > 0) & ~is_ruled_out).astype(float),
        "splits_between": is_ruled_out.astype(float),
    }


def _in_leaves(tree: Any, rows: Array, classes: Array) -> Answers:
    """Compare the training rows of a record's leaf and class with the candidates."""
    leaf, shares = tree.apply(rows), tree.value[:, 0]
    n_trained = tree.n_node_samples[leaf].astype(float)
    of_leaf = np.minimum(1, n_trained / np.bincount(leaf)[leaf])
    of_class = of_leaf
    if shares.shape[1] > classes.max() and shares.shape[1] > 1:
        cell = pd.factorize(leaf * (shares.shape[1] + 1) + classes)[0]
        n_alike = n_trained * shares[leaf, classes] * (classes >= 0)
        of_class = np.minimum(1, n_alike / np.bincount(cell)[cell])
    return {
        "leaf_trained": of_leaf,
        "leaf_trained_alike": of_class,
        "leaf_all_trained": (of_class == 1).astype(float),
    }
