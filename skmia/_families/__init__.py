"""All that skmia knows of other libraries' models, in one module a family."""

from . import (  # noqa: F401
    catboost,
    ensembles,
    histograms,
    interpret,
    kernels,
    lightgbm,
    linear,
    networks,
    preprocessing,
    tabpfn,
    trees,
    xgboost,
)
from .base import (
    FAMILIES,
    Family,
    Lever,
    Match,
    Reading,
    Spelling,
    family_of,
    is_estimator,
)
from .shapes import Trees, View

__all__ = [
    "FAMILIES",
    "Family",
    "Lever",
    "Match",
    "Reading",
    "Spelling",
    "Trees",
    "View",
    "family_of",
    "is_estimator",
]
