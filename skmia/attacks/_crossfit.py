"""Attacks that learn their score, never from the membership that they guess."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from .._outputs import ModelOutputs
from .._utils.random import stream
from .._utils.sharing import sharing
from .._utils.typing import Array
from .._utils.validation import check_both_sides, check_count
from ._base import BaseAttack
from ._references import gather_scores, snap

# More pairs of a record and a model than this add time, but no strength.
MAX_TRAINING_CELLS = 40_000

# Yields blocks of targets, each with features of shape (records, targets, features).
Featurizer: TypeAlias = Callable[[ModelOutputs], Iterator[tuple[slice, Array]]]
Scorer: TypeAlias = Callable[[Array], Array]


class CrossFittedAttack(BaseAttack):
    """Each fold of records is scored by what was learned from the other folds.

    A named target is scored by what was learned from its references alone.
    """

    n_folds: int

    @abstractmethod
    def _featurizer(self, outputs: ModelOutputs) -> Featurizer:
        """Return what describes any subset of these outputs in one same way."""

    @abstractmethod
    def _learn(self, features: Array, is_member: Array) -> Scorer:
        """Fit on rows of features, and return what scores other such rows."""

    def score_records(self, outputs: ModelOutputs) -> Array:
        """Score each record against each target; see `BaseAttack.score_records`."""
        n_folds = check_count(self.n_folds, "n_folds", 2)
        if len(outputs) < n_folds:
            raise ValueError(
                f"Cross-fitting needs at least n_folds={n_folds} records; got "
                f"{len(outputs)}."
            )
        featurize = self._featurizer(outputs)
        # By content, so that the order of the records is irrelevant.
        order = np.lexsort(outputs.signals[:, :8].T)
        if outputs.target is None:
            folds = [order[fold::n_folds] for fold in range(n_folds)]
            lessons = [order[np.isin(order, fold, invert=True)] for fold in folds]
        else:
            folds = lessons = [order]
        scorers = [
            self._learn(*_examples(outputs.references, rows, featurize))
            for rows in lessons
        ]

        def score(features: Array) -> Array:
            scores = np.empty(features.shape[:2])
            for rows, scorer in zip(folds, scorers, strict=True):
                flat = features[rows].reshape(-1, features.shape[2])
                scores[rows] = scorer(flat).reshape(len(rows), -1)
            return snap(scores)

        return gather_scores(outputs, ((m, score(f)) for m, f in featurize(outputs)))


def _examples(
    references: ModelOutputs, rows: Array, featurize: Featurizer
) -> tuple[Array, Array]:
    """Return features and membership, computed from `rows` alone."""
    # Many models leave room for few records, which would not represent the pool.
    enough = max(4000, MAX_TRAINING_CELLS // references.shape[1])
    subset = references[rows[:: -(-len(rows) // enough)]]
    features, is_member = [], []
    with sharing({}):  # nothing else needs this subset's statistics
        for models, block in featurize(subset):
            features.append(block.reshape(-1, block.shape[2]))
            is_member.append(subset.membership[:, models].ravel())
            if models.stop * len(subset) >= MAX_TRAINING_CELLS:
                break
    X, y = np.concatenate(features), np.concatenate(is_member)
    check_both_sides(y, "The reference models' membership")
    kept = stream(0).permutation(len(y))[:MAX_TRAINING_CELLS]
    return X[kept], y[kept]
