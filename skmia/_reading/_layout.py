"""Find the header and the records among a file's rows."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ._files import Grid, read_grid

_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|average|mean)\b", re.IGNORECASE)


@dataclass
class Sheet:
    """Text cells under their column names, indexed by line number."""

    name: str
    cells: pd.DataFrame
    decimal: str | None
    notes: list[str]


def plain_name(name: object) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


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
    listed = ", ".join(map(repr, columns[:25])) + (", ..." if len(columns) > 25 else "")
    raise ValueError(
        f"{option}: there is no column {name!r}. {hint}The columns are {listed}. If "
        "the file has no names, pass --no-header and a column's number."
    )


def read_sheet(
    path: Path,
    target: str,
    *,
    has_header: bool = True,
    separator: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Sheet:
    grid = read_grid(path, separator, encoding, sheet)
    has_header |= grid.has_names
    start = 0 if grid.has_names else _find_start(grid, target if has_header else None)
    if start:
        grid.notes.append(f"skipped {_lines(grid.rows[:start])} above the table")
    header = grid.rows[start][1] if has_header else []
    rows = _records(path.name, grid, grid.rows[start + has_header :], header)
    cells = pd.DataFrame([row for _, row in rows], [n for n, _ in rows], dtype=object)
    names = [" ".join(name.split()) for name in header] + [""] * cells.shape[1]
    kept = [i for i in cells if names[i] or cells[i].any()]
    if (
        has_header
        and len(kept) > 1
        and not names[kept[0]]
        and cells[kept[0]].str.isdigit().all()
    ):
        grid.notes.append("left out the unnamed first column, an index")
        kept = kept[1:]
    cells = cells[kept].set_axis(
        [names[i] or f"column {n}" for n, i in enumerate(kept, 1)], axis=1
    )
    for name, count in Counter(map(plain_name, cells)).items():
        if count > 1:
            raise ValueError(
                f"{path.name} has {count} columns named {name!r}. Rename one or, if "
                "the file has no names, pass --no-header."
            )
    return Sheet(path.name, cells, grid.decimal, grid.notes)


def _n_filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _find_start(grid: Grid, target: str | None) -> int:
    """Return the position of the header, or of the first record if there is none."""
    top = [row for _, row in grid.rows[:200]]
    usual = Counter(map(_n_filled, top)).most_common(1)[0][0]
    width = Counter(map(len, top)).most_common(1)[0][0]
    wide = [i for i, row in enumerate(top) if _n_filled(row) > max(1, usual / 2)]
    if target is not None:
        for position in wide:
            if plain_name(target) in map(plain_name, top[position]):
                return position
    return next((position for position in wide if len(top[position]) >= width), 0)


def _records(
    name: str, grid: Grid, rows: list[tuple[int, list[str]]], header: list[str]
) -> list[tuple[int, list[str]]]:
    """Leave out what is no record, and give every record the same width."""
    repeated = [(line, row) for line, row in rows if row == header]
    if repeated:
        grid.notes.append(f"skipped the header again on {_lines(repeated)}")
        rows = [(line, row) for line, row in rows if row != header]
    if not rows:
        raise ValueError(f"{name} has a header, but no records.")
    width = Counter(len(row) for _, row in rows).most_common(1)[0][0]
    named = max((i + 1 for i, cell in enumerate(header) if cell), default=width)
    end = len(rows)
    while (
        end > 1 and not grid.has_names and _is_footer(rows[end - 1][1], rows[: end - 1])
    ):
        end -= 1
    if end < len(rows):
        grid.notes.append(f"skipped {_lines(rows[end:])} below the table")
    limit = len(header) or width
    for line, row in rows[:end]:
        if len(row) < min(named, limit) or any(row[limit:]):
            raise ValueError(
                f"{name}, line {line}: {len(row)} cells where {limit} are expected. "
                "Complete the line, put quotes around a cell that holds the separator, "
                "or pass --sep."
            )
    return [(line, (row + [""] * limit)[:limit]) for line, row in rows[:end]]


def _is_footer(row: list[str], above: list[tuple[int, list[str]]]) -> bool:
    position, first = next((i, cell) for i, cell in enumerate(row) if cell)
    if _n_filled(row) == 1:
        return True
    is_value = any(other[position : position + 1] == [first] for _, other in above)
    return bool(_TOTAL.match(first)) and not is_value


def _lines(rows: list[tuple[int, list[str]]]) -> str:
    return list_lines([line for line, _ in rows])


def list_lines(numbers: Sequence[int]) -> str:
    shown = ", ".join(map(str, numbers[:10]))
    more = f" and {len(numbers) - 10} more" if len(numbers) > 10 else ""
    return f"line{'s' * (len(numbers) > 1)} {shown}{more}"
