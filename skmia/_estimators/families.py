"""What limits memorizing in the usual families of model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._utils.typing import Estimator
from .recipes import is_estimator

_LEAF_SIZES = (2, 5, 10, 20, 40, 80, 160, 320)


@dataclass(frozen=True)
class Lever:
    """A parameter, its present or default value, and ever safer values."""

    name: str
    start: Any
    values: tuple[Any, ...]


_TREES = (
    Lever("min_samples_leaf", 1, _LEAF_SIZES),
    Lever("max_depth", None, (12, 8, 6, 4, 3)),
)
_SMALLER_C = (Lever("C", 1.0, (100, 10, 1, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001)),)
_PENALTIES = (1e-3, 0.01, 0.1, 0.3, 1, 3, 10, 30)

# By the name of a class or of one of its bases, so that nothing need be imported.
_LEVERS: dict[str, tuple[Lever, ...]] = {
    "BaseForest": _TREES,
    "BaseDecisionTree": _TREES,
    "BaseGradientBoosting": (
        Lever("min_samples_leaf", 1, _LEAF_SIZES),
        Lever("max_depth", 3, (6, 4, 3, 2, 1)),
    ),
    "BaseHistGradientBoosting": (
        Lever("max_leaf_nodes", 31, (31, 16, 8, 5, 3, 2)),
        Lever("min_samples_leaf", 20, _LEAF_SIZES),
    ),
    "LGBMModel": (
        Lever("num_leaves", 31, (31, 16, 8, 5, 3, 2)),
        Lever("min_child_samples", 20, _LEAF_SIZES),
    ),
    "XGBModel": (
        Lever("max_depth", 6, (6, 4, 3, 2, 1)),
        Lever("min_child_weight", 1, (2, 5, 10, 20, 40, 80)),
    ),
    "CatBoost": (
        Lever("depth", 6, (6, 4, 3, 2, 1)),
        Lever("l2_leaf_reg", 3, (10, 30, 100, 300, 1000)),
    ),
    "BaseMultilayerPerceptron": (
        Lever("alpha", 1e-4, _PENALTIES),
        Lever("max_iter", 200, (200, 100, 50, 25, 12)),
    ),
    "BaseNetwork": (
        Lever("weight_decay", 0.0, (1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3)),
        Lever("n_epochs", 100, (100, 50, 25, 12, 6)),
    ),
    "KNeighborsMixin": (Lever("n_neighbors", 5, (3, 5, 10, 20, 40, 80, 160)),),
    "LogisticRegression": _SMALLER_C,
    "LinearSVC": _SMALLER_C,
    "BaseLibSVM": _SMALLER_C,
    "BaseSGD": (Lever("alpha", 1e-4, _PENALTIES),),
    "_BaseRidge": (Lever("alpha", 1.0, (1, 10, 100, 1000, 10000)),),
}


def learner(estimator: Estimator) -> tuple[str, Estimator]:
    """Return the model inside Pipelines and wrappers, after its parameters' prefix."""
    if isinstance(estimator, Pipeline):
        name, inner = estimator.steps[-1]
    elif isinstance(estimator, FrozenEstimator):
        return learner(estimator.estimator)
    elif _own_levers(estimator) or not is_estimator(estimator):
        return "", estimator
    else:
        name, inner = "estimator", estimator.get_params(deep=False).get("estimator")
    if not is_estimator(inner):
        return "", estimator
    prefix, model = learner(inner)
    return f"{name}__{prefix}", model


def is_of_family(model: object, *class_names: str) -> bool:
    return any(kind.__name__ in class_names for kind in type(model).__mro__)


def find_levers(estimator: Estimator) -> list[Lever]:
    """Return its levers by their full names, with the values that go further."""
    prefix, model = learner(estimator)
    levers = []
    for lever in _own_levers(model):
        options = model.get_params(deep=False)
        # CatBoost lists only what is set, and refuses a name beside its synonym.
        name = (
            "max_depth"
            if lever.name == "depth" and "max_depth" in options
            else lever.name
        )
        if name not in options and not is_of_family(model, "CatBoost"):
            continue
        current = options.get(name)
        start = lever.start if current is None else current
        rises = lever.values[-1] > lever.values[0]
        values = tuple(
            value
            for value in lever.values
            if start in (None, -1) or (value > start if rises else value < start)
        )
        if values:
            levers.append(Lever(prefix + name, start, values))
    return levers


def list_levers(estimator: Estimator) -> list[list[Any]]:
    """Return the levers in a form that JSON can hold."""
    return [
        [lever.name, np.asarray(lever.start).tolist(), list(lever.values)]
        for lever in find_levers(estimator)
    ]


def _own_levers(model: object) -> tuple[Lever, ...]:
    names = (kind.__name__ for kind in type(model).__mro__)
    return next((_LEVERS[name] for name in names if name in _LEVERS), ())
