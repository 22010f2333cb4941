"""From files and options to the rows to audit, saying what was done to them."""

import re
from argparse import Namespace
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer

from .._reading import (
    MISSING,
    Sheet,
    find_column,
    list_lines,
    plain_name,
    read_sheet,
    type_columns,
)
from .._utils.random import stream
from .._utils.typing import Array
from ..datasets import fetch_adult, fetch_german_credit
from ._console import note

MIN_RECORDS, MAX_GROUPS = 20, 50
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
    target: str
    options: Namespace
    # For each row, the position of its file in the list that was read.
    source: Array

    def columns(self, option: str) -> list[str]:
        return _named_columns(self.options, option, list(self.frame))

    @property
    def X(self) -> pd.DataFrame:
        X = self.frame.drop(columns=[self.target, *self.columns("drop")])
        if X.columns.empty:
            raise ValueError("No column is left to predict from. Drop fewer.")
        return X

    @property
    def y(self) -> Array:
        return np.asarray(self.frame[self.target])

    @property
    def groups(self) -> pd.DataFrame:
        return self.frame[self.columns("group_by")].apply(_as_groups)

    def sample(self, n_rows: int | None, seed: int) -> "Data":
        if n_rows is None or n_rows >= len(self.frame):
            return self
        _check_enough(n_rows, "--max-rows leaves")
        rows = np.sort(stream(seed).permutation(len(self.frame))[:n_rows])
        note(f"auditing a random {n_rows:,} of {len(self.frame):,} rows")
        return Data(self.frame.iloc[rows], self.target, self.options, self.source[rows])


def load(
    sources: list[str], options: Namespace, as_text: list[str] | None = None
) -> Data:
    """Read one or more files as one table."""
    if len(sources) == 1 and sources[0] in BUNDLED and not Path(sources[0]).is_file():
        frame = BUNDLED[sources[0]]()
        target = find_column(options.target or "last", list(frame), "--target")
        for name in _named_columns(options, "categorical", list(frame)):
            frame[name] = frame[name].astype("category")
        return Data(frame, target, options, np.zeros(len(frame), int))
    if options.target is None:
        missing = (
            "" if Path(sources[0]).is_file() else f"There is no file {sources[0]!r}. "
        )
        raise ValueError(
            f"{missing}A file needs --target; {', '.join(BUNDLED)} do not."
        )

    sheets = [_read(Path(source), options) for source in sources]
    names = list(sheets[0].cells)
    target = find_column(options.target, names, "--target")
    parts = [_labelled_cells(sheet, names, target) for sheet in sheets]
    has_label = [~part[target].str.casefold().isin(MISSING) for part in parts]
    parts = [part[kept] for part, kept in zip(parts, has_label, strict=True)]
    _check_enough(sum(map(len, parts)), "The table has")
    categorical = _named_columns(options, "categorical", names)
    categorical += [name for name in names if plain_name(name) in (as_text or [])]
    # A dropped column need not be readable, unless its groups are wanted.
    categorical += set(_named_columns(options, "drop", names)) - set(
        _named_columns(options, "group_by", names)
    )
    decimal = {"point": ".", "comma": ",", None: None}[options.decimal]
    frame, kinds = _type_alike(parts, sheets, decimal, categorical)
    source = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    positions = np.flatnonzero(np.concatenate(has_label))
    data = Data(frame.set_axis(positions), target, options, source)
    _check_labels(data.frame[target])
    _describe(data, kinds)
    return data


