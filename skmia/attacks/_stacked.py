"""One attack that combines the others."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from .._outputs import ModelOutputs
from .._utils.caveats import Caveats
from .._utils.typing import Array
from ..metrics import prediction_entropy
from ._crossfit import CrossFittedAttack, Featurizer, Scorer
from ._lira import LiRAAttack
from ._logistic import fit_logistic
from ._metric import modified_entropy_score
from ._references import few_references, reference_blocks, snap
from ._rmia import RMIAAttack

# Prior standard deviations of the weights of (linear terms, products), from
# cautious to bold. The first feature is free, so that with little to learn from,
# the attack falls back on the single attack that needs the fewest models.
PRIOR_SCALES = ((0.05, 0.005), (0.15, 0.02), (0.5, 0.08))


class StackedAttack(CrossFittedAttack):
    """Combine LiRA, RMIA and the metric scores into one attack.

    A logistic regression with pairwise products weighs those scores, given each
    record's reference statistics. Each fold of records is scored with weights
    learned from the other folds, and a named target with weights learned from its
    references, so its TPR is not the luckiest of many tries. The score is the
    log-odds of membership at equal priors.

    Parameters
    ----------
    n_folds : int, default=4
        How many folds the records are split into.
    fpr : float, default=0.01
        The false-positive rate for `fit` and `score`.

    Attributes
    ----------
    threshold_ : float
        Scores above it are guessed to be members.
    """

    def __init__(self, *, n_folds: int = 4, fpr: float = 0.01) -> None:
        self.n_folds = n_folds
        self.fpr = fpr

    def _featurizer(self, outputs: ModelOutputs) -> Featurizer:
        centre, unit = 0.0, 1.0
        if outputs.signal_name != "log_odds":
            sample = outputs.signals[:, :8]
            centre, unit = float(np.median(sample)), float(sample.std()) or 1.0
        class_shares = None
        if outputs.labels is not None:
            class_shares = np.bincount(outputs.labels) / len(outputs)
        return partial(
            _features,
            centre=centre,
            unit=unit,
            class_shares=class_shares,
            has_proba=outputs.proba is not None and outputs.targets.proba is not None,
        )

    def _caveats(self, outputs: ModelOutputs) -> Caveats:
        return few_references(outputs, 2)

    def _learn(self, features: Array, is_member: Array) -> Scorer:
        mean, spread = features.mean(axis=0), features.std(axis=0)
        spread[spread < 1e-9] = np.inf
        standard = (features - mean) / spread
        low, high = standard.min(axis=0), standard.max(axis=0)
        linear, quadratic, intercept = _fit_quadratic(standard, is_member)
        intercept -= np.log(is_member.sum() / (~is_member).sum())

        def score(rows: Array) -> Array:
            rows = (rows - mean) / spread
            # Products must not turn the score around beyond what they were fitted on.
            held = np.clip(rows, low, high)
            products = np.einsum("ri,ri->r", held @ quadratic, held)
            return rows @ linear + products + intercept

        return score


def _features(
    outputs: ModelOutputs,
    *,
    centre: float,
    unit: float,
    class_shares: Array | None,
    has_proba: bool,
) -> Iterator[tuple[slice, Array]]:
    """Yield the features of each block of targets; arcsinh tames their tails."""
    targets, lira = outputs.targets, LiRAAttack()
    unpooled = [LiRAAttack(variance=kind) for kind in ("record", "global")]
    rmia = RMIAAttack()._ratios(outputs) if outputs.signal_name == "log_odds" else None
    for block in reference_blocks(outputs, needed=2):
        inside, out = block.inside, block.outside
        offset = block.origin - centre
        scores = [attack._ratio(block) for attack in (lira, *unpooled)]
        scores += [
            lira._standardized(block),
            (block.values + offset) / unit,
            (inside.mean + offset) / unit,
            (out.mean + offset) / unit,
            (inside.mean - out.mean) / unit,
            (block.values - (inside.mean + out.mean) / 2) / unit,
            *(np.sqrt(s.scatter / np.maximum(s.dof, 1)) / unit for s in (inside, out)),
        ]
        columns = [np.arcsinh(block.flatten(snap(score))) for score in scores]
        # For log-odds and radii, whether the prediction is right.
        columns.append(targets.signals[:, block.models] > 0)
        if rmia is not None:
            columns.insert(0, np.arcsinh(3 * np.log(next(rmia)[1] + 1e-9)))
        if has_proba and targets.proba is not None:
            proba = targets.proba[:, block.models]
            columns.append(prediction_entropy(proba))
            if proba.shape[2] > 2:  # with two classes, the signal says it all
                columns.append(proba.max(axis=2))
                columns.append(np.arcsinh(modified_entropy_score(proba, outputs)))
        if class_shares is not None:
            columns.append(class_shares[outputs.labels][:, None])
        yield block.models, np.stack(np.broadcast_arrays(*columns), axis=2)


def _fit_quadratic(features: Array, is_member: Array) -> tuple[Array, Array, float]:
    n_linear = features.shape[1]
    first, second = np.triu_indices(n_linear)
    columns = np.ascontiguousarray(features.T)
    terms = np.vstack([columns, columns[first] * columns[second]]).T
    priors = (
        np.r_[1, [linear] * (n_linear - 1), [product] * len(first)]
        for linear, product in PRIOR_SCALES
    )
    weights = fit_logistic(terms, is_member.astype(float), priors)
    quadratic = np.zeros((n_linear, n_linear))
    quadratic[first, second] = weights[n_linear:-1]
    return weights[:n_linear], quadratic, float(weights[-1])
