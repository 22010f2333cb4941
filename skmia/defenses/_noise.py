"""Randomness that is a function of the query, so that asking twice gains nothing."""

import hashlib
from numbers import Real

import numpy as np
import pandas as pd
from scipy import sparse

from .._utils.tables import row_hashes
from .._utils.typing import Array, Table


def keyed_uniforms(key: bytes, X: Table, n_columns: int) -> Array:
    """Return numbers in (0, 1) that depend on the key and on each row's values.

    The container, the dtype and the other rows of the batch make no difference.
    """
    if sparse.issparse(X):
        X = X.toarray()
    if not hasattr(X, "iloc"):
        X = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
        X = X.reshape(len(X), -1)
    cells = np.column_stack([_hash_cells(c) for _, c in pd.DataFrame(X).items()])
    digests = b"".join(
        hashlib.shake_128(key + row.tobytes()).digest(4 * n_columns)
        for row in row_hashes(cells)
    )
    return (np.frombuffer(digests, "<u4").reshape(-1, n_columns) + 0.5) / 2**32


def _hash_cells(column: pd.Series) -> Array:
    if column.dtype.kind in "biuf":
        return _hash_numbers(column.to_numpy(float, na_value=np.nan))
    codes, values = pd.factorize(column)
    values = np.array([*values, np.nan], dtype=object)  # a missing cell has code -1
    is_number = np.array([isinstance(value, Real | np.bool_) for value in values])
    hashes = pd.util.hash_array(
        np.array([str(value) for value in values], dtype=object)
    )
    hashes[is_number] = _hash_numbers(values[is_number].astype(float))
    return hashes[codes]


def _hash_numbers(numbers: Array) -> Array:
    # Adding 0 turns -0.0 into 0.0.
    with np.errstate(over="ignore"):
        rounded = numbers.astype(np.float32) + np.float32(0)
    return np.where(np.isnan(numbers), np.uint64(0), pd.util.hash_array(rounded) | 1)
