"""All that skmia knows of other libraries' models, in one module a family."""

from . import (  # noqa: F401
    catboost,
    ensembles,
    histograms,
    interpret,
    kernels,
    lightgbm,
    linear,
    moments,
    networks,
    preprocessing,
    private,
    smooth,
    tabpfn,
    trees,
    xgboost,
)
from .base import (
    FAMILIES,
    STRIPPED,
    Family,
    Lever,
    Match,
    Reading,
    Spelling,
    family_of,
    is_estimator,
)
from .equations import Candidates, Equations
from .guarantees import Guarantee
from .shapes import Trees, View

__all__ = [
    "FAMILIES",
    "STRIPPED",
    "Candidates",
    "Equations",
    "Family",
    "Guarantee",
    "Lever",
    "Match",
    "Reading",
    "Spelling",
    "Trees",
    "View",
    "family_of",
    "is_estimator",
]
