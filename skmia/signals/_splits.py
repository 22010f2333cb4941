"""What the trees in a model's file say about each record."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from .._families import Trees
from .._inventory import walk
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
        prepared: dict[Any, tuple[Array, Array]] = {}
        for node in walk(model, X):
            tree, view = node.value, node.view
            if not isinstance(tree, Trees) or tree.route is None:
                continue
            if np.shape(view.rows)[1:] != (node.owner.n_features_in_,):
                continue
            if view not in prepared:
                dense = view.rows.toarray() if sparse.issparse(view.rows) else view.rows
                rows = np.ascontiguousarray(dense, dtype=np.float32)
                prepared = {view: (rows, _share_distinct(rows) > FINE_COLUMN)}
            rows, is_fine = prepared[view]
            paths = tree.route(rows)
            traces = _at_splits(tree, paths, rows, is_fine)
            traces |= _in_leaves(tree, paths.indices[paths.indptr[1:] - 1], classes)
            totals = {k: totals.get(k, 0) + v for k, v in traces.items()}
        return {name: np.log1p(total) for name, total in totals.items()}


def _share_distinct(rows: Array) -> Array:
    return (np.diff(np.sort(rows, axis=0), axis=0) > 0).sum(axis=0) / len(rows)


def _at_splits(tree: Trees, paths: Any, rows: Array, is_fine: Array) -> Answers:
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
    nearest = np.full(len(tree.left), np.inf)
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


def _in_leaves(tree: Trees, leaf: Array, classes: Array) -> Answers:
    """Compare the training rows of a record's leaf and class with the candidates."""
    shares, n_trained = tree.value, np.asarray(tree.count)[leaf].astype(float)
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
