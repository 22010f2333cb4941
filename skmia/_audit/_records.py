"""The table of records' risk, with users' text kept as text."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from .._utils.files import atomic_write
from .._utils.typing import FilePath

if TYPE_CHECKING:
    from ._report import AuditReport


def with_values(report: "AuditReport", values: pd.DataFrame | None) -> pd.DataFrame:
    """Return the risk table, and after it the columns that the user asked to see."""
    if values is None:
        return report.risk
    if len(values) != len(report.risk):
        raise ValueError(
            f"values has {len(values)} rows for {len(report.risk)} audited records."
        )
    values = values.set_axis(report.risk.index).rename(columns=str)
    taken = {*report.risk, "record"}
    values = values.rename(
        columns=lambda name: f"{name} (data)" if name in taken else name
    )
    return pd.concat([report.risk, values], axis=1)


def write_records(
    report: "AuditReport", path: FilePath, values: pd.DataFrame | None
) -> None:
    table = with_values(report, values)
    table = table.astype(object).map(_inert).rename(columns=_inert)
    with atomic_write(path) as file:
        file.write(table.to_csv(lineterminator="\r\n").encode())


def _inert(cell: Any) -> Any:
    """Keep a spreadsheet from running text as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(
        ("=", "+", "-", "@")
    )
    return f"'{cell}" if is_formula else cell
