"""Ways of fitting and asking a batch of shadow models, all with equal results."""

from .base import Engine, EngineFault, Request, Shadow
from .choice import choose_engine

__all__ = [
    "Engine",
    "EngineFault",
    "Request",
    "Shadow",
    "choose_engine",
]
