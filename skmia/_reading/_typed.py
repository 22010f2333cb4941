"""Read the formats that state their columns' names and types."""

import io
from pathlib import Path
from typing import IO

import pandas as pd
from scipy.io import arff

from .._utils.optional import require
from ._sheet import Sheet, check_size


def read_parquet(name: str, source: Path | IO[bytes]) -> Sheet:
    arrow = require("pyarrow", "files", "Reading Parquet")
    from pyarrow import parquet

    try:
        parts = parquet.ParquetDataset(source).fragments
        if len({frozenset(part.physical_schema.names) for part in parts}) != 1:
            raise ValueError(f"{name} must hold Parquet parts with the same columns.")
        # A value that repeats is stored once, so only reading tells the size.
        stated = unpacked = 0
        for part in parts:
            stated += 4 * part.metadata.num_rows * part.metadata.num_columns
            check_size(f"{name}, unpacked,", stated)
            check_size(name, sum(group.total_byte_size for group in part.row_groups))
            for batch in parquet.ParquetFile(part.open()).iter_batches(1000):
                unpacked += batch.nbytes
                check_size(f"{name}, unpacked,", unpacked)
        frame = pd.read_parquet(source)
    except (arrow.ArrowException, OSError) as error:
        raise _unreadable(name, "Parquet", error) from error
    # An index with a name was a column once; one without is a count of rows.
    levels = [n for n in frame.index.names if n is not None and n not in frame]
    sheet = _sheet(name, frame.reset_index(levels) if levels else frame)
    sheet.n_index_columns = len(levels)
    return sheet


def read_stata(name: str, file: IO[bytes]) -> Sheet:
    try:
        return _sheet(name, pd.read_stata(file))
    except Exception as error:  # a damaged file raises whatever it runs into
        raise _unreadable(name, "Stata", error) from error


def read_arff(name: str, file: IO[bytes]) -> Sheet:
    try:
        frame = pd.DataFrame(arff.loadarff(io.StringIO(file.read().decode()))[0])
    except Exception as error:  # as above; SciPy reads no strings and no sparse rows
        raise _unreadable(name, "ARFF", error) from error
    for nominal in frame.select_dtypes(exclude=["number", "datetime"]):
        values = frame[nominal].map(bytes.decode)
        frame[nominal] = values.mask(values == "?")
    return _sheet(name, frame)


def _sheet(name: str, frame: pd.DataFrame) -> Sheet:
    cells = frame.set_axis(range(frame.shape[1]), axis=1)
    cells.index = pd.RangeIndex(1, len(cells) + 1)
    header = list(map(str, frame))
    return Sheet(name, header, cells, cells.copy, cells.__getitem__, is_typed=True)


def _unreadable(name: str, form: str, error: Exception) -> ValueError:
    return ValueError(
        f"{name} cannot be read as {form} ({error}). Save the table again, as one "
        "CSV or Parquet file."
    )
