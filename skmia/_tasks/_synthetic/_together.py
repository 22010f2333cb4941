"""Find the few columns that a generator keeps together, which all columns would drown.

The attacker searches a table of their own, whose members they know.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial import KDTree

from ..._utils.random import stream
from ..._utils.typing import Array, Table
from ._columns import NO_DISTANCE, Column, count_sharing, read_columns

MAX_PAIRS, MAX_SIZE, N_SUBSETS, ROWS_TRIED = 600, 8, 2, 2000
# In AUC: what a subset must reach, and what a further column must add.
MIN_AUC, MIN_GAIN = 0.55, 0.005
# A column with more values is compared by distance, and any other must be equal.
MANY_VALUES = 20


def closeness_in(columns: Sequence[Column], rows: Array | slice = slice(None)) -> Array:
    """Score real rows by the nearest synthetic one, and equal ones by their count."""
    n, cells = columns[0].n_real, columns[0].values
    for values in (column.values for column in columns[1:]):
        cells = pd.factorize(cells * (values.max() + 1) + values)[0]
    n_real, n_made = (counts[rows] for counts in count_sharing(cells, n))
    is_fine = [c.is_ordered and c.values.max() > MANY_VALUES for c in columns]
    if not any(is_fine):
        return n_made / n_real
    pairs = zip(columns, is_fine, strict=True)
    points = np.column_stack([c.ranks if fine else c.bins for c, fine in pairs])
    distinct = np.unique(cells[n:], return_index=True)[1]
    distances = KDTree(points[n:][distinct]).query(points[:n][rows])[0]
    return n_made / n_real - np.log(distances.clip(NO_DISTANCE, 1))


def find_together(X: Table, table: Table, is_member: Array) -> list[list[str]]:
    """Start from the most telling pair, and add columns while that tells more."""
    left, rng, found = read_columns(X, table), stream(0), []
    rows = rng.permutation(len(is_member))[:ROWS_TRIED]
    is_own = is_member[rows]

    def best(subsets: list[list[Column]]) -> tuple[float, list[Column]]:
        ranks = (stats.rankdata(closeness_in(subset, rows)) for subset in subsets)
        aucs = [0.5 + (r[is_own].mean() - r[~is_own].mean()) / len(rows) for r in ranks]
        return max(zip(aucs, subsets, strict=True), key=lambda p: p[0], default=(0, []))

    for _ in range(N_SUBSETS):
        pairs = list(combinations(left, 2))
        auc, subset = best(
            [[*pairs[at]] for at in rng.permutation(len(pairs))[:MAX_PAIRS]]
        )
        while 0 < len(subset) < MAX_SIZE:
            higher, larger = best([[*subset, c] for c in left if c not in subset])
            # Near an AUC of 1, a small gain still removes many false alarms.
            if higher <= auc + min(MIN_GAIN, (1 - auc) / 5):
                break
            auc, subset = higher, larger
        if auc < MIN_AUC:
            break
        found.append([column.name for column in subset])
        left = [column for column in left if column not in subset]
    return found
