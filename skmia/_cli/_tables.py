"""Read several files as one table, saying what was done to them."""

from argparse import Namespace
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._reading import (
    Hints,
    Sheet,
    as_text,
    find_column,
    is_missing,
    list_lines,
    plain_name,
    read_sheet,
    type_column,
)
from .._utils.typing import Array
from ._console import note
from ._roles import Roles

MIN_RECORDS = 20


@dataclass
class Source:
    """One file's labelled rows, under the first file's names."""

    sheet: Sheet
    positions: dict[str, int]
    has_label: Array
    decimal: str | None

    def __post_init__(self) -> None:
        self.cells = self._labelled(self.sheet.cells)

    def plain(self, names: list[str]) -> pd.DataFrame:
        plain = self.sheet.read_plain()[[self.positions[name] for name in names]]
        return self._labelled(plain).set_axis(names, axis=1)

    def restore_text(self, names: Collection[str]) -> None:
        """Put back what the file says, where numbers were parsed."""
        positions = sorted(self.positions[name] for name in names)
        if parsed := [i for i in positions if self.cells[i].dtype.kind != "O"]:
            written = self._labelled(self.sheet.read_written(parsed))
            self.cells = pd.concat([self.cells.drop(columns=parsed), written], axis=1)

    def typed(self, name: str, is_text: bool) -> tuple[Any, str]:
        column = self.cells[self.positions[name]]
        return type_column(self.sheet, name, column, self.decimal, is_text)

    def _labelled(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame if self.has_label.all() else frame[self.has_label]


def read_sources(
    paths: list[str], options: Namespace, wanted: Collection[str] = ()
) -> tuple[list[Source], Roles]:
    hints = Hints(
        options.target,
        has_header=not options.no_header,
        separator=options.sep,
        decimal={"point": ".", "comma": ",", None: None}[options.decimal],
        encoding=options.encoding,
        sheet=options.sheet,
    )
    sources: list[Source] = []
    for path in paths:
        sheet = read_sheet(Path(path), hints)
        own = sheet.name_columns(set(wanted))
        note("; ".join([f"{sheet.name}: {len(sheet.cells):,} rows", *sheet.notes[:10]]))
        if not sources:
            target = find_column(options.target, list(own), "--target")
            roles = Roles(list(own), target, options)
        by_name = {plain_name(name): position for name, position in own.items()}
        positions = {
            name: by_name[plain_name(name)]
            if plain_name(name) in by_name
            else own[find_column(name, list(own), sheet.name)]
            for name in roles.names
        }
        unread = {positions[name] for name in roles.as_text()}
        proven = {mark for i, mark in sheet.decimals.items() if i not in unread}
        decimal = hints.decimal or (proven.pop() if len(proven) == 1 else None)
        has_label = _find_labelled(sheet, positions[target])
        sources.append(Source(sheet, positions, has_label, decimal))
    check_enough(sum(len(source.cells) for source in sources), "The table has")
    return sources, roles


def _find_labelled(sheet: Sheet, position: int) -> Array:
    labels = sheet.cells[position]
    unlabelled = labels.isna()
    if labels.dtype.kind == "O" and not sheet.is_typed:
        unlabelled |= labels.isin(list(filter(is_missing, labels.unique())))
    if unlabelled.any():
        lines = list_lines(labels.index[unlabelled].tolist())
        note(f"{sheet.name}: dropped {unlabelled.sum()} rows without a label: {lines}")
    if unlabelled.all():
        raise ValueError(f"{sheet.name} has no row with a label. Check --target.")
    # UCI's test files end each label with a full stop.
    if not sheet.is_typed and all(
        str(x).rstrip().endswith(".") for x in labels[~unlabelled].unique()
    ):
        sheet.cells[position] = labels.str.rstrip().str.removesuffix(".")
    return ~unlabelled.to_numpy(bool)


def check_enough(n_rows: int, subject: str) -> None:
    if n_rows < MIN_RECORDS:
        raise ValueError(
            f"{subject} {n_rows} labelled rows. An audit needs at least {MIN_RECORDS}, "
            "and hundreds to be reliable."
        )


def join(
    sources: list[Source],
    roles: Roles,
    coded: Collection[str] = (),
    doubts: dict[str, ValueError] | None = None,
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return the table, and each column's kind.

    With `doubts`, a column that only a model needs stays text if it cannot be typed,
    and the reason is put there.
    """
    text = roles.as_text().union(coded)
    needed = {roles.target}.union(*map(roles.named, ("group_by", "weight", "proba")))
    for source in sources:
        source.restore_text(text)
    columns, kinds = {}, {}
    for name in roles.names:
        try:
            columns[name], kinds[name] = _join_column(sources, name, name in text)
        except ValueError as error:
            if doubts is None or name in needed:
                raise
            doubts[name] = error
            columns[name], kinds[name] = _join_as_text(sources, name)
    records = np.flatnonzero(np.concatenate([source.has_label for source in sources]))
    return pd.DataFrame(columns, records), kinds


def _join_as_text(sources: list[Source], name: str) -> tuple[Any, str]:
    for source in sources:
        source.restore_text([name])
    return _join_column(sources, name, is_text=True)


def _join_column(sources: list[Source], name: str, is_text: bool) -> tuple[Any, str]:
    """Each file spells its values its own way, but a column has one kind in all."""
    parts = [source.typed(name, is_text) for source in sources]
    if len(parts) == 1:
        return parts[0]
    # A file in which the column is empty has no say.
    filled = [part for part in parts if not pd.isna(part[0]).all()] or parts[:1]
    kinds = {kind for _, kind in filled}
    dtype = float if kinds <= {"number", "date"} else object
    joined = pd.concat([pd.Series(values).astype(dtype) for values, _ in parts])
    if len(kinds) > 1 or ("boolean" in kinds and joined.hasnans):
        return _join_as_text(sources, name)
    kind = kinds.pop()
    if kind != "category":
        return joined.to_numpy(bool if kind == "boolean" else float), kind
    if len({isinstance(value, str) for value in joined.dropna().unique()}) > 1:
        joined = joined.map(as_text, na_action="ignore")
    return pd.Categorical(joined.infer_objects()), kind
