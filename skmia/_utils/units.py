"""Rows that belong to one person, or to another unit of membership."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from .typing import Array


def number_units(labels: ArrayLike) -> Array:
    """Number the units from 0 in order of appearance, which forgets their labels."""
    return pd.factorize(np.asarray(labels))[0]


def read_units(labels: ArrayLike | None, n_rows: int) -> Array | None:
    """Check a user's `units`, and number them; None if each row is its own unit."""
    if labels is None:
        return None
    # As objects, so that a list's 1 and "1" stay apart and its NaN stays missing.
    labels = np.asarray(labels, dtype=object if isinstance(labels, list) else None)
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"units needs one label for each of the {n_rows} rows; got shape "
            f"{labels.shape}. Pass the column itself, not its name. For a trained "
            "model, list the training rows and then the test rows."
        )
    units = number_units(labels.ravel())
    if (is_missing := units < 0).any():
        raise ValueError(
            f"units has {is_missing.sum()} missing labels, the first in row "
            f"{is_missing.argmax()}. Drop those rows, or give each a label of its own."
        )
    return units if units.max(initial=-1) + 1 < n_rows else None


def first_rows(units: Array) -> Array:
    """Return the position of each unit's first row, in ascending order."""
    return np.sort(np.unique(units, return_index=True)[1])


def sum_by_unit(values: Array, units: Array) -> Array:
    """Add up the rows of each unit, in the order of `first_rows`."""
    rows = np.arange(len(units))
    is_row_of = sparse.csr_array((np.ones(len(units)), (number_units(units), rows)))
    sums = is_row_of @ values.reshape(len(values), -1)
    return sums.reshape(len(sums), *values.shape[1:])


def mean_by_unit(values: Array, units: Array) -> Array:
    sizes = np.bincount(number_units(units))
    return sum_by_unit(values, units) / sizes.reshape(-1, *[1] * (values.ndim - 1))
