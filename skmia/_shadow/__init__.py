"""The one expensive step: train clones of a recipe, and keep their answers."""

from ._contents import Entry, list_contents
from ._failures import as_scikit_learn_would
from ._models import ShadowModels
from ._pool import Pool
from ._recipe import check_recipe
from ._run import Run, Trainer, run_shadows
from ._settings import Settings
from ._split import Split
from ._trained import run_around
from ._usefulness import HeldOutScore

__all__ = [
    "Entry",
    "HeldOutScore",
    "Pool",
    "Run",
    "Settings",
    "ShadowModels",
    "Split",
    "Trainer",
    "as_scikit_learn_would",
    "check_recipe",
    "list_contents",
    "run_around",
    "run_shadows",
]
