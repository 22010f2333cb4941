"""Read tables as people save them. Where a file is ambiguous, say so; never guess."""

from ._columns import MISSING, type_columns
from ._layout import Sheet, find_column, list_lines, plain_name, read_sheet

__all__ = [
    "MISSING",
    "Sheet",
    "find_column",
    "list_lines",
    "plain_name",
    "read_sheet",
    "type_columns",
]
