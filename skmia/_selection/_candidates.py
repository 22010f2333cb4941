"""The settings that a search tries."""

from typing import Any

from sklearn.model_selection import ParameterGrid

from .._estimators.levers import find_levers, learner
from .._utils.typing import Estimator


def list_candidates(estimator: Estimator, param_grid: Any) -> list[dict[str, Any]]:
    if not isinstance(param_grid, str):
        return list(ParameterGrid(param_grid))
    if param_grid != "auto":
        raise ValueError(
            f'param_grid must be "auto", a dict or a list of dicts; got {param_grid!r}.'
        )
    levers = find_levers(estimator)
    if not levers:
        name = type(learner(estimator)[1]).__name__
        raise ValueError(
            f'param_grid="auto" knows nothing more that limits memorizing in this '
            f"{name}. Pass a grid of its parameters, as for GridSearchCV."
        )
    alone = [{lever.name: value} for lever in levers for value in lever.values]
    steps = zip(*(lever.values for lever in levers), strict=False)
    names = [lever.name for lever in levers]
    together = [dict(zip(names, step, strict=True)) for step in steps]
    return [{}, *alone, *together * (len(levers) > 1)]
