"""Cut long axes into pieces that stay in the processor's cache."""

from collections.abc import Iterator

BLOCK_CELLS = 2**17


def blocks(length: int, cells_each: int, *, multiple_of: int = 1) -> Iterator[slice]:
    """Slice an axis of `length` items, each of which holds `cells_each` numbers."""
    step = max(1, BLOCK_CELLS // max(1, cells_each * multiple_of)) * multiple_of
    for start in range(0, length, step):
        yield slice(start, min(start + step, length))
