"""The rows to audit, and the part that each column plays."""

import re
from argparse import Namespace
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer

from .._reading import as_text, find_column, list_some
from .._utils.random import stream
from .._utils.typing import Array
from ..datasets import fetch_adult, fetch_german_credit
from ._console import note
from ._roles import Roles, alike_spellings
from ._tables import Source, check_enough, join, read_sources

MAX_GROUPS = 50
# A few doses such as "10 mg" make good categories; many weights do not.
_AMOUNT, _FEW_AMOUNTS = re.compile(r"-?\d[\d.,]* ?[^\d\s]{1,6}"), 10
_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|no|nr|number|key))$|[a-z]I[Dd]$")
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

    @property
    def target(self) -> str:
        return self.roles.target

    def columns(self, option: str) -> list[str]:
        return self.roles.named(option)

    @property
    def X(self) -> pd.DataFrame:
        if not self.roles.features:
            raise ValueError("No column is left to predict from. Drop fewer.")
        return self.frame[self.roles.features]

    @property
    def y(self) -> Array:
        return np.asarray(self.frame[self.target])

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
        check_enough(len(rows), "--max-rows leaves")
        whole = "" if units is None else ", as whole units"
        note(f"auditing a random {len(rows):,} of {len(self.frame):,} rows{whole}")
        return replace(self, frame=self.frame.iloc[rows], source=self.source[rows])


def load(paths: list[str], options: Namespace) -> Data:
    """Read one or more files as one table of floats, booleans and categories."""
    if len(paths) == 1 and paths[0] in BUNDLED and not Path(paths[0]).is_file():
        return _bundled(paths[0], options)
    if options.target is None:
        missing = "" if Path(paths[0]).exists() else f"There is no file {paths[0]!r}. "
        raise ValueError(
            f"{missing}A file needs --target; {', '.join(BUNDLED)} do not."
        )
    sources, roles = read_sources(paths, options)
    frame, kinds = join(sources, roles)
    _describe(frame, kinds, roles.features)
    asked = roles.as_text()
    for name in roles.features:
        if kinds[name] == "category" and name not in asked:
            _warn_of_odd_categories(frame[name])
    return as_data(frame, roles, sources)


def as_data(frame: pd.DataFrame, roles: Roles, sources: list[Source]) -> Data:
    roles.check(frame)
    sizes = [len(source.cells) for source in sources]
    return Data(frame, roles, np.repeat(np.arange(len(sources)), sizes))


def _bundled(name: str, options: Namespace) -> Data:
    frame = BUNDLED[name]()
    target = find_column(options.target or "last", list(frame), "--target")
    roles = Roles(list(frame), target, options)
    for column in roles.named("unit"):
        frame[column] = frame[column].map(as_text, na_action="ignore")
    frame = frame.astype(dict.fromkeys(roles.named("categorical"), "category"))
    roles.check(frame)
    return Data(frame, roles, np.zeros(len(frame), int))


def _describe(frame: pd.DataFrame, kinds: dict[str, str], features: list[str]) -> None:
    n_missing = (len(frame) - frame.count()).to_dict()
    for kind in ("number", "date", "boolean", "category"):
        names = [
            f"{name} ({n_missing[name]} missing)" if n_missing[name] else name
            for name in features
            if kinds[name] == kind
        ]
        if names:
            note(f"read as {kind}: {list_some(names)}")


def _warn_of_odd_categories(column: pd.Series) -> None:
    values = column.cat.categories
    if len(values) <= MAX_GROUPS:  # among many, some are bound to look alike
        for one, other in alike_spellings(column)[:1]:
            note(
                f"warning: {column.name!r} holds both {one!r} and {other!r}, as two "
                "categories. If they are one, spell it one way."
            )
    if len(values) > _FEW_AMOUNTS and all(_AMOUNT.fullmatch(str(v)) for v in values):
        note(
            f"warning: {column.name!r} is read as categories, because its numbers have "
            f"a unit, as in {values[0]!r}. Delete the unit to get numbers."
        )


def check_classes(data: Data) -> Array:
    """Return the labels for a classifier, with whole numbers as integers."""
    y = data.y
    counts, is_numeric = pd.Series(y).value_counts(), y.dtype.kind == "f"
    if len(counts) > len(y) / 5 or (is_numeric and (y % 1).any() and len(counts) > 20):
        raise ValueError(
            f"The target {data.target!r} has {len(counts):,} different values in "
            f"{len(y):,} rows, so it is no class label. Pick another --target, or pass "
            "a regressor with --model package.module:factory."
        )
    shown = [f"{as_text(label)} ({n:,})" for label, n in counts.items()]
    note(f"classes of {data.target}: {list_some(shown, 10)}")
    if not is_numeric:
        return y
    return np.array(list(map(as_text, y))) if (y % 1).any() else y.astype(np.int64)


def identifiers(X: pd.DataFrame) -> list[str]:
    """Name the columns that seem to tell records apart, and nothing else."""

    def is_identifier(name: str, column: pd.Series) -> bool:
        if column.nunique() < 0.9 * len(column):
            return False
        if column.dtype.kind not in "iuf":
            return True
        is_named = _IDENTIFIER_NAME.search(name)
        is_dense = column.max() - column.min() < 2 * len(column)
        is_running = is_dense or column.is_monotonic_increasing
        return not (column % 1).any() and bool(is_named or is_running)

    return [name for name, column in X.items() if is_identifier(str(name), column)]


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
