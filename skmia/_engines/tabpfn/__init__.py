"""TabPFN's engines. The modules that need tabpfn are imported once a recipe has one.

Most of a small shadow's time is preprocessing on a CPU. So `HolderEngine` has many
workers run the user's recipe around a `StandIn`, which passes the network's input
through a `Channel` to the one process a device that holds the real `Network`. What it
cannot do exactly goes to `TabPFNLoop`.
"""

from .holder_engine import HolderEngine
from .loop import TabPFNLoop

__all__ = ["HolderEngine", "TabPFNLoop"]
