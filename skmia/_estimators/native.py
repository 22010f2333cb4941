"""Native models, as scikit-learn estimators that give the same answers."""

from typing import Any

from .._families import family_of

# Stored pickles name these here.
from .._families.lightgbm import (  # noqa: F401
    LightGBMBoosterClassifier,
    LightGBMBoosterRegressor,
)
from .._utils.typing import Estimator


def as_estimator(model: Any) -> Estimator:
    """Convert a native booster, which is not changed; return anything else as it is."""
    return family_of(model).as_estimator(model)
