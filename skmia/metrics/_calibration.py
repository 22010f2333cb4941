"""Binned calibration errors."""

import numpy as np
from numpy.typing import ArrayLike

from .._typing import Array
from ._bins import Forecasts, read_forecasts


def expected_calibration_error(
    y: ArrayLike,
    proba: ArrayLike,
    n_bins: int = 15,
    kind: str = "confidence",
    strategy: str = "uniform",
    labels: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Return the mean gap between stated probability and observed frequency.

    Below 0.05 is usually read as well calibrated. Treat that with care: wide
    bins hide errors that cancel, and few records add noise that reads as error.

    Parameters
    ----------
    y : array-like of shape (n_records,)
        True labels.
    proba : array-like of shape (n_records, n_classes) or (n_records,)
        Predicted probabilities; one column means the second of two classes.
    n_bins : int, default=15
        A bin includes its lower edge, and the last one includes 1.
    kind : {"confidence", "top_label", "classwise", "positive"}, default="confidence"
        What must be calibrated: the top probability; the same, for each predicted
        class apart; every class's probability, averaged over classes; or that of
        the second of two classes.
    strategy : {"uniform", "quantile"}, default="uniform"
        Bins of equal width or of equal mass. Equal probabilities share a bin.
    labels : array-like of shape (n_classes,), optional
        The class of each column. By default the sorted labels of `y`, or 0, 1, ...
        when some class is absent.
    sample_weight : array-like of shape (n_records,), optional
        A weight of 2 counts a record twice.

    Returns
    -------
    float

    Examples
    --------
    >>> round(expected_calibration_error([0, 0], [[0.9, 0.1], [0.8, 0.2]]), 3)
    0.15
    """
    groups = read_forecasts(y, proba, kind, labels, sample_weight)
    gaps, weights = _bin_gaps(groups, n_bins, strategy)
    return float(np.average(gaps, weights=weights))


def _bin_gaps(
    groups: list[Forecasts], n_bins: int, strategy: str
) -> tuple[Array, Array]:
    """Return the absolute gap and the weight of every bin that is not empty."""
    excess, weights = [], []
    for group in groups:
        _, index = group.bins(n_bins, strategy)
        excess.append(group.totals(index, group.stated - group.happened, n_bins))
        weights.append(group.totals(index, 1.0, n_bins))
    weight = np.concatenate(weights)
    filled = weight > 0
    return np.abs(np.concatenate(excess)[filled]) / weight[filled], weight[filled]
