"""The made-up neighbours of each record, as the rows that their fields come from."""

import numpy as np

from .._utils.typing import Array
from ._cells import Cells

# Of the queries; swaps take the rest.
JITTER_SHARE, CROSS_SHARE = 0.2, 0.4
# Standard deviations of a jitter, as shares of a column's ranks.
JITTER_STEPS = (0.05, 0.1, 0.2)
# A swap draws this many rows in search of one with another value.
MAX_DRAWS = 12


def make_families(
    cells: Cells, codes: Array, nearest: Array, n_queries: int, rng: np.random.Generator
) -> dict[str, Array]:
    """Return arrays of shape (n_records, the family's queries, n_fields)."""
    n, n_fields = codes.shape
    itself = np.arange(n, dtype=np.min_scalar_type(n))[:, None].repeat(n_fields, axis=1)
    n_jitters = round(JITTER_SHARE * n_queries / 2) if cells.rankings else 0
    n_crosses = int(CROSS_SHARE * n_queries / 2)
    n_swaps = n_queries - 2 * (n_jitters + n_crosses)
    families = {
        "swap": _swaps(itself, codes, n_swaps, rng),
        "jitter": _jitters(itself, cells, n_jitters, rng),
        "cross": _crosses(itself, nearest, n_crosses, rng),
    }
    return {name: np.stack(rows, axis=1) for name, rows in families.items() if rows}


def _swaps(
    itself: Array, codes: Array, n_queries: int, rng: np.random.Generator
) -> list[Array]:
    """Give one field at a time another row's different value."""
    records, sources = np.arange(len(codes)), []
    turns = np.argsort(rng.random(codes.shape), axis=1)
    for query in range(n_queries):
        fields, donors = turns[:, query % codes.shape[1]], records.copy()
        for _ in range(MAX_DRAWS):
            is_same = codes[donors, fields] == codes[records, fields]
            donors[is_same] = rng.integers(len(codes), size=is_same.sum())
        sources.append(itself.copy())
        sources[-1][records, fields] = donors
    return sources


def _jitters(
    itself: Array, cells: Cells, n_pairs: int, rng: np.random.Generator
) -> list[Array]:
    """Move all numbers along their ranks, in opposite pairs."""
    sources = []
    for pair in range(n_pairs):
        sources += [itself.copy(), itself.copy()]
        for field, ranking in cells.rankings.items():
            known = ranking.is_known
            n_known, sd = known.sum(), JITTER_STEPS[pair % len(JITTER_STEPS)]
            step = rng.normal(scale=sd * n_known, size=n_known)
            for source, sign in zip(sources[-2:], (1, -1), strict=True):
                rank = np.clip(
                    np.rint(ranking.rank[known] + sign * step), 0, n_known - 1
                )
                source[known, field] = ranking.order[rank.astype(int)]
    return sources


def _crosses(
    itself: Array, nearest: Array, n_pairs: int, rng: np.random.Generator
) -> list[Array]:
    """Share the fields out between the record and a near row, both ways round."""
    sources = []
    for pair in range(n_pairs):
        other = nearest[:, [pair % nearest.shape[1]]].astype(itself.dtype)
        is_taken = rng.random(itself.shape) < 0.5
        sources += [
            np.where(is_taken, other, itself),
            np.where(is_taken, itself, other),
        ]
    return sources
