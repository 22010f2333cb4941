"""The forms in which every family shows its trees, and the rows that its parts saw."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .._utils.typing import Array, Table


@dataclass(frozen=True, eq=False)
class Trees:
    """One or more trees of any library, with an entry for each node.

    `left` and `right` are positions, and -1 at a leaf. `count` is the node's training
    rows and `weight` the sum of their weights or Hessians. None is not stored.
    """

    left: Array
    right: Array
    feature: Array
    threshold: Array
    value: Array
    count: Array | None = None
    weight: Array | None = None
    gain: Array | None = None
    # A sparse matrix of the nodes that each row visits. Only trees that split midway
    # between two rows of the node itself have it; others split at a bin's edge.
    route: Callable[[Table], Any] | None = None


@dataclass(eq=False)
class View:
    """Rows as one part of a model sees them, computed when first needed."""

    make: Callable[[], Table]
    # Whether all its cells are the candidates' own.
    is_raw: bool = True
    has_failed: bool = False

    @cached_property
    def rows(self) -> Table:
        """None if a step before the part fails, which leaves that part unread."""
        try:
            return self.make()
        except MemoryError:
            raise
        except Exception:
            self.has_failed = True
            return None

    def then(self, step: Callable[[Table], Table], *, selects: bool = False) -> "View":
        def make() -> Table:
            if self.rows is None:
                raise ValueError("The step before has failed.")
            return step(self.rows)

        return View(make, self.is_raw and selects)
