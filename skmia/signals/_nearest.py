"""Each row's nearest rows, approximately, in time that is nearly linear."""

import numpy as np

from .._utils.partitions import closest_distinct, partition
from .._utils.typing import Array
from ._cells import Cells

# Rows are compared within cells of at most this many, in several random partitions.
CELL_SIZE, N_PARTITIONS = 1024, 3
MAX_CATEGORIES, MAX_DIMENSIONS = 16, 128
FAR = 1e9


def nearest_rows(
    cells: Cells, codes: Array, units: Array | None, k: int, rng: np.random.Generator
) -> Array:
    """Return positions of shape (n_rows, k), the nearest first.

    A row's own unit comes last: those rows are trained on together with it, and so
    cannot show how it stands out.
    """
    points, n = _embed(cells, codes, rng), len(codes)
    k = min(k, n - 1)
    n_partitions = 1 if n <= CELL_SIZE else N_PARTITIONS
    found = np.empty((n, n_partitions, k), dtype=np.intp)
    distances = np.empty(found.shape)
    for number in range(n_partitions):
        for rows in partition(points, np.arange(n), CELL_SIZE, rng):
            own = points[rows]
            lengths = (own**2).sum(axis=1)
            squares = (lengths[:, None] + lengths - 2 * own @ own.T).round(6)
            if units is not None:
                squares += FAR * (units[rows, None] == units[rows])
            np.fill_diagonal(squares, np.inf)
            nearest = np.argpartition(squares, k - 1, axis=1)[:, :k]
            found[rows, number] = rows[nearest]
            distances[rows, number] = np.take_along_axis(squares, nearest, axis=1)
    return closest_distinct(found.reshape(n, -1), distances.reshape(n, -1), k)[0]


def _embed(cells: Cells, codes: Array, rng: np.random.Generator) -> Array:
    """Place rows so that another category is as far as half a column's ranks."""
    n, blocks = len(codes), []
    for field, column in enumerate(codes.T):
        if field in cells.rankings:
            ranks = np.bincount(column, cells.rankings[field].rank) / np.bincount(
                column
            )
            blocks.append(2 * ranks[column, None] / n)
        else:
            n_slots = min(column.max() + 1, MAX_CATEGORIES)
            blocks.append(np.eye(n_slots)[column % n_slots] / np.sqrt(2))
    if sum(block.shape[1] for block in blocks) <= MAX_DIMENSIONS:
        return np.hstack(blocks)
    points = np.zeros((n, MAX_DIMENSIONS))
    for block in blocks:
        points += block @ rng.normal(size=(block.shape[1], MAX_DIMENSIONS))
    return points
