"""Binned calibration errors."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ._bins import read_forecasts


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
    `debiased_calibration_error` avoids that choice.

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

    See Also
    --------
    debiased_calibration_error : Without the sampling noise, and with an interval.
    reliability_curve : The bins themselves.

    Notes
    -----
    Read more in the :doc:`guide </guide/uncertainty>`.

    Examples
    --------
    >>> round(expected_calibration_error([0, 0], [[0.9, 0.1], [0.8, 0.2]]), 3)
    0.15
    """
    curve = reliability_curve(
        y, proba, n_bins, kind, strategy, labels, sample_weight=sample_weight
    )
    return float((_gaps(curve) * curve["count"]).sum() / curve["count"].sum())


def maximum_calibration_error(
    y: ArrayLike,
    proba: ArrayLike,
    n_bins: int = 15,
    kind: str = "confidence",
    strategy: str = "uniform",
    labels: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Return the largest gap of any bin, however few records it holds.

    Parameters
    ----------
    y, proba, n_bins, kind, strategy, labels, sample_weight : object
        As in `expected_calibration_error`.

    Returns
    -------
    float

    See Also
    --------
    expected_calibration_error : The mean gap over the bins.

    Notes
    -----
    Read more in the :doc:`guide </guide/uncertainty>`.

    Examples
    --------
    >>> round(maximum_calibration_error([0, 0], [[0.9, 0.1], [0.8, 0.2]]), 3)
    0.2
    """
    curve = reliability_curve(
        y, proba, n_bins, kind, strategy, labels, sample_weight=sample_weight
    )
    return float(_gaps(curve).max())


def reliability_curve(
    y: ArrayLike,
    proba: ArrayLike,
    n_bins: int = 15,
    kind: str = "confidence",
    strategy: str = "uniform",
    labels: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
) -> pd.DataFrame:
    """Return stated probability and observed frequency, bin by bin.

    Parameters
    ----------
    y, proba, n_bins, kind, strategy, labels, sample_weight : object
        As in `expected_calibration_error`.

    Returns
    -------
    DataFrame
        `n_bins` rows for each class `label` that `kind` judges apart (None for
        "confidence"), with the edges `lower` and `upper`, the weighted `count`,
        and the means `stated` and `observed`, which are NaN in an empty bin.

    See Also
    --------
    expected_calibration_error : The mean gap over the bins.
    skmia.plotting.ReliabilityDisplay : Draws this curve.

    Notes
    -----
    Read more in the :doc:`guide </guide/uncertainty>`.

    Examples
    --------
    >>> curve = reliability_curve([1, 1, 0], [0.9, 0.8, 0.2], 3, "positive")
    >>> curve["count"].tolist()
    [1.0, 0.0, 2.0]
    """
    pieces = []
    for group in read_forecasts(y, proba, kind, labels, sample_weight):
        edges, index = group.bins(n_bins, strategy)
        count = group.totals(index, 1.0, n_bins)
        divisor = np.where(count > 0, count, np.nan)
        columns = {
            "label": group.label,
            "lower": edges[:-1],
            "upper": edges[1:],
            "count": count,
            "stated": group.totals(index, group.stated, n_bins) / divisor,
            "observed": group.totals(index, group.happened, n_bins) / divisor,
        }
        pieces.append(pd.DataFrame(columns))
    return pd.concat(pieces, ignore_index=True)


def _gaps(curve: pd.DataFrame) -> pd.Series:
    return (curve["stated"] - curve["observed"]).abs()
