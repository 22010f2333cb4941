"""Tell a file's records from its titles, headers, totals and notes."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest

from ._names import list_lines, plain_name
from ._sheet import Hints

Row = tuple[int, list[str]]
# A layout is told from 200 rows at each end of a file, or fewer if they are wide.
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 200, 20, 20_000
_TOTAL = re.compile(
    r"(?i)(grand |sub)?(totals?|sum|summe|average|mean)\b[\W\d]*?(\(.*\))?"
)
_NUMBER_LIKE = re.compile(r"[^\w]*\d[\W\d]*([eE][+-]?\d+)?")


class Layout:
    def __init__(self, name: str, hints: Hints) -> None:
        self.name, self.hints = name, hints
        self.header: list[str] = []
        # 0 until the first rows have been seen.
        self.width = 0
        self.sample_size = _FEWEST_ROWS
        self.first_records: list[list[str]] = []
        # The lines on which anything but a record starts.
        self.skipped: list[int] = []
        self.notes: list[str] = []

    def find(self, rows: Iterable[Row]) -> None:
        """Once `width` is known, `rows` may leave out records but for the last."""
        filled = self._filled(rows)
        head = list(islice(filled, _FEWEST_ROWS))
        if not head:
            raise ValueError(f"{self.name} is empty.")
        fitting = _MOST_CELLS // len(head[-1][1])
        self.sample_size = min(_MOST_ROWS, max(_FEWEST_ROWS, fitting))
        head = self._take_header([*head, *islice(filled, self.sample_size - len(head))])
        tail, misfit = self._check_records(chain(head, filled))
        footer: list[int] = []
        above = dict(head + tail)
        while len(above) > 1 and tail:
            line, row = tail.pop()
            del above[line]
            if not _is_footer(row, list(above.values())):
                break
            footer.insert(0, line)
        self._skip(footer, "below the table")
        if misfit and misfit[0] not in footer:
            raise ValueError(
                f"{self.name}, line {misfit[0]}: {len(misfit[1])} cells where "
                f"{self.width} are expected. Complete the line, put quotes around a "
                "cell that holds the separator, or pass --sep."
            )
        skipped = set(self.skipped)
        self.first_records = [row for line, row in head if line not in skipped]

    def _filled(self, rows: Iterable[Row]) -> Iterator[Row]:
        for line, row in rows:
            if any(cells := list(map(str.strip, row))):
                yield line, cells
            else:
                self.skipped.append(line)

    def _skip(self, lines: list[int], where: str) -> None:
        self.skipped += lines
        if lines:
            self.notes.append(f"skipped {list_lines(lines)} {where}")

    def _take_header(self, head: list[Row]) -> list[Row]:
        """Return the rows below it."""
        lines, rows = [line for line, _ in head], [row for _, row in head]
        start = _find_start(rows, self.hints)
        self._skip(lines[:start], "above the table")
        if self.hints.has_header:
            self.header = rows[start]
            self.skipped.append(lines[start])
            first = start + 1 + _count_more_headers(rows[start + 1 :])
            self._skip(lines[start + 1 : first], "as more of the header")
            start = first
        records = [row for row in rows[start:] if row != self.header]
        if not records:
            raise ValueError(f"{self.name} has a header, but no records.")
        if _has_row_names(self.header, records):
            self.header = ["", *self.header]
        self.width = len(self.header) or _commonest(map(len, records))
        return head[start:]

    def _check_records(self, rows: Iterable[Row]) -> tuple[list[Row], Row | None]:
        """Return the last rows, and the first that has too few or too many cells."""
        named = [i + 1 for i, cell in enumerate(self.header) if cell] or [self.width]
        tail: deque[Row] = deque(maxlen=self.sample_size)
        repeated, misfit = [], None
        for line, row in rows:
            if row == self.header:
                repeated.append(line)
                continue
            if not misfit and (len(row) < named[-1] or any(row[self.width :])):
                misfit = line, row
            tail.append((line, row))
        self._skip(repeated, "as the header again")
        return list(tail), misfit


def _commonest(numbers: Iterable[int]) -> int:
    return Counter(numbers).most_common(1)[0][0]


def _n_filled(row: list[str]) -> int:
    return len(row) - row.count("")


def _find_start(rows: list[list[str]], hints: Hints) -> int:
    """Return the position of the header, or of the first record if there is none."""
    usual, width = _commonest(map(_n_filled, rows)), _commonest(map(len, rows))
    wide = [i for i, row in enumerate(rows) if _n_filled(row) > max(1, usual / 2)]
    full = [i for i in wide if len(rows[i]) >= width]
    if not hints.has_header:
        return [*full, 0][0]
    target = plain_name(hints.target)
    named = [i for i in wide if target in map(plain_name, rows[i])]
    # Of two rows with merged cells, the upper one repeats its groups' names.
    unique = [
        i
        for i in named
        if i <= named[0] + 1 and len({*rows[i]} - {""}) == _n_filled(rows[i])
    ]
    short = [
        i
        for i in wide[:1]
        if _has_row_names(rows[i], rows[i + 1 :]) and _has_number(rows[i + 1])
    ]
    return [*unique, *named, *short, *full, 0][0]


def _has_number(row: list[str]) -> bool:
    return any(map(_NUMBER_LIKE.fullmatch, row))


def _has_row_names(header: list[str], records: list[list[str]]) -> bool:
    """R's write.table gives each row a name, and their column none."""
    return (
        bool(header and records)
        and _commonest(map(len, records)) == len(header) + 1
        and len({row[0] for row in records}) == len(records)
        and sum(bool(row[-1]) for row in records) > len(records) / 2
    )


def _count_more_headers(rows: list[list[str]]) -> int:
    """Count the first rows that, unlike records, have no number or repeated value."""

    def is_record(row: list[str]) -> bool:
        return _has_number(row) or any(
            cell and other is not row and other[i : i + 1] == [cell]
            for other in rows
            for i, cell in enumerate(row)
        )

    count = next((i for i, row in enumerate(rows[:4]) if is_record(row)), 0)
    if len(rows) < 10 or not all(map(is_record, rows[count:10])):
        return 0
    # Two cells could be a text and its rare label.
    return count * (len(rows[0]) > 2 or _has_number(rows[count]))


def _is_footer(row: list[str], above: list[list[str]]) -> bool:
    position, first = next((i, cell) for i, cell in enumerate(row) if cell)
    if _n_filled(row) > 1 and not _TOTAL.match(first):
        return False
    columns = list(zip_longest(*above, fillvalue=""))
    if position < len(columns) and first in columns[position]:
        return len(row) < len(columns) and _n_filled(row) == 1
    if _n_filled(row) == 1:
        return True
    # "Sum Yee Lam" has a class and categories, where a total has sums or gaps.
    pairs = [(cell, {*column}) for cell, column in zip(row, columns, strict=False)]
    fits = [c in seen for c, seen in pairs if c and 1 < len(seen) <= len(above) / 5]
    n_gaps = sum(not cell and "" not in seen for cell, seen in pairs)
    if _TOTAL.fullmatch(first):
        return not (fits and all(fits)) or n_gaps > 1
    return bool(fits or n_gaps) and not any(fits)
