"""The traces at boosters' thresholds, which are the edges of a column's bins."""

import numpy as np
from scipy import sparse

from .._families import Trees, family_of
from .._families.rounding import cell_widths
from .._inventory import Part
from .._utils.tables import column_cells, n_rows
from .._utils.typing import Answers, Array, Table

# In a column with more distinct values than this share of the rows, two values are
# hardly ever symmetric about a threshold by chance.
FINE_COLUMN = 0.3
# How many values below a threshold are tried as its lower end.
MAX_SKIPPED = 12
# A moved threshold whose cell holds so many candidates could lie between any of them.
MIN_IN_CELL = 3
NAMES = ("splits_fine", "splits_coarse", "splits_sole", "splits_between")


def at_bin_edges(part: Part, X: Table) -> tuple[Answers, int]:
    """Return each record's traces, and how many thresholds the candidates explain."""
    X, trees = family_of(part.owner).rows_at_splits(part.owner, X), part.trees
    X = sparse.csc_array(X) if sparse.issparse(X) else X
    whole, n_explained = Trees.joined(trees), 0
    fine, coarse, sole, between = np.zeros((4, n_rows(X)))
    is_cut = (whole.left >= 0) & np.isfinite(whole.threshold)
    for position in np.unique(whole.feature[is_cut]).tolist():
        cuts = np.unique(whole.threshold[is_cut & (whole.feature == position)])
        cells = column_cells(X, position).astype(cuts.dtype)
        known = np.flatnonzero(np.isfinite(cells))
        values, of_record, n_holders = np.unique(
            cells[known], return_inverse=True, return_counts=True
        )
        if len(values) < 2:
            continue
        # A fine column's quantile can be a value too, and equals none by chance.
        is_fine = len(values) > FINE_COLUMN * len(cells)
        low, high, is_explained = _ends(
            values, cuts, trees[0].cuts_at_values or is_fine
        )
        if whole.count is None and whole.weight is None:
            is_explained |= _on_coarse_grid(cells, cuts)
        n_explained += int(is_explained.sum())
        is_end = np.isin(np.arange(len(values)), [low, high])
        (fine if is_fine else coarse)[known] += (is_end / n_holders)[of_record]
        sole[known] += (is_end & (n_holders == 1))[of_record]
        if not trees[0].cuts_at_values:
            opened, closed = (
                np.bincount(e, minlength=len(values)) for e in (low, high)
            )
            between[known] += ((np.cumsum(opened - closed) > 0) & ~is_end)[of_record]
    traces = fine, coarse, 1.0 * (sole > 0) * (between == 0), 1.0 * (between > 0)
    return dict(zip(NAMES, traces, strict=True)), n_explained


def _on_coarse_grid(cells: Array, cuts: Array) -> Array:
    """Tell the stripped thresholds that could stand for any of many values."""
    cells, reach = np.sort(cells), cell_widths(cuts) / 2
    n_within = cells.searchsorted(cuts + reach, "right") - cells.searchsorted(
        cuts - reach
    )
    return n_within >= MIN_IN_CELL


def _ends(values: Array, cuts: Array, may_be_values: bool) -> tuple[Array, ...]:
    """Return the positions of the nearest two values that each cut lies midway between.

    Where a cut is itself a value, that stands for both. Cuts without any are left out;
    the last array tells those with one.
    """
    values, rounding = values.astype(float), 2 * np.finfo(cuts.dtype).eps
    low = values.searchsorted(cuts, "right")[:, None] - 1 - np.arange(MAX_SKIPPED)
    below = values.take(low, mode="clip")
    mirror, error = (
        2 * cuts[:, None] - below,
        rounding * (abs(below) + abs(cuts[:, None])),
    )
    high = values.searchsorted(mirror - error).clip(max=len(values) - 1)
    fits = (low >= 0) & (np.abs(values[high] - mirror) <= error)
    fits &= (high > low) | may_be_values
    first = np.flatnonzero(fits.any(axis=1)), fits.argmax(axis=1)[fits.any(axis=1)]
    return low[first], high[first], fits.any(axis=1)
