"""Everything that a fitted object holds, and whose values are among it."""

from ._rows import find_stored, has_table_of
from ._walk import Node, components, objects, walk

__all__ = ["Node", "components", "find_stored", "has_table_of", "objects", "walk"]
