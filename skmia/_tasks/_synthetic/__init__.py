"""Generated rows: a generator is a recipe, and its table is its only answer."""

from ._doubts import doubt_table
from ._generator import Generator
from ._task import COLUMN, RARE_VALUE, TOGETHER, Generated
from ._together import find_together

__all__ = [
    "COLUMN",
    "RARE_VALUE",
    "TOGETHER",
    "Generated",
    "Generator",
    "doubt_table",
    "find_together",
]
