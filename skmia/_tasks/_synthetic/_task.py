"""What a synthetic table says about each candidate."""

import math
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from ..._utils.partitions import closest_distinct, partition
from ..._utils.random import stream
from ..._utils.typing import Answers, Array
from .._base import Task
from ._columns import NO_DISTANCE, Column, count_sharing, read_columns
from ._together import closeness_in

# They start the names of extras, which end in a column's.
RARE_VALUE, COLUMN, TOGETHER = "rare value in ", "counts with ", "together: "
N_NEAREST, CELL_SIZE, N_PARTITIONS = (1, 5, 20), 3000, 3
MAX_DIMENSIONS, MAX_COMBINATIONS, MAX_NAMED = 200, 200, 24
# A value of more candidates is not rare.
MAX_HOLDERS = 4


class Generated(Task):
    """The signal is the usual check: the distance to the closest synthetic row."""

    signal_name, seen = "closeness", "synthetic table"

    def signal(self) -> Array:
        return -np.log(self._distances[:, 0] + NO_DISTANCE)

    def extras(self) -> Answers:
        distances = self._distances
        near = {
            f"near {k}": -np.log(distances[:, :k].mean(axis=1) + NO_DISTANCE)
            for k in N_NEAREST[1:]
        }
        named = {column.name: column for column in self._columns}
        near |= {
            TOGETHER + ", ".join(names): np.arcsinh(
                closeness_in([named[n] for n in names])
            )
            for names in self.model.together
        }
        return near | self._of_values() | self._of_counts() | self._of_moments()

    @cached_property
    def _columns(self) -> list[Column]:
        if not (columns := read_columns(self.X, self.model.table_)):
            raise ValueError(
                "Every column of X is constant: there is nothing to audit."
            )
        return columns

    @cached_property
    def _points(self) -> Array:
        blocks = [column.points() for column in self._columns]
        if sum(block.shape[1] for block in blocks) <= MAX_DIMENSIONS:
            return np.hstack(blocks)
        rng, points = stream(0), np.zeros((len(blocks[0]), MAX_DIMENSIONS))
        for block in blocks:
            points += block @ rng.normal(size=(block.shape[1], MAX_DIMENSIONS))
        return points / MAX_DIMENSIONS**0.5

    @cached_property
    def _distances(self) -> Array:
        points, n, k, rng = self._points, len(self.y), N_NEAREST[-1], stream(0)
        n_partitions = 1 if len(points) <= CELL_SIZE else N_PARTITIONS
        found = np.full((n, n_partitions, k), -1)
        squares, lengths = np.full(found.shape, np.inf), (points**2).sum(axis=1)
        for number in range(n_partitions):
            for rows in partition(points, np.arange(len(points)), CELL_SIZE, rng):
                real, made = rows[rows < n], rows[rows >= n]
                if not (n_kept := min(k, len(made))):
                    continue
                own = lengths[made] - 2 * points[real] @ points[made].T
                nearest = np.argpartition(own, n_kept - 1, axis=1)[:, :n_kept]
                found[real, number, :n_kept] = made[nearest]
                own = np.take_along_axis(own, nearest, axis=1) + lengths[real, None]
                squares[real, number, :n_kept] = own.round(10).clip(0)
        squares = closest_distinct(found.reshape(n, -1), squares.reshape(n, -1), k)[1]
        return np.sqrt(np.minimum(squares, squares[np.isfinite(squares)].max()))

    def _of_values(self) -> Answers:
        """Rare values that come back: exactly, or far nearer than their neighbours."""
        n, extras = len(self.y), {}
        total, nearly, shifted = np.zeros((3, n))
        for column in self._columns:
            n_real, n_made = count_sharing(column.values, n)
            if (is_rare := n_real <= MAX_HOLDERS).any():
                is_back = is_rare & (n_made > 0)
                extras[RARE_VALUE + column.name] = 1.0 * is_back, is_rare.sum()
                total += is_back / n_real
                nearly += is_rare * _nearness(column) if column.is_ordered else 0
            if (remainder := column.remainder) is not None:
                n_real, n_alike = count_sharing(remainder.values, n)
                is_rare = n_real <= MAX_HOLDERS
                is_back = is_rare & (n_alike > 0) & (n_made == 0)
                # Those of ordinary numbers come back by chance alone, and get no name.
                if column.whole > 1:
                    extras[RARE_VALUE + remainder.name] = 1.0 * is_back, is_rare.sum()
                shifted += is_back / n_real
        named = sorted(extras, key=lambda name: -extras[name][1])[:MAX_NAMED]
        return {name: extras[name][0] for name in named} | {
            "rare values": total,
            "nearly rare values": nearly,
            "rare remainders": shifted,
        }

    def _of_counts(self) -> Answers:
        """A member's combinations of bins are more common in the table than usual."""
        columns, n = self._columns, len(self.y)
        share = len(columns[0].made) / n
        by_column = np.zeros((len(columns), n))
        extras: Answers = {}
        for size in (1, 2, 3):
            ratios, leads = np.zeros((2, n))
            for chosen in _some_combinations(len(columns), size):
                cells = columns[chosen[0]].bins
                for bins in (columns[at].bins for at in chosen[1:]):
                    cells = pd.factorize(cells * (bins.max() + 1) + bins)[0]
                n_real, n_made = count_sharing(cells, n)
                ratio = np.log((n_made + 0.5) / (share * n_real + 0.5))
                ratios, leads = ratios + ratio, leads + (n_made > 0) / n_real
                by_column[list(chosen)] += ratio * (size < 3)
            extras |= {f"counts of {size}": ratios, f"rare cells of {size}": leads}
        named = zip(columns[:MAX_NAMED], by_column, strict=False)
        return extras | {COLUMN + column.name: own for column, own in named}

    def _of_moments(self) -> Answers:
        """A member pulls the table's means and covariances toward itself."""
        n = len(self.y)
        ordered = [c for c in self._columns if c.is_ordered][:MAX_DIMENSIONS]
        forms = {"points": self._points}
        if ordered:
            ranks = np.column_stack([column.ranks for column in ordered])
            forms["scores"] = stats.norm.ppf(ranks.clip(0.5 / n, 1 - 0.5 / n))
        extras = {}
        for name, points in forms.items():
            points = points - points[:n].mean(axis=0)
            variances, axes = np.linalg.eigh(points[:n].T @ points[:n] / n)
            white = points @ axes / np.sqrt(variances.clip(0) + variances.mean() / 100)
            real, made = white[:n], white[n:]
            excess = made.T @ made / len(made) - real.T @ real / n
            extras[f"mean of {name}"] = real @ made.mean(axis=0)
            extras[f"spread of {name}"] = np.arcsinh(
                ((real @ excess) * real).sum(axis=1)
            )
        return extras


def _nearness(column: Column) -> Array:
    real, made = column.real, np.unique(column.made[~np.isnan(column.made)])
    if len(made) < 2:
        return np.zeros(len(real))
    above = made.searchsorted(real).clip(1, len(made) - 1)
    gap = np.minimum(np.abs(real - made[above - 1]), np.abs(made[above] - real))
    around = made[(above + 3).clip(max=len(made) - 1)] - made[(above - 4).clip(0)]
    return np.nan_to_num(-np.log((gap / around).clip(1e-4, 1)))


def _some_combinations(n_columns: int, size: int) -> list[tuple[int, ...]]:
    if size == 1 or math.comb(n_columns, size) <= MAX_COMBINATIONS:
        return list(combinations(range(n_columns), size))
    rng = stream(0)
    drawn = (
        rng.choice(n_columns, size, replace=False) for _ in range(MAX_COMBINATIONS)
    )
    return sorted({tuple(np.sort(chosen).tolist()) for chosen in drawn})
