"""Turn predictions into forecasts of yes/no events, and sort those into bins."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._utils.labels import as_labels, classes_of_columns, to_columns
from .._utils.typing import Array
from .._utils.validation import (
    check_count,
    check_option,
    check_probabilities,
    check_same_length,
)

KINDS = ("confidence", "top_label", "classwise", "positive")
STRATEGIES = ("uniform", "quantile")


@dataclass(frozen=True)
class Forecasts:
    """Stated probabilities of one kind of event, and whether it happened."""

    stated: Array
    happened: Array
    weight: Array
    rows: Array
    label: object = None

    def bins(self, n_bins: int, strategy: str) -> tuple[Array, Array]:
        """Return the bins' edges, and the bin of each forecast."""
        check_count(n_bins, "n_bins")
        check_option(strategy, "strategy", STRATEGIES)
        edges = np.linspace(0, 1, n_bins + 1)
        if strategy == "uniform":
            # The margin keeps 0.3 out of the bin that ends at 0.30000000000000004.
            return edges, np.searchsorted(edges[1:-1] - 1e-12, self.stated)
        order = np.argsort(self.stated)
        mass = np.cumsum(self.weight[order])
        first = np.searchsorted(mass, edges[1:-1] * mass[-1] * (1 + 1e-12), "right")
        edges[1:-1] = self.stated[order][first]
        return edges, np.searchsorted(edges[1:-1], self.stated, "right")

    def totals(self, index: Array, values: ArrayLike, n_bins: int) -> Array:
        return np.bincount(index, self.weight * values, minlength=n_bins)


def read_forecasts(
    y: ArrayLike,
    proba: ArrayLike,
    kind: str,
    labels: ArrayLike | None,
    sample_weight: ArrayLike | None,
) -> list[Forecasts]:
    """Return the groups of forecasts that `kind` of calibration judges apart."""
    check_option(kind, "kind", KINDS)
    y, proba = as_labels(y), np.asarray(proba, dtype=float)
    if proba.ndim == 1:
        proba = np.column_stack([1 - proba, proba])
    proba = check_probabilities(proba)
    weight = _check_weights(sample_weight, len(y))
    check_same_length(y=len(y), proba=len(proba), sample_weight=len(weight))
    n_classes = proba.shape[-1]
    if labels is None:
        labels = classes_of_columns(y, n_classes, "Pass labels=model.classes_.")
    classes = np.asarray(labels)
    if proba.ndim != 2 or len(classes) != n_classes:
        raise ValueError(
            f"proba needs one column for each of the {len(classes)} labels; got "
            f"shape {proba.shape}."
        )
    if kind == "positive" and n_classes != 2:
        raise ValueError(
            f'kind="positive" needs two classes; got {n_classes}. Use "classwise".'
        )
    true, top = to_columns(y, classes), proba.argmax(axis=1)
    counted = np.flatnonzero(weight > 0)

    def forecasts(rows: Array, column: Array | int, label: object) -> Forecasts:
        happened = true[rows] == column
        return Forecasts(proba[rows, column], happened, weight[rows], rows, label)

    if kind == "confidence":
        return [forecasts(counted, top[counted], None)]
    if kind == "top_label":
        return [
            forecasts(counted[top[counted] == k], k, classes[k])
            for k in np.unique(top[counted])
        ]
    columns = [1] if kind == "positive" else range(n_classes)
    return [forecasts(counted, k, classes[k]) for k in columns]


def _check_weights(sample_weight: ArrayLike | None, n_records: int) -> Array:
    if sample_weight is None:
        return np.ones(n_records)
    weight = np.asarray(sample_weight, dtype=float)
    is_valid = weight.ndim == 1 and np.isfinite(weight).all() and (weight >= 0).all()
    if not is_valid or not weight.any():
        raise ValueError(
            "sample_weight must hold one finite, non-negative number per record, "
            "not all of them 0."
        )
    return weight
