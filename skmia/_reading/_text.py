"""Cells, names and lists as text."""

import difflib
import unicodedata
from collections.abc import Sequence
from typing import Any

MISSING = frozenset(["", "?", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n"])


def as_text(cell: object) -> str:
    """Write whole numbers without a point, however the file stored them."""
    return f"{cell:.0f}" if isinstance(cell, float) and cell.is_integer() else str(cell)


def tidy(cell: Any) -> Any:
    """Even out the spaces and accents of text, and give None for a missing mark."""
    if not isinstance(cell, str):
        return cell
    text = " ".join(unicodedata.normalize("NFC", cell).split())
    return None if text.casefold() in MISSING else text


def printable_name(name: object) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in str(name)).split())


def plain_name(name: object) -> str:
    return printable_name(unicodedata.normalize("NFKC", str(name)).casefold())


def find_column(name: str, columns: Sequence[str], option: str) -> str:
    """Match whatever the case and spacing; with --no-header, a number will do."""
    if name in columns:
        return name
    known = {plain_name(column): column for column in columns}
    for candidate in (plain_name(name), f"column {name}"):
        if candidate in known:
            return known[candidate]
    if name in ("last", "-1"):
        return columns[-1]
    nearest = difflib.get_close_matches(plain_name(name), known, 1, cutoff=0.5)
    hint = f"Did you mean {known[nearest[0]]!r}? " if nearest else ""
    listed = list_some([repr(column[:60]) for column in columns])
    raise ValueError(
        f"{option}: there is no column {name!r}. {hint}The columns are {listed}. If "
        "the file has no names, pass --no-header and a column's number."
    )


def list_some(items: Sequence[object], most: int = 25) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + more
