"""Read the formats that state their columns' names and types."""

import io
from pathlib import Path
from typing import IO, Any

import pandas as pd
from scipy.io import arff

from .._utils.optional import require
from ._sheet import Sheet, check_size


def read_parquet(name: str, source: Path | IO[bytes]) -> Sheet:
    arrow = require("pyarrow", "files", "Reading Parquet")
    from pyarrow import parquet

    # Older pyarrow crashes when it opens a Python file a second time.
    stored = source if isinstance(source, Path) else arrow.py_buffer(source.read())
    try:
        parts = parquet.ParquetDataset(stored).fragments
        if len({frozenset(part.physical_schema.names) for part in parts}) != 1:
            raise ValueError(f"{name} must hold Parquet parts with the same columns.")
        _check_unpacked_size(name, parts)
        frame = parquet.read_table(stored).to_pandas()
    except (arrow.ArrowException, OSError, UnicodeError) as error:
        raise _unreadable(name, "Parquet", error) from error
    # An index with a name was a column once; one without is a count of rows.
    levels = [n for n in frame.index.names if n is not None and n not in frame]
    sheet = _sheet(name, frame.reset_index(levels) if levels else frame)
    sheet.n_index_columns = len(levels)
    # pandas notes which columns were categories, but restores only those of text.
    stated = (parts[0].physical_schema.pandas_metadata or {}).get("columns", [])
    for column in stated:
        if column["pandas_type"] == "categorical" and column["name"] in sheet.header:
            position = sheet.header.index(column["name"])
            sheet.cells[position] = sheet.cells[position].astype("category")
    return sheet


def _check_unpacked_size(name: str, parts: list[Any]) -> None:
    from pyarrow import parquet, types

    name += ", unpacked,"
    check_size(
        name, sum(4 * p.metadata.num_rows * p.metadata.num_columns for p in parts)
    )
    check_size(name, sum(g.total_byte_size for p in parts for g in p.row_groups))
    # A text that repeats is stored once, so only reading tells its size.
    n_bytes = 0
    for part in parts:
        unbounded = [
            field.name
            for field in part.physical_schema
            if not (types.is_primitive(field.type) or types.is_dictionary(field.type))
        ]
        for batch in parquet.ParquetFile(part.open()).iter_batches(
            256, columns=unbounded
        ):
            n_bytes += batch.nbytes
            check_size(name, n_bytes)


def read_stata(name: str, file: IO[bytes]) -> Sheet:
    try:
        frame = pd.read_stata(file)
    except Exception as error:  # a damaged file raises whatever it runs into
        raise _unreadable(name, "Stata", error) from error
    sheet = _sheet(name, frame)
    for position, column in sheet.cells.items():
        if column.dtype.kind == "O":
            sheet.cells[position] = column.mask(column == "")  # Stata's missing text
    return sheet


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
    return Sheet(
        name,
        header,
        cells.copy(deep=False),
        cells.copy,
        cells.__getitem__,
        is_typed=True,
    )


def _unreadable(name: str, form: str, error: Exception) -> ValueError:
    return ValueError(
        f"{name} cannot be read as {form} ({error}). Save the table again, as one "
        "CSV or Parquet file."
    )
