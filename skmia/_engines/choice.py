"""Pick the first engine that takes a recipe."""

from .base import Engine, Request, Unsuitable
from .stacked import StackedEngine
from .tabpfn import HolderEngine, TabPFNLoop

ENGINES: list[type[Engine]] = [StackedEngine, HolderEngine, TabPFNLoop]


def choose_engine(request: Request) -> tuple[Engine, list[str]]:
    """Return the engine, and why faster ones of the recipe's kind were passed over."""
    reasons = []
    for kind in ENGINES:
        try:
            engine = kind.take(request)
        except Unsuitable as reason:
            reasons.append(str(reason))
        else:
            if engine is not None:
                return engine, reasons
    return Engine(), reasons