def _type_alike(
    parts: list[pd.DataFrame],
    sheets: list[Sheet],
    decimal: str | None,
    categorical: list[str],
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Each file spells numbers its own way, but a column has one kind in all."""
    frames = []
    kinds: dict[str, str] = {}
    for part, sheet in zip(parts, sheets, strict=True):
        frame, own = type_columns(
            part, decimal=decimal, usual_decimal=sheet.decimal, categorical=categorical
        )
        frames.append(frame)
        for name in frame.dropna(axis=1, how="all"):
            if kinds.setdefault(name, own[name]) != own[name]:
                return _type_alike(parts, sheets, decimal, [*categorical, name])
    joined = pd.concat(frames, ignore_index=True)
    kinds = {name: kinds.get(name, "number") for name in joined}
    text = [name for name in joined if kinds[name] == "category"]
    return joined.astype(dict.fromkeys(text, "category")), kinds


def _read(path: Path, options: Namespace) -> Sheet:
    sheet = read_sheet(
        path,
        options.target,
        has_header=not options.no_header,
        separator=options.sep,
        encoding=options.encoding,
        sheet=options.sheet,
    )
    note("; ".join([f"{sheet.name}: {len(sheet.cells):,} rows", *sheet.notes]))
    return sheet


def _labelled_cells(sheet: Sheet, names: list[str], target: str) -> pd.DataFrame:
    """Order the columns as `names`, tidy the labels, and index rows by their place."""
    cells = sheet.cells[[find_column(n, list(sheet.cells), sheet.name) for n in names]]
    cells = cells.set_axis(names, axis=1)
    is_missing = cells[target].str.casefold().isin(MISSING)
    if is_missing.any():
        lines = list_lines(cells.index[is_missing].tolist())
        note(f"{sheet.name}: dropped {is_missing.sum()} rows without a label: {lines}")
    if cells[target][~is_missing].str.endswith(".").all():  # as in UCI's test files
        cells = cells.assign(**{target: cells[target].str.removesuffix(".")})
    return cells.set_axis([f"{sheet.name}, line {line}" for line in cells.index])


def _named_columns(options: Namespace, option: str, names: list[str]) -> list[str]:
    known, flag = set(map(plain_name, names)), "--" + option.replace("_", "-")
    asked = [
        part
        for given in getattr(options, option)
        for part in ([given] if plain_name(given) in known else given.split(","))
    ]
    return list(dict.fromkeys(find_column(name.strip(), names, flag) for name in asked))


def _check_enough(n_rows: int, subject: str) -> None:
    if n_rows < MIN_RECORDS:
        raise ValueError(
            f"{subject} {n_rows} labelled rows. An audit needs at least {MIN_RECORDS}, "
            "and hundreds to be reliable."
        )


def _check_labels(labels: pd.Series) -> None:
    if labels.isna().any():
        raise ValueError(
            f"The target {labels.name!r} holds a dash or a like mark for missing in "
            f"record {labels.isna().idxmax()}. Empty that cell to drop the row."
        )
    spellings = Counter(map(plain_name, labels.unique()))
    for label in labels.unique():
        if spellings[plain_name(label)] > 1:
            alike = [x for x in labels.unique() if plain_name(x) == plain_name(label)]
            raise ValueError(
                f"The target {labels.name!r} holds both {alike[0]!r} and {alike[1]!r}. "
                "Spell each class one way."
            )


def _describe(data: Data, kinds: dict[str, str]) -> None:
    n_missing = data.X.isna().sum()
    for kind in ("number", "date", "boolean", "category"):
        names = [
            f"{name} ({n_missing[name]} missing)" if n_missing[name] else name
            for name in data.X
            if kinds[name] == kind
        ]
        if names:
            note(f"read as {kind}: {', '.join(names)}")


def check_classes(data: Data) -> Array:
    """Return the labels for a classifier, with whole numbers as integers."""
    y, counts = data.y, data.frame[data.target].value_counts()
    is_numeric = y.dtype.kind == "f"
    if len(counts) > len(y) / 5 or (is_numeric and (y % 1).any() and len(counts) > 20):
        raise ValueError(
            f"The target {data.target!r} has {len(counts):,} different values in "
            f"{len(y):,} rows, so it is no class label. Pick another --target, or pass "
            "a regressor with --model package.module:factory."
        )
    shown = ", ".join(f"{label} ({n:,})" for label, n in counts[:10].items())
    note(f"classes of {data.target}: {shown}{', ...' * (len(counts) > 10)}")
    if not is_numeric:
        return y
    return y.astype(str) if (y % 1).any() else y.astype(np.int64)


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
    return column
