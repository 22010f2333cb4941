"""Tell copied rows from different people who happen to look alike."""

import numpy as np
from scipy import sparse

from .tables import as_frame, row_hashes, take_rows, with_columns
from .typing import Array, Table

# The share of distinct rows with a copy from which the TPR drops noticeably.
NOTICEABLE_COPIES = 0.05


def count_copies(X: Table, y: Array, units: Array | None = None) -> int:
    """Count rows that repeat although half of their columns tell them apart.

    In a coarse table, twins are different people who do hide each other. There,
    many more rows agree on half of the columns than on all, and the count is 0.
    Copies within one unit join and leave a model together, and so do no harm.
    """
    X = with_columns(X)
    if X is None or X.shape[1] < 2:
        return 0
    hashes = row_hashes(np.column_stack([row_hashes(X), row_hashes(y)]))
    if units is not None:
        pairs = row_hashes(np.column_stack([hashes, units.astype(np.uint64)]))
        kept = np.unique(pairs, return_index=True)[1]
        X, hashes = take_rows(X, kept), hashes[kept]
    _, first, counts = np.unique(hashes, return_index=True, return_counts=True)
    n_repeated = np.count_nonzero(counts > 1)
    if n_repeated < max(10, NOTICEABLE_COPIES * len(counts)):
        return 0
    distinct = take_rows(X, first)
    cells = distinct.tocsc() if sparse.issparse(X) else as_frame(distinct).iloc
    halves = cells[:, : X.shape[1] // 2], cells[:, X.shape[1] // 2 :]
    by_chance = min(share_with_twin(row_hashes(half)) for half in halves)
    return len(hashes) - len(counts) if by_chance < n_repeated / len(counts) / 3 else 0


def share_with_twin(hashes: Array) -> float:
    _, counts = np.unique(hashes, return_counts=True)
    return float(counts[counts > 1].sum() / len(hashes))
