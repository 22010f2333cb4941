"""The table of records' risk, with users' text kept as text."""

from typing import Any

import pandas as pd

from .._utils.files import atomic_write
from .._utils.typing import FilePath
from ._summary import Summary


def with_values(summary: Summary, values: pd.DataFrame | None) -> pd.DataFrame:
    """Return the risk table, and after it the columns that the user asked to see."""
    risk, outputs = summary.risk, summary.outputs
    if values is None:
        return risk
    if len(values) != len(outputs):
        raise ValueError(
            f"values has {len(values)} rows for {len(outputs)} audited records."
        )
    values = values.iloc[outputs.result_rows].set_axis(risk.index).rename(columns=str)
    taken = {*risk, "record"}
    values = values.rename(
        columns=lambda name: f"{name} (data)" if name in taken else name
    )
    return pd.concat([risk, values], axis=1)


def write_records(
    summary: Summary, path: FilePath, values: pd.DataFrame | None
) -> None:
    table = with_values(summary, values)
    table = table.astype(object).map(_inert).rename(columns=_inert)
    with atomic_write(path, private=True) as file:
        file.write(table.to_csv(lineterminator="\r\n").encode())


def _inert(cell: Any) -> Any:
    """Keep a spreadsheet from running text as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(
        ("=", "+", "-", "@")
    )
    return f"'{cell}" if is_formula else cell
