"""Near rows in nearly linear time: compare them only within cells of a random cut."""

from collections.abc import Iterator

import numpy as np

from .typing import Array


def partition(
    points: Array, rows: Array, cell_size: int, rng: np.random.Generator
) -> Iterator[Array]:
    if len(rows) <= cell_size:
        yield rows
        return
    first, second = points[rng.choice(rows, 2, replace=False)]
    along = (points[rows] @ (first - second)).round(6)
    for half in np.array_split(rows[np.argsort(along, kind="stable")], 2):
        yield from partition(points, half, cell_size, rng)


def closest_distinct(found: Array, distances: Array, k: int) -> tuple[Array, Array]:
    """Merge what several partitions found, and return its k nearest with distances."""
    by_row = np.argsort(found, axis=1, kind="stable")
    found, distances = (np.take_along_axis(a, by_row, 1) for a in (found, distances))
    distances[:, 1:][found[:, 1:] == found[:, :-1]] = np.inf
    nearest = np.argsort(distances, 1, kind="stable")[:, :k]
    return np.take_along_axis(found, nearest, 1), np.take_along_axis(
        distances, nearest, 1
    )
