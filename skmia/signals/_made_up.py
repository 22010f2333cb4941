"""Values that look like a record's own, and that no candidate has."""

import datetime
import re
import string
from collections import Counter
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .._inventory import MAX_HOLDERS, WORD
from .._utils.typing import Array

ALPHABETS = (string.digits, string.ascii_lowercase, string.ascii_uppercase)


def small_steps(cells: Array) -> Array:
    """Return a step for each number that stays well short of the next candidate's."""
    values = np.unique(cells[np.isfinite(cells)])
    gaps = np.r_[np.inf, np.diff(values), np.inf]
    nearest = np.minimum(gaps[:-1], gaps[1:])[values.searchsorted(cells) % len(values)]
    # Some models round their input to single precision.
    return np.maximum(nearest / 20, 2.5e-7 * np.abs(cells))


def unseen_values(column: pd.Series) -> list[Any]:
    """Replace each rare cell, or only its rare words if it has some."""
    cells = column.astype(object).where(column.notna(), None).tolist()
    counts = Counter(cell for cell in cells if cell is not None)
    words = Counter(w for c in cells if isinstance(c, str) for w in {*WORD.findall(c)})
    taken = {word.casefold() for word in words}

    def respell(word: re.Match[str]) -> str:
        return _respelled(word[0], taken) if words[word[0]] <= MAX_HOLDERS else word[0]

    def unseen(cell: Any) -> Any:
        if isinstance(cell, str) and (other := WORD.sub(respell, cell)) != cell:
            return other
        if counts[cell] > MAX_HOLDERS:
            return cell
        return _beside(cell, counts)

    made_up = {cell: unseen(cell) for cell in counts}
    return [
        own if cell is None else made_up[cell]
        for own, cell in zip(column, cells, strict=True)
    ]


def _respelled(word: str, taken: set[str]) -> str:
    """Keep the form, which a model may check: shift its digits, or else its letters."""
    alphabets = ALPHABETS[:1] if any(map(str.isdigit, word)) else ALPHABETS[1:]
    for shift in range(1, 10):
        shifted = (own[shift:] + own[:shift] for own in alphabets)
        table = str.maketrans("".join(alphabets), "".join(shifted))
        if (other := word.translate(table)).casefold() not in taken:
            return other
    return f"{word}9090" if word.isdigit() else f"{word}zq"


def _beside(cell: Any, taken: Counter[Any]) -> Any:
    step: Any = "~" if isinstance(cell, str) else b"~"
    if isinstance(cell, datetime.datetime | datetime.timedelta):
        step = datetime.timedelta(seconds=1)
    elif isinstance(cell, datetime.date):
        step = datetime.timedelta(weeks=52 * 100)
    elif isinstance(cell, Real):
        step = 10**9
    while cell in taken:
        cell = cell + step
    return cell
