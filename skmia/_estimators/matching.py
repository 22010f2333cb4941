"""The recipe that trains models like a fitted one."""

from sklearn.frozen import FrozenEstimator

from .._utils.typing import Estimator


def matching_recipe(model: Estimator) -> Estimator:
    return model.estimator if isinstance(model, FrozenEstimator) else model
