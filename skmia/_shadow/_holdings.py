"""What one model of a run holds of its training rows, for the report to mention."""

import re
from typing import Any, NamedTuple

import numpy as np

from .._inventory import Part, any_stored, find_rows, take_inventory
from .._utils.random import stream
from .._utils.tables import take_rows
from .._utils.typing import Array, Estimator
from ._pool import Pool

# The name of this answer, which only a run's first model and a target give.
HOLDINGS = "holdings"
ROWS_TRIED, MIN_TABLE_ROWS = 500, 10
# A smaller share does not explain a table: out-of-bag answers match strangers' too.
EXPLAINED = 0.5

# Where libraries note how many rows they were given, or what these weighed.
COUNTS = re.compile(r"(\.count|\b_?n_samples(_seen_|_fit_|_)?)$")
WEIGHTS = re.compile(r"(\.weight|\bshape_fit_)$")


class Holdings(NamedTuple):
    """Caches of earlier releases have only the first two."""

    share_stored: float
    # A table with an entry for each training row, which they do not explain.
    has_unread_rows: float
    # The shares of the members, and of the others, that are among its rows.
    members_found: float = np.nan
    others_found: float = np.nan
    n_counted: float = np.nan
    weight: float = np.nan


def read_holdings(model: Estimator, pool: Pool, rows: Array) -> Array:
    """Return the numbers of `Holdings`."""
    others = np.delete(np.arange(len(pool)), rows)
    members, others = (stream(0).permutation(r)[:ROWS_TRIED] for r in (rows, others))
    asked = take_rows(pool.X, np.r_[members, others])
    parts = take_inventory(model, asked)
    findings = find_rows(model, parts, asked, MIN_TABLE_ROWS)
    is_stored = any_stored(findings, len(members) + len(others))
    # Coarse tables repeat rows, so a match counts only as far as strangers lack one.
    found, by_chance = (
        s.sum() / max(1, len(s)) for s in np.split(is_stored, [len(members)])
    )
    share = max(0.0, found - by_chance) / max(1 - by_chance, 1e-9)
    shapes = (t.shape for part in parts if part.is_scanned for t in part.tables)
    has_table = any(
        len(rows) + pool.n_known in shape and len(shape) > 1 for shape in shapes
    )
    is_unread = has_table and share < EXPLAINED
    counts = (_largest(parts, pattern) for pattern in (COUNTS, WEIGHTS))
    return np.array(Holdings(share, is_unread, found, by_chance, *counts))


def _largest(parts: list[Part], pattern: re.Pattern[str]) -> float:
    """A tree's largest count is its root's."""
    pieces = (p for part in parts if pattern.search(part.path) for p in part.pieces)
    numbers = [p for p in pieces if isinstance(p, np.ndarray) and p.dtype != object]
    return float(max((np.nan_to_num(piece).max() for piece in numbers), default=0))


def describe_holdings(holdings: Array | None) -> dict[str, Any]:
    if holdings is None:
        return {}
    return {"share_stored": float(holdings[0]), "has_unread_rows": bool(holdings[1])}
