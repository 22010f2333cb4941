"""What every format's reader is told, and what it gives back."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import pandas as pd

from ._names import plain_name, printable_name

MAX_BYTES = 500_000_000


@dataclass(frozen=True)
class Hints:
    target: str
    has_header: bool = True
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None


@dataclass
class Sheet:
    """One file's records, indexed by line. Each frame numbers the columns from 0."""

    name: str
    header: list[str]
    # Plain numbers are parsed; other cells are as written.
    cells: pd.DataFrame
    # The records as pandas gives them by default, and some columns as written.
    read_plain: Callable[[], pd.DataFrame]
    read_written: Callable[[list[int]], pd.DataFrame]
    notes: list[str] = field(default_factory=list)
    # True where the format states each column's type.
    is_typed: bool = False
    # How many of the first columns were stored as the index.
    n_index_columns: int = 0
    # The decimal mark of each column that proves one, and the format's usual one.
    decimals: dict[int, str] = field(default_factory=dict)
    usual_decimal: str | None = "."

    def name_columns(self, wanted: Collection[str] = ()) -> dict[str, int]:
        """Name the columns that hold data, and those `wanted` by pandas' name."""
        names = [*map(printable_name, self.header)] or [""] * self.cells.shape[1]
        for position, name in enumerate(self.header if wanted else []):
            repeats = self.header[:position].count(name)
            by_pandas = f"{name}.{repeats}" if name else f"Unnamed: {position}"
            if by_pandas in wanted and (repeats or not name):
                names[position] = printable_name(by_pandas)
        unnamed = [i for i, name in enumerate(names) if not name]
        empty = self._empty(unnamed)
        kept = [i for i in range(len(names)) if i not in empty]
        if self.header and kept[0] in unnamed and _is_counter(self.cells[kept[0]]):
            self.notes.append("left out the unnamed first column, an index")
            del kept[0]
        found: dict[str, tuple[str, int]] = {}
        for number, position in enumerate(kept, 1):
            name = names[position] or f"column {number}"
            _, first = found.setdefault(plain_name(name), (name, position))
            if first == position:
                continue
            if not self.cells[position].equals(self.cells[first]):
                raise ValueError(
                    f"{self.name} has 2 columns named {plain_name(name)!r}. Rename "
                    "one or, if the file has no names, pass --no-header."
                )
            self.notes.append(f"left out an identical second {name!r}")
        return dict(found.values())

    def _empty(self, positions: list[int]) -> set[int]:
        """Tell the columns with nothing in them from those with marks such as "?"."""
        void = [i for i in positions if self.cells[i].isna().all()]
        written = self.read_written(void) if void else {}
        return {i for i in void if not any(written[i].dropna().unique())}


def _is_counter(column: pd.Series) -> bool:
    return bool((pd.to_numeric(column, errors="coerce") % 1 == 0).all())


def check_size(name: str, n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise ValueError(
            f"{name} holds at least {n_bytes / 1e6:,.0f} MB, and the limit is "
            f"{MAX_BYTES / 1e6:,.0f} MB. Audit a random sample of its rows."
        )
