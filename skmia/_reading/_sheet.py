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
        found: dict[str, tuple[str, int]] = {}
        for position, column in self.cells.items():
            name = printable_name("".join(self.header[position : position + 1]))
            if not name and f"Unnamed: {position}" in wanted:
                name = f"Unnamed: {position}"
            if plain_name(name) in found and self.header:
                first = found[plain_name(name)][1]
                repeats = self.header[:position].count(self.header[position])
                if f"{name}.{repeats}" in wanted:
                    name = f"{name}.{repeats}"
                elif column.equals(self.cells[first]):
                    self.notes.append(f"left out an identical second {name!r}")
                    continue
                else:
                    raise ValueError(
                        f"{self.name} has 2 columns named {plain_name(name)!r}. Rename "
                        "one or, if the file has no names, pass --no-header."
                    )
            if not name and column.isna().all():
                continue
            if not name and self.header and not found and _is_counter(column):
                self.notes.append("left out the unnamed first column, an index")
                continue
            name = name or f"column {len(found) + 1}"
            found[plain_name(name)] = name, position
        return dict(found.values())


def _is_counter(column: pd.Series) -> bool:
    return bool((pd.to_numeric(column, errors="coerce") % 1 == 0).all())


def check_size(name: str, n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise ValueError(
            f"{name} holds at least {n_bytes / 1e6:,.0f} MB, and the limit is "
            f"{MAX_BYTES / 1e6:,.0f} MB. Audit a random sample of its rows."
        )
