"""The rows to audit, and the part that each column plays."""

from argparse import Namespace
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer

from .._reading import Sheet, as_text, list_some
from .._tasks import read_survival
from .._utils.labels import MAX_NUMBERED_CLASSES
from .._utils.random import stream
from .._utils.typing import Array
from ..datasets import fetch_adult, fetch_german_credit
from ._console import note
from ._remarks import describe
from ._roles import Roles, as_flags, names_its_task
from ._tables import join, read_sheets

MIN_RECORDS, MAX_GROUPS = 20, 50
BUNDLED = {
    "adult": lambda: fetch_adult().frame,
    "german-credit": lambda: fetch_german_credit().frame,
    "breast-cancer": lambda: load_breast_cancer(as_frame=True).frame,
}


@dataclass
class Data:
    """Typed columns, indexed by position among the files' records."""

    frame: pd.DataFrame
    roles: Roles
    # For each row, the position of its file in the list that was read.
    source: Array

    def columns(self, option: str) -> list[str]:
        return self.roles.named(option)

    @property
    def X(self) -> pd.DataFrame:
        if not self.roles.features:
            raise ValueError("No column is left to predict from. Drop fewer.")
        return self.frame[self.roles.features]

    @property
    def y(self) -> Array:
        """One column or several, the events with their times, or none."""
        labels = self.frame[self.roles.targets]
        if self.roles.is_survival:
            event, time = (column for _, column in labels.items())
            return read_survival(
                pd.concat([as_flags(event), time.astype(float)], axis=1), "y"
            )
        return np.asarray(labels.iloc[:, 0] if labels.shape[1] == 1 else labels)

    @property
    def known(self) -> Array | None:
        names = self.columns("known")
        return as_flags(self.frame[names[0]]).to_numpy(bool) if names else None

    @property
    def groups(self) -> pd.DataFrame:
        return self.frame[self.columns("group_by")].apply(_as_groups)

    @property
    def units(self) -> Array | None:
        names = self.columns("unit")
        return self.frame[names[0]].to_numpy(object) if names else None

    @property
    def weights(self) -> Array | None:
        names = self.columns("weight")
        return self.frame[names[0]].to_numpy(float) if names else None

    @property
    def proba(self) -> pd.DataFrame:
        """The columns of a model's answers, in the order that --proba names them."""
        return self.frame[self.columns("proba")]

    def sample(self, n_rows: int | None, seed: int) -> "Data":
        """Draw at most `n_rows` rows. A unit comes with all of its rows, or none."""
        if n_rows is None or n_rows >= len(self.frame):
            return self
        units = self.units
        owners = np.arange(len(self.frame)) if units is None else pd.factorize(units)[0]
        sizes = np.bincount(owners)
        order = stream(seed).permutation(len(sizes))
        rows = np.flatnonzero(np.isin(owners, order[sizes[order].cumsum() <= n_rows]))
        _check_enough(len(rows), "--max-rows leaves")
        whole = "" if units is None else ", as whole units"
        note(f"auditing a random {len(rows):,} of {len(self.frame):,} rows{whole}")
        return replace(self, frame=self.frame.iloc[rows], source=self.source[rows])


def load(paths: list[str], options: Namespace) -> Data:
    """Read one or more files as one table of floats, booleans and categories."""
    if len(paths) == 1 and paths[0] in BUNDLED and not Path(paths[0]).is_file():
        frame = BUNDLED[paths[0]]()
        roles = Roles(list(frame), options)
        for name in roles.named("unit"):
            frame[name] = frame[name].map(as_text, na_action="ignore")
        frame = frame.astype(dict.fromkeys(roles.named("categorical"), "category"))
        return Data(roles.check(frame), roles, np.zeros(len(frame), int))
    if not names_its_task(options):
        missing = "" if Path(paths[0]).exists() else f"There is no file {paths[0]!r}. "
        raise ValueError(
            f"{missing}A file needs --target; {', '.join(BUNDLED)} do not. For other "
            "tasks, pass --time with --event, or --no-target."
        )
    sheets, roles = read_sheets(paths, options)
    columns = {name: join(sheets, name, name in roles.text) for name in roles.names}
    describe({name: columns[name] for name in roles.features}, roles.text)
    return as_data(columns, roles, sheets)


def as_data(columns: dict[str, pd.Series], roles: Roles, sheets: list[Sheet]) -> Data:
    frame = pd.DataFrame(
        columns if roles.keeps_dates else {n: in_days(c) for n, c in columns.items()},
        copy=False,
    )
    frame.index = np.flatnonzero(np.concatenate([sheet.has_label for sheet in sheets]))
    _check_enough(len(frame), "The table has")
    source = np.repeat(np.arange(len(sheets)), [len(sheet.cells) for sheet in sheets])
    return Data(roles.check(frame), roles, source)


def in_days(column: pd.Series) -> pd.Series:
    epoch, day = np.datetime64(0, "us"), np.timedelta64(1, "D")
    return (column - epoch) / day if column.dtype.kind == "M" else column


def _check_enough(n_rows: int, subject: str) -> None:
    if n_rows < MIN_RECORDS:
        raise ValueError(
            f"{subject} {n_rows} labelled rows. An audit needs at least {MIN_RECORDS}, "
            "and hundreds to be reliable."
        )


def is_measured(data: Data) -> bool:
    """Tell a target of numbers that are too many to be classes."""
    return data.y.dtype.kind == "f" and len(np.unique(data.y)) > MAX_NUMBERED_CLASSES


def check_classes(data: Data) -> Array:
    """Return the labels for a classifier, with whole numbers as integers."""
    columns = [_as_classes(c) for _, c in data.frame[data.roles.targets].items()]
    if len({column.dtype.kind for column in columns}) > 1:
        columns = [np.array(list(map(as_text, column))) for column in columns]
    return columns[0] if len(columns) == 1 else np.column_stack(columns)


def _as_classes(column: pd.Series) -> Array:
    y = np.asarray(column)
    counts, is_numeric = pd.Series(y).value_counts(), y.dtype.kind == "f"
    if len(counts) > len(y) / 5 or (
        is_numeric and (y % 1).any() and len(counts) > MAX_NUMBERED_CLASSES
    ):
        raise ValueError(
            f"The target {column.name!r} has {len(counts):,} different values in "
            f"{len(y):,} rows, so it is no class label. Pick another --target, or pass "
            "a regressor with --model package.module:factory."
        )
    shown = [f"{as_text(label)} ({n:,})" for label, n in counts.items()]
    note(f"classes of {column.name}: {list_some(shown, 10)}")
    if not is_numeric:
        return y
    return np.array(list(map(as_text, y))) if (y % 1).any() else y.astype(np.int64)


def _as_groups(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "iuf" and column.nunique() > 10:
        quarter = pd.qcut(column, 4, labels=False, duplicates="drop")
        ends = column.groupby(quarter).agg(["min", "max"])
        names = {q: f"{low:g} to {high:g}" for q, (low, high) in ends.iterrows()}
        return quarter.map(names).astype(pd.CategoricalDtype(list(names.values())))
    if column.nunique() > MAX_GROUPS:
        raise ValueError(
            f"--group-by: {column.name!r} has {column.nunique():,} values, too many to "
            f"measure apart. Use a column with at most {MAX_GROUPS}."
        )
    if column.dtype.kind != "f" or (column % 1).any():
        return column
    if column.hasnans:  # which would turn integers into floats again
        return column.astype("category").cat.rename_categories(as_text)
    return column.astype(np.int64)
