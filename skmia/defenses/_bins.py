"""Choose each column's bins from noisy counts, and put cells into them."""

import math
from typing import NamedTuple

import numpy as np

from .._utils.typing import Array
from ._cells import N_HASHES
from ._ledger import Ledger
from ._ranges import OCTAVES, Span, Tally, from_keys, locate, release_each

P = dict(bins=0.2, text=3.6, pieces=1.5, merge=1.3, maxb=128, loc=1.0, cnt=0.7, txt=1.0)


class Bins(NamedTuple):
    """A column's bins. The last holds gaps, or the categories without a bin."""

    marks: Array  # the edges between numbers, or the hashes that have a bin
    counts: Array
    centres: Array | None = None


def assign(cells: Array, marks: Array, numeric: bool) -> Array:
    if numeric:
        bins = np.searchsorted(marks, cells, side="right")
        return np.where(np.isnan(cells), len(marks) + 1, bins)
    lookup = np.full(N_HASHES, len(marks))
    lookup[marks] = np.arange(len(marks))
    return lookup[cells]


def choose_bins(
    cells: list[Array], is_numeric: list[bool], weights: Array, ledger: Ledger
) -> list[Bins]:
    each = P["bins"] * min(1, 100 / ledger.power(len(cells))) ** 0.4 / len(cells)
    found: dict[int, Bins] = {}
    for numeric, find in ((True, numeric_bins), (False, text_bins)):
        if at := [j for j, kind in enumerate(is_numeric) if kind == numeric]:
            made = find([cells[j] for j in at], weights, ledger, each * len(at))
            found.update(zip(at, made, strict=True))
    return [found[j] for j in range(len(cells))]


def text_bins(
    columns: list[Array], weights: Array, ledger: Ledger, share: float
) -> list[Bins]:
    """Give a bin to each hash that stands out from the noise."""
    share *= P["txt"]
    deviation = ledger.deviation(math.sqrt(len(columns)), share)
    exact = [np.bincount(hashes, weights, N_HASHES) for hashes in columns]
    found = []
    for counts in release_each(ledger, exact, share):
        fullest = np.argsort(-counts, kind="stable")[: 2 * P["maxb"]]
        marks = np.sort(fullest[counts[fullest] > P["text"] * deviation])
        others = max(ledger.size - counts[marks].sum(), deviation)
        found.append(Bins(marks, np.append(counts[marks], others)))
    return found


def numeric_bins(
    columns: list[Array], weights: Array, ledger: Ledger, share: float
) -> list[Bins]:
    """Cut the spans that a column occupies, count again, and join thin pieces."""
    tallies = [Tally(values, weights) for values in columns]
    located = locate(tallies, ledger, share * P["loc"])
    share *= P["cnt"]
    deviation = ledger.deviation(math.sqrt(len(columns)), share)
    cuts = [_cut(spans, P["pieces"] * deviation) for spans in located]
    exact = [
        np.append(tally.between(np.r_[OCTAVES[0], keys[1:-1], OCTAVES[-1]]), tally.gaps)
        for tally, keys in zip(tallies, cuts, strict=True)
    ]
    noisy = release_each(ledger, exact, share)
    return [_join(*pair, deviation) for pair in zip(cuts, noisy, strict=True)]


def _cut(spans: list[Span], least: float) -> Array:
    """Return keys that part the spans into pieces of about equal mass."""
    if not spans:
        return np.array([0, 1])
    spread = sum(span.mass for span in spans if span.width > 1)
    piece = max(least, spread / P["maxb"])
    keys = set()
    for start, width, mass in spans:
        # Halving keeps the edges on round numbers.
        n_pieces = 2 ** round(math.log2(max(mass / piece, 1)))
        keys.update(range(start, start + width, max(width // n_pieces, 1)))
    ends = sorted(span.start + span.width for span in spans)
    wide = {s.start + s.width for s in spans if s.width > 1 and s.mass > piece}
    return np.array(
        sorted({*keys, *wide, ends[-1], *[ends[0]] * (spans[0].width == 1)})
    )


def _join(keys: Array, counts: Array, deviation: float) -> Bins:
    """Give each piece that holds too few people to the nearest that holds enough."""
    pieces, gaps = counts[:-1], counts[-1]
    full = np.flatnonzero(pieces >= min(P["merge"] * deviation, pieces.max()))
    firsts = np.append(0, (full[:-1] + full[1:]) // 2 + 1)
    masses = np.maximum(np.add.reduceat(pieces, firsts), pieces[full] / 2)
    gaps = gaps if gaps > 2 * deviation else 0
    return Bins(
        from_keys(keys[firsts[1:]]),
        np.append(np.maximum(masses, deviation), gaps),
        from_keys(keys[full] + (keys[full + 1] - keys[full]) // 2),
    )


def centre_and_scale(bins: Bins) -> tuple[float, float]:
    """Return a numeric column's mean and deviation, unmoved by stray bins."""
    assert bins.centres is not None
    shares = bins.counts[:-1] / bins.counts[:-1].sum()
    median = bins.centres[np.searchsorted(np.cumsum(shares), 0.5)]
    gaps = bins.centres / 2 - median / 2  # halves cannot overflow
    order = np.argsort(np.abs(gaps))
    away = order[gaps[order] != 0]
    if not len(away):
        return float(median), 0.0
    below = np.cumsum(shares[away])
    usual = abs(float(gaps[away[np.searchsorted(below, 0.6 * below[-1])]]))
    gaps = np.clip(gaps, -8 * usual, 8 * usual) / usual
    mean = shares @ gaps
    spread = math.sqrt(shares @ (gaps - mean) ** 2)
    return float(median) + 2 * float(mean) * usual, min(2 * spread * usual, 1e300)
