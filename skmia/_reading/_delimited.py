"""Read CSV and its kin. pandas parses the records, once they are told from the rest."""

import csv
import io
import re
import warnings
from collections.abc import Iterable
from itertools import compress, islice
from typing import IO, Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from .._utils.typing import Array
from ._encoding import as_utf8
from ._layout import Layout
from ._lines import SEPARATORS, find_separator, rows_to_check
from ._missing import MISSING
from ._numbers import proven_decimals
from ._sheet import MAX_BYTES, Hints, Sheet


def read_delimited(name: str, file: IO[bytes], hints: Hints) -> Sheet:
    csv.field_size_limit(MAX_BYTES)
    content, notes = as_utf8(name, file, hints.encoding)
    separator = hints.separator
    if hint := re.match(rb'"?sep=(.)"?[^\S\n]*(?=\n)', content):  # Excel's own
        separator, content = separator or hint[1].decode(), content[hint.end() :]
    separator = separator or find_separator(name, content, hints.target)
    notes.append(f"separated by {SEPARATORS.get(separator, repr(separator))}")
    if not separator.isascii():  # pandas' fast parser takes one byte
        content, separator = content.replace(separator.encode(), b"\x1f"), "\x1f"

    # For each line, the line on which its row starts.
    starts = np.arange(1, content.count(b"\n") + 1 + (content[-1:] != b"\n"))
    layout = Layout(name, hints)
    layout.find(rows_to_check(content, separator, layout, starts))
    is_record = ~np.isin(starts, layout.skipped)
    lines = starts[is_record & (np.diff(starts, prepend=0) > 0)]
    records = _keep_lines(content, is_record)
    del content

    decimals = proven_decimals(layout.first_records)
    usual = None if separator == ";" else "."
    marks = {hints.decimal} if hints.decimal else {*decimals.values()} or {usual or ""}
    # With a mark in doubt, pandas is given one that no number has.
    decimal = (len(marks) == 1 and marks.pop()) or "\x01"

    every = range(layout.width)

    def read(columns: Iterable[int], **options: Any) -> pd.DataFrame:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(
                io.BytesIO(records),
                sep=separator,
                names=every,
                usecols=list(columns),
                index_col=False,
                skip_blank_lines=False,
                **options,
            ).set_axis(lines)

    def read_written(columns: list[int]) -> pd.DataFrame:
        return read(columns, dtype=object, skipinitialspace=True, na_filter=False)

    def read_plain() -> pd.DataFrame:
        # Spaces stay in the values, unless pandas could not split the lines then.
        is_padded = separator == " " or f'{separator} "'.encode() in records
        mark = "," if decimal == "," else "."
        return read(every, decimal=mark, skipinitialspace=is_padded, low_memory=False)

    cells = read(
        every,
        skipinitialspace=True,
        decimal=decimal,
        na_values=[*MISSING, *map(str.upper, MISSING), "NaN"],
        keep_default_na=False,
    )
    # pandas parses a long column piece by piece, and drops the zeros of "007".
    spoiled = [
        i for i, c in cells.items() if c.dtype == object and infer_dtype(c) != "string"
    ]
    whole = [i for i, column in cells.items() if _are_whole(column)]
    if whole and re.search(rb"0(?<![\w.:/-]0)\d", records):
        prefixes = read(whole, dtype="S2", skipinitialspace=True)
        spoiled += [i for i in whole if _has_leading_zero(prefixes[i])]
    if spoiled:
        cells[sorted(spoiled)] = read_written(spoiled)
    return Sheet(
        name,
        layout.header,
        cells,
        read_plain,
        read_written,
        notes + layout.notes,
        decimals=decimals,
        usual_decimal=usual,
    )


def _keep_lines(content: bytes, is_kept: Array) -> bytes:
    file, kept = io.BytesIO(content), io.BytesIO()
    # Past the last line that is left out, the rest needs no splitting.
    n_lines = np.flatnonzero(~is_kept).max(initial=-1) + 1
    kept.writelines(compress(islice(file, n_lines), is_kept[:n_lines].tolist()))
    kept.write(memoryview(content)[file.tell() :])
    return kept.getvalue()


def _are_whole(column: pd.Series) -> bool:
    values = column.to_numpy() if column.dtype.kind in "iuf" else None
    return values is not None and not (np.floor(values) < values).any()


def _has_leading_zero(prefixes: pd.Series) -> bool:
    first, second = prefixes.to_numpy("S2").view("S1").reshape(-1, 2).T
    return bool(np.char.isdigit(second[first == b"0"]).any())
