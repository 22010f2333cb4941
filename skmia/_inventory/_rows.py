"""Find rows among the tables that a fitted object holds."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial import KDTree

from .._utils.random import stream
from .._utils.tables import as_frame, n_rows, row_hashes, with_columns
from .._utils.typing import Array, Estimator, Table
from ._walk import is_table, objects
from ._watch import inner_views

# As a share of a column's largest value: single precision, and a little arithmetic.
TOLERANCE = 2e-6
N_PROJECTIONS = 6
# Stands for a missing cell, outside the range of scaled ones.
MISSING = 2.5
# The share of columns that must agree where a table has some of its own.
MIN_SHARED_COLUMNS = 0.6


def find_stored(model: Estimator, X: Table, *, min_rows: int = 1) -> Array:
    """Tell for each row whether a table of at least `min_rows` in `model` has it."""
    is_stored = np.zeros(n_rows(X), dtype=bool)
    unexplained = []
    for table in _held_tables(model):
        if table.shape[0] >= min_rows:
            found = _match(table, with_columns(X))
            is_stored |= found
            if not found.any() and _tells_rows_apart(table):
                unexplained.append(table)
    if unexplained:
        views = inner_views(model, X, {table.shape[1] for table in unexplained})
        for table in unexplained:
            for view in views:
                is_stored |= _match(table, view)
    return is_stored


def has_table_of(model: Estimator, n: int) -> bool:
    """Tell whether it holds several numbers for each of `n` things."""
    shapes = (tuple(value.shape) for value in objects(model) if is_table(value))
    return any(n in shape and np.prod(shape) > n for shape in shapes)


def _held_tables(model: Estimator) -> Iterator[Table]:
    for value in filter(is_table, objects(model)):
        if hasattr(value, "detach"):
            if value.requires_grad:  # a network's weights
                continue
            value = value.squeeze() if value.ndim > 2 else value
        if len(value.shape) == 2 and min(value.shape) > 0:
            yield value


def _tells_rows_apart(table: Table) -> bool:
    """A table of labels or of zeros would match some variable for every row."""
    n_distinct = len(np.unique(row_hashes(_numbers(table)[:1000])))
    return bool(n_distinct >= np.clip(table.shape[0] / 2, 2, 30))


def _match(table: Table, view: Table) -> Array:
    """Tell which rows of `view` are in `table`."""
    if view is None:
        return np.zeros(1, dtype=bool)
    table, view = _aligned(table, view)
    if table.shape[1] != view.shape[1]:
        return np.zeros(1, dtype=bool)
    held, rows = _scaled(_numbers(table), _numbers(view))
    is_found = _is_in(rows, held)
    if is_found.any() or sparse.issparse(held) or sparse.issparse(rows):
        return is_found
    return _match_in_part(held, rows)


def _match_in_part(held: Array, rows: Array) -> Array:
    """Leave out columns that differ between training and asking, such as a salt."""
    shared = [
        _is_in(rows[:, [column]], held[:, [column]]).mean() > 0.1
        for column in range(min(held.shape[1], 1000))
    ]
    columns = np.flatnonzero(shared)
    if not MIN_SHARED_COLUMNS * held.shape[1] <= len(columns) < held.shape[1]:
        return np.zeros(len(rows), dtype=bool)
    held, rows = held[:, columns], rows[:, columns]
    # Without the column that tells people apart, strangers would match as well.
    is_distinct = len(np.unique(held, axis=0)) > max(20, 0.99 * len(held))
    is_explained = len(held) > 20 and _is_in(held, rows).mean() > 0.95
    return _is_in(rows, held) & (is_distinct or is_explained)


def _aligned(table: Table, view: Table) -> tuple[Table, Table]:
    """Frames match by name, since one may have other columns too, such as the label."""
    if not (hasattr(table, "columns") and hasattr(view, "columns")):
        return table, view
    table, view = as_frame(table), as_frame(view)
    if not (table.columns.is_unique and view.columns.is_unique):
        return table, view
    shared = view.columns.intersection(table.columns)
    if len(shared) < MIN_SHARED_COLUMNS * table.shape[1]:
        return table, view
    return table[shared], view[shared]


def _numbers(table: Table) -> Any:
    if sparse.issparse(table):
        return sparse.csr_array(table, dtype=float)
    if hasattr(table, "detach"):
        return table.detach().cpu().to_dense().double().numpy()
    if isinstance(table, np.ndarray) and table.dtype.kind in "biuf":
        return np.asarray(table, dtype=float)
    columns = (column for _, column in as_frame(table).infer_objects().items())
    return np.column_stack(list(map(_column_numbers, columns)))


def _column_numbers(column: pd.Series) -> Array:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object).infer_objects()
    if column.dtype.kind in "biuf":
        return column.to_numpy(dtype=float, na_value=np.nan)
    hashes = pd.util.hash_array(column.astype(str).to_numpy(dtype=object))
    return np.where(column.isna(), np.nan, 1 + hashes / 2.0**64)


def _scaled(*tables: Any) -> list[Any]:
    """Divide each column by its largest size in the first table."""
    if any(map(sparse.issparse, tables)):
        tables = tuple(sparse.csr_array(table, copy=True) for table in tables)
        for table in tables:
            np.nan_to_num(table.data, False, MISSING, MISSING, MISSING)
        largest = abs(tables[0]).max(axis=0).toarray().ravel()
        return [t @ sparse.diags(1 / np.where(largest > 0, largest, 1)) for t in tables]
    largest = np.abs(np.nan_to_num(tables[0], posinf=0, neginf=0)).max(axis=0)
    divisor = np.where(largest > 1e-12, largest, 1)
    return [
        np.nan_to_num(t / divisor, False, MISSING, MISSING, MISSING) for t in tables
    ]


def _is_in(rows: Any, held: Any) -> Array:
    """Compare a few random projections, which sparse and wide tables allow too."""
    width = held.shape[1]
    directions = stream(0).normal(size=(width, N_PROJECTIONS)) / np.sqrt(width)
    tree = KDTree(np.unique(held @ directions, axis=0))
    distances, _ = tree.query(
        rows @ directions, p=np.inf, distance_upper_bound=TOLERANCE
    )
    return np.isfinite(distances)
