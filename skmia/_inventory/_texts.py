"""Find stored texts that are candidates' cells, words of those, or their hashes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._utils.typing import Array
from ._findings import Column, Finding
from ._parts import MAX_EXACT, Part

WORD = re.compile(r"[^\W_]+")


def as_text(value: object) -> str | None:
    """Return None for a number or a gap. Case and outer blanks do not count.

    An id with more digits than a float holds is a text.
    """
    if isinstance(value, bytes | bytearray):
        value = value.decode(errors="replace")
    if value is None or value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, np.timedelta64):  # NumPy calls it an integer
        return str(pd.Timedelta(value)).casefold()
    if isinstance(value, int | np.integer) and MAX_EXACT < abs(int(value)) < 2**128:
        return str(value)
    if isinstance(value, int | float | np.number | np.bool_):
        return None
    return str(value).strip().casefold() or None


class Glossary:
    """Where each text occurs among the candidates."""

    def __init__(self, people: Array) -> None:
        self.people = people
        self.columns: list[Column] = []
        self.places: dict[str, list[tuple[int, int]]] = {}

    def add_cells(self, name: str, cells: Iterable[object]) -> None:
        texts = [as_text(cell) for cell in cells]
        self.add(name, [() if text is None else (text,) for text in texts])
        words = {text: WORD.findall(text or "") for text in set(texts)}
        if any(found != [text] for text, found in words.items() if text):
            self.add(name, [words[text] for text in texts])

    def add(self, name: str, texts_by_record: Sequence[Iterable[str]]) -> None:
        numbers: dict[str, int] = {}
        pairs = [
            (record, numbers.setdefault(text.strip().casefold(), len(numbers)))
            for record, texts in enumerate(texts_by_record)
            for text in dict.fromkeys(texts)
        ]
        if pairs:
            for text, number in numbers.items():
                self.places.setdefault(text, []).append((len(self.columns), number))
            records, values = np.transpose(pairs)
            self.columns.append(Column.of(name, records, values, self.people))

    def find(self, part: Part, texts: list[str]) -> Iterator[Finding]:
        """A text of which only words match names records, but stays unexplained."""
        matches: dict[int, list[tuple[int, int]]] = {}
        for entry, text in enumerate(texts):
            is_whole = text in self.places
            for key in [text] if is_whole else WORD.findall(text):
                for column, value in self.places.get(key, ()):
                    # Below zero, apart from the entries of the part's numbers.
                    own = -1 - entry if is_whole else 0
                    matches.setdefault(column, []).append((value, own))
        for column, pairs in matches.items():
            values, entries = np.transpose(pairs)
            yield Finding.of_values(
                part, self.columns[column], values, entries[entries < 0]
            )


def has_texts(cells: Any) -> bool:
    if cells.dtype.kind in "iu":
        return bool((np.abs(cells) > MAX_EXACT).any())
    return cells.dtype.kind not in "bf"


def list_texts(part: Part) -> list[str]:
    """Return each text once: which is repeated, and where, is left unread."""
    cells: list[Any] = []
    for piece in (*part.pieces, *part.keys):
        if isinstance(piece, pd.DataFrame):
            cells += (cell for _, c in piece.items() if has_texts(c) for cell in c)
        elif not sparse.issparse(piece) and has_texts(piece):
            cells += piece.flat
    return [text for text in dict.fromkeys(map(as_text, cells)) if text]
