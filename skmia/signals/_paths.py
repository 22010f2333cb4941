"""Valid rows on the way from one record to another."""

import numpy as np
import pandas as pd
from scipy import sparse

from .._utils.tables import as_frame, is_polars
from .._utils.typing import Array, Table


class Paths:
    """Make rows whose every cell is copied from the same column of a real row.

    So types, categories and integer values stay as the model knows them. Numbers
    move through the values that lie between. Anything else jumps, and columns
    that belong together jump together.
    """

    def __init__(self, X: Table) -> None:
        self._like = X
        if is_polars(X):
            X = as_frame(X)
        elif not hasattr(X, "iloc"):
            X = X.toarray() if sparse.issparse(X) else np.asarray(X)
        if X.ndim != 2:
            raise ValueError(
                f"Perturbing needs a table of rows and columns; got shape {X.shape}. "
                "For text or images, pass a signal of your own."
            )
        self._table, frame = X, pd.DataFrame(X).infer_objects()
        columns = [frame.iloc[:, position] for position in range(frame.shape[1])]
        self.n_columns = len(columns)
        self._group = _find_groups(columns)
        is_alone = np.bincount(self._group)[self._group] == 1
        self._sorted = {
            position: _sort(column)
            for position, column in enumerate(columns)
            if is_alone[position]
            and column.dtype.kind in "iuf"
            and column.nunique() > 2
        }

    def rows(
        self, start: Array, end: Array, progress: Array, rng: np.random.Generator
    ) -> Table:
        """Return the rows that are `progress` of the way from `start` to `end`."""
        has_jumped = rng.random((len(start), self.n_columns)) < progress[:, None]
        source = np.where(has_jumped[:, self._group], end[:, None], start[:, None])
        for position, (order, rank, is_known) in self._sorted.items():
            between = np.rint(rank[start] + progress * (rank[end] - rank[start]))
            slides = is_known[start] & is_known[end]
            source[slides, position] = order[between[slides].astype(int)]
        if is_polars(self._like):
            pairs = zip(self._like, source.T, strict=True)
            return type(self._like)([column.gather(rows) for column, rows in pairs])
        if hasattr(self._table, "iloc"):
            cells = [
                self._table.iloc[rows, position].reset_index(drop=True)
                for position, rows in enumerate(source.T)
            ]
            return pd.concat(cells, axis=1).set_axis(self._table.columns, axis=1)
        mixed = np.take_along_axis(self._table, source, axis=0)
        return type(self._like)(mixed) if sparse.issparse(self._like) else mixed


def _sort(column: pd.Series) -> tuple[Array, Array, Array]:
    values = column.to_numpy(dtype=float, na_value=np.nan)
    order = np.argsort(values, kind="stable")
    return order, np.argsort(order), ~np.isnan(values)


def _find_groups(columns: list[pd.Series]) -> Array:
    """Give one number to columns that recode each other, and to one-hot blocks."""
    group = np.arange(len(columns))
    first_with_codes: dict[bytes, int] = {}
    block_start, hot_so_far = 0, None
    for position, column in enumerate(columns):
        codes, values = pd.factorize(column)
        if 1 < len(values) <= len(column) // 4:
            twin = first_with_codes.setdefault(codes.tobytes(), position)
            group[position] = group[twin]
        if column.dtype.kind not in "biuf" or len(values) > 2 or column.hasnans:
            hot_so_far = None
            continue
        is_hot = (column > column.min()).to_numpy(dtype=bool)
        if hot_so_far is None or (hot_so_far & is_hot).any():
            block_start, hot_so_far = position, is_hot
        else:
            hot_so_far = hot_so_far | is_hot
            group[group == group[position]] = group[block_start]
    return group
