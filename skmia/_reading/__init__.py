"""Read tables as people save them. Where a file is ambiguous, say so; never guess."""

from ._columns import as_text, type_column
from ._files import read_sheet
from ._missing import is_missing
from ._names import find_column, list_lines, list_some, plain_name
from ._sheet import Hints, Sheet

__all__ = [
    "Hints",
    "Sheet",
    "as_text",
    "find_column",
    "is_missing",
    "list_lines",
    "list_some",
    "plain_name",
    "read_sheet",
    "type_column",
]
