"""Exact answers from coarse ones: how far a row must move until its answer crosses."""

from collections.abc import Callable

import numpy as np

from .._utils.tables import column_at, n_columns, with_column
from .._utils.typing import Array, Estimator, Table

# In lengths of a way: how far behind a row the search starts, and how far it goes.
BEHIND, AHEAD = 1.5, 6
MAX_MOVED = 8


def distance_to_boundary(
    model: Estimator, tables: list[Table], y: Array, fixed: int | None, n_halvings: int
) -> list[Array]:
    """Return each table's distances to another label, along one line for each record.

    A distance is negative where the first table's row is predicted wrongly.
    """
    labels = np.ravel(model.predict(tables[0]))

    def way(cells: Array) -> Array:
        """Go by the true classes, as a model may give nearly all one label."""
        found = np.zeros(len(cells))
        for label in np.unique(labels):
            if 0 < (is_own := y == label).sum() < len(y):
                found[labels == label] = cells[~is_own].mean() - cells[is_own].mean()
        return found

    search = _line_search(tables[0], way, fixed, BEHIND, n_halvings)
    return [
        np.where(labels == y, 1, -1)
        * search(table, lambda rows: np.ravel(model.predict(rows)) == labels)
        for table in tables
    ]


def distance_to_value(
    model: Estimator, X: Table, values: list[Array], n_halvings: int
) -> list[Array]:
    """Return how far each row must move for a regressor to predict each of `values`."""
    standard = (values[0] - values[0].mean()) / values[0].std()

    def way(cells: Array) -> Array:
        return np.full(len(cells), 2 * np.mean(cells * standard))

    def distance(value: Array) -> Array:
        return search(X, lambda rows: np.ravel(model.predict(rows)) < value)

    search = _line_search(X, way, None, AHEAD, n_halvings)
    return list(map(distance, values))


def _line_search(
    X: Table,
    way: Callable[[Array], Array],
    fixed: int | None,
    behind: float,
    n_halvings: int,
) -> Callable[[Table, Callable[[Table], Array]], Array]:
    """The line runs in the columns of numbers whose `way` is longest."""
    numbers = {
        position: column.to_numpy(float, na_value=np.nan)
        for position in range(n_columns(X))
        if position != fixed and (column := column_at(X, position)).dtype.kind in "iuf"
    }
    if not numbers:
        raise ValueError("There is no column of numbers to move along.")
    centred = {at: np.nan_to_num(c - np.nanmean(c)) for at, c in numbers.items()}
    ways = {at: way(cells) for at, cells in centred.items()}
    reach = {at: np.abs(ways[at]).mean() / (c.std() or 1) for at, c in centred.items()}
    moving = sorted(reach, key=lambda at: -reach[at])[:MAX_MOVED]

    def search(table: Table, is_before: Callable[[Table], Array]) -> Array:
        share = np.zeros(len(ways[moving[0]]))
        for step in 0.5 ** np.arange(1, n_halvings + 1):
            length = (behind + AHEAD) * (share + step) - behind
            for at in moving:
                table = with_column(table, at, numbers[at] + length * ways[at])
            share += step * is_before(table)
        return share

    return search
