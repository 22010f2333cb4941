"""Read the formats that state their columns' names and types."""

import io
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from ._layout import name_columns
from ._sheet import Hints, Sheet, Unreadable, check_size


def read_parquet(source: Path | IO[bytes], hints: Hints) -> Sheet:
    stored = source if isinstance(source, Path) else pa.py_buffer(source.read())
    parts, n_bytes = parquet.ParquetDataset(stored).fragments, 0
    if len({frozenset(part.physical_schema.names) for part in parts}) != 1:
        raise Unreadable("a folder must hold Parquet parts with the same columns.")
    # A value that repeats is stored once, so only reading tells the size.
    for part in parts:
        for batch in parquet.ParquetFile(part.open()).iter_batches(1024):
            n_bytes += max(batch.nbytes, 4 * batch.num_rows * batch.num_columns)
            check_size(n_bytes)
    frame = parquet.read_table(stored).to_pandas()
    # An index with a name was a column once; one without is a count of rows.
    levels = [n for n in frame.index.names if n is not None and n not in frame]
    sheet = _sheet(frame.reset_index(levels), hints)
    sheet.index_names = levels
    # pandas notes which columns were categories, but restores only those of text.
    stated = (parts[0].physical_schema.pandas_metadata or {}).get("columns", [])
    sheet.coded = [c["name"] for c in stated if c["pandas_type"] == "categorical"]
    return sheet


def read_stata(file: IO[bytes], hints: Hints) -> Sheet:
    frame = pd.read_stata(io.BytesIO(file.read()))
    return _sheet(frame.mask(frame == ""), hints)  # Stata's missing text


def _sheet(frame: pd.DataFrame, hints: Hints) -> Sheet:
    sheet = Sheet(frame.set_axis(range(1, len(frame) + 1)), is_typed=True)
    return name_columns(sheet, list(map(str, frame)), hints)
