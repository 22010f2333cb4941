"""Read several files as one table, saying what was done to them."""

from argparse import Namespace
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from .. import _reading
from .._reading import Sheet, find_column
from ._console import note
from ._roles import Roles


def read_sheets(
    paths: list[str], options: Namespace, wanted: Collection[str] = ()
) -> tuple[list[Sheet], Roles]:
    """Return each file's labelled rows, under the first file's names."""
    sheets = [read_file(path, options, wanted) for path in paths]
    roles = Roles(list(sheets[0].cells), options)
    for sheet in sheets:
        own = list(sheet.cells)
        if own != roles.names:
            ordered = [find_column(name, own, sheet.name) for name in roles.names]
            sheet.cells = sheet.cells[ordered].set_axis(roles.names, axis=1)
        _keep_labelled(sheet, roles.targets)
        settle(sheet, options, roles.text)
    return sheets, roles


def read_file(path: str, options: Namespace, wanted: Collection[str]) -> Sheet:
    given = (getattr(options, name, None) for name in ("target", "time", "event"))
    targets = [name for text in given if text for name in (text, *text.split(","))]
    form = not options.no_header, options.sep, options.encoding, options.sheet
    return _reading.read_sheet(Path(path), _reading.Hints(targets, *form, wanted))


def settle(sheet: Sheet, options: Namespace, as_text: set[str]) -> None:
    """Choose its decimal mark, and say what was read."""
    chosen = {"point": ".", "comma": ","}.get(options.decimal)
    sheet.decimal = chosen or _reading.proven_decimal(sheet, as_text)
    note("; ".join([f"{sheet.name}: {len(sheet.cells):,} rows", *sheet.notes[:10]]))


def _keep_labelled(sheet: Sheet, targets: list[str]) -> None:
    sheet.has_label = np.ones(len(sheet.cells), dtype=bool)
    for target in targets:
        labels = sheet.cells[target]
        if not sheet.is_typed:
            labels = labels.astype("string[pyarrow]").str.strip()
            labels = labels.mask(labels.str.lower().isin(_reading.MISSING))
            # UCI's test files end each label with a full stop.
            if labels.str.endswith(".").all():
                labels = labels.str.removesuffix(".")
                sheet.cells = sheet.cells.assign(**{target: labels})
        sheet.has_label &= labels.notna().to_numpy()
    dropped = sheet.cells.index[~sheet.has_label]
    sheet.skip(dropped, f"dropped {len(dropped)} rows without a label: {{}}")
    if sheet.cells.empty:
        raise ValueError(f"{sheet.name} has no row with a label. Check --target.")


def join(sheets: list[Sheet], name: str, is_text: bool) -> pd.Series:
    """Each file spells its values its own way, but a column has one kind in all."""
    parts = []
    for sheet in sheets:
        try:
            parts.append(pd.Series(_reading.type_column(sheet, name, is_text)))
        except ValueError as error:
            raise ValueError(f"{sheet.name}, {error}") from error
    if len(parts) == 1:
        return parts[0]
    # A file in which the column is empty has no say.
    filled = [part for part in parts if part.notna().any()] or parts
    kinds = {str(part.dtype) for part in filled}
    joined = pd.concat([part.astype(object) for part in parts], ignore_index=True)
    if len(kinds) > 1 or (kinds == {"bool"} and joined.hasnans):
        return join(sheets, name, is_text=True)
    return joined.infer_objects().astype(kinds.pop())
