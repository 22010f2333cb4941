"""Cut long axes into pieces that stay in the processor's cache."""

from collections.abc import Iterator

from .typing import Array

BLOCK_CELLS = 2**17
# Each visit to a long row misses the cache, so it fetches at least this many numbers.
PANEL_COLUMNS = 64


def blocks(length: int, cells_each: int, *, multiple_of: int = 1) -> Iterator[slice]:
    """Slice an axis of `length` items, each of which holds `cells_each` numbers."""
    step = max(1, BLOCK_CELLS // max(1, cells_each * multiple_of)) * multiple_of
    for start in range(0, length, step):
        yield slice(start, min(start + step, length))


def column_blocks(
    matrix: Array, *, multiple_of: int = 1
) -> Iterator[tuple[slice, Array]]:
    """Yield blocks of columns, transposed; row-major ones are read in wide panels."""
    panel, first = matrix if matrix.flags.f_contiguous else matrix[:, :0], 0
    for columns in blocks(matrix.shape[1], len(matrix), multiple_of=multiple_of):
        width = columns.stop - columns.start
        if columns.stop > first + panel.shape[1]:
            first, n_blocks = columns.start, -(-PANEL_COLUMNS // width)
            panel = matrix[:, first : first + n_blocks * width].copy(order="K")
        yield columns, panel[:, columns.start - first : columns.stop - first].T
