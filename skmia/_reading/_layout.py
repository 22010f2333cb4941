"""Tell a file's records from its titles, headers, totals and notes."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from ._names import list_lines, plain_name
from ._sheet import Hints

Row = tuple[int, list[str]]
# Layouts are told from this many rows at each end of a file, or this many cells.
SAMPLE_ROWS, _SAMPLE_CELLS = 200, 100_000
_TOTAL = re.compile(r"(?i)(grand |sub)?(totals?|sum|summe|average|mean)\b\W*")
_NUMBER_LIKE = re.compile(r"\W*\d[\W\d]*([eE][+-]?\d+)?")


@dataclass
class Layout:
    header: list[str] = field(default_factory=list)
    width: int = 0
    sample: list[list[str]] = field(default_factory=list)
    # The lines on which anything but a record starts.
    skipped: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def skip(self, lines: list[int], where: str) -> None:
        self.skipped += lines
        if lines:
            self.notes.append(f"skipped {list_lines(lines)} {where}")


def sample_size(width: int) -> int:
    return min(SAMPLE_ROWS, max(20, _SAMPLE_CELLS // max(width, 1)))


def find_layout(name: str, rows: Iterable[Row], hints: Hints) -> Layout:
    """`rows` may leave out records in the middle that are like the rest."""
    layout = Layout()
    filled = _filled_rows(rows, layout.skipped)
    head = list(islice(filled, 20))
    if not head:
        raise ValueError(f"{name} is empty.")
    head += islice(filled, sample_size(len(head[-1][1])) - 20)
    start = _find_start([row for _, row in head], hints)
    layout.skip([line for line, _ in head[:start]], "above the table")
    head = head[start:]
    if hints.has_header:
        line, layout.header = head.pop(0)
        layout.skipped.append(line)
        n_more = _count_more_headers([row for _, row in head])
        layout.skip([line for line, _ in head[:n_more]], "as more of the header")
        head = head[n_more:]
    header = layout.header
    layout.sample = [row for _, row in head if row != header]
    if not layout.sample:
        raise ValueError(f"{name} has a header, but no records.")
    usual = Counter(map(len, layout.sample)).most_common(1)[0][0]
    if usual == len(header) + 1 > 1 and _starts_with_row_names(layout.sample):
        layout.header = ["", *header]  # as R's write.table saves it
    layout.width = width = len(layout.header) or usual
    named = max((i + 1 for i, cell in enumerate(layout.header) if cell), default=width)

    repeated: list[int] = []
    misfits: list[tuple[int, int]] = []
    tail: deque[Row] = deque(maxlen=sample_size(width))
    for line, row in (row for part in (head, filled) for row in part):
        if row == header:
            repeated.append(line)
            continue
        if not misfits and (len(row) < named or any(row[width:])):
            misfits.append((line, len(row)))
        tail.append((line, row))
    layout.skip(repeated, "as the header again")
    footer: list[int] = []
    while len(tail) > 1:
        line, row = tail.pop()
        if not _is_footer(
            row, [r for n, r in dict([*head, *tail]).items() if n < line]
        ):
            break
        footer.insert(0, line)
    layout.skip(footer, "below the table")
    for line, n_cells in misfits:
        if line not in footer:
            raise ValueError(
                f"{name}, line {line}: {n_cells} cells where {width} are expected. "
                "Complete the line, put quotes around a cell that holds the separator, "
                "or pass --sep."
            )
    layout.sample = [row for line, row in head if line not in {*footer, *repeated}]
    return layout


def _filled_rows(rows: Iterable[Row], empty: list[int]) -> Iterator[Row]:
    for line, row in rows:
        cells = list(map(str.strip, row))
        if any(cells):
            yield line, cells
        else:
            empty.append(line)


def _n_filled(row: list[str]) -> int:
    return len(row) - row.count("")


def _find_start(rows: list[list[str]], hints: Hints) -> int:
    """Return the position of the header, or of the first record if there is none."""
    usual = Counter(map(_n_filled, rows)).most_common(1)[0][0]
    width = Counter(map(len, rows)).most_common(1)[0][0]
    wide = [i for i, row in enumerate(rows) if _n_filled(row) > max(1, usual / 2)]
    for position in wide if hints.has_header else []:
        if plain_name(hints.target) in map(plain_name, rows[position]):
            return position
    return next((position for position in wide if len(rows[position]) >= width), 0)


def _starts_with_row_names(rows: list[list[str]]) -> bool:
    return len({row[0] for row in rows}) == len(rows) and any(row[-1] for row in rows)


def _count_more_headers(rows: list[list[str]]) -> int:
    """Count first rows of names or units: unlike every record, they hold no number
    and no value that their column repeats."""

    def is_record(row: list[str]) -> bool:
        return any(map(_NUMBER_LIKE.fullmatch, row)) or any(
            cell and other is not row and other[i : i + 1] == [cell]
            for other in rows
            for i, cell in enumerate(row)
        )

    count = next((i for i, row in enumerate(rows[:4]) if is_record(row)), 0)
    # A text with a rare label is no header.
    is_telling = len(rows) > 10 and (
        len(rows[0]) > 2 or any(map(_NUMBER_LIKE.fullmatch, rows[count]))
    )
    return count if is_telling and all(map(is_record, rows[count:10])) else 0


def _is_footer(row: list[str], above: list[list[str]]) -> bool:
    position, first = next((i, cell) for i, cell in enumerate(row) if cell)
    if _n_filled(row) > 1 and not _TOTAL.match(first):
        return False
    seen = [{r[i] for r in above if len(r) > i} - {""} for i in range(len(row))]
    if _n_filled(row) == 1:
        return first not in seen[position] or len(row) < max(map(len, above))
    # "Sum Yee Lam" has a class and categories, which a total lacks.
    fits = [
        cell in values
        for cell, values in zip(row, seen, strict=True)
        if 1 < len(values) <= len(above) / 5
    ]
    if first in seen[position] or (fits and all(fits)):
        return False
    return bool(_TOTAL.fullmatch(first) or (fits and not any(fits)))
