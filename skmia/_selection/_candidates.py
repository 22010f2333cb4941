"""The settings that a search tries."""

from itertools import product
from typing import Any

from sklearn.model_selection import ParameterGrid

from .._estimators.levers import learner, learners, levers_of
from .._families import Lever, family_of
from .._utils.typing import Estimator

N_STEPS = 6


def list_candidates(
    estimator: Estimator, param_grid: Any, for_file: bool = False
) -> list[dict[str, Any]]:
    if not isinstance(param_grid, str):
        return list(ParameterGrid(param_grid))
    if param_grid != "auto":
        raise ValueError(
            f'param_grid must be "auto", a dict or a list of dicts; got {param_grid!r}.'
        )
    of_learners = [own for found in learners(estimator) if (own := levers_of(*found))]
    if not of_learners:
        if for_file or family_of(learner(estimator)[1]).is_private:
            return [{}]  # it may pass as it is, or stripped
        name = type(learner(estimator)[1]).__name__
        raise ValueError(
            f'param_grid="auto" knows nothing more that limits memorizing in this '
            f"{name}. Pass a grid of its parameters, as for GridSearchCV."
        )
    if len(of_learners) > 1:
        return [{}, *_for_ensemble(of_learners)]
    (levers,) = of_learners
    alone = [{lever.name: value} for lever in levers for value in lever.values]
    steps = zip(*(lever.values for lever in levers), strict=False)
    names = [lever.name for lever in levers]
    together = [dict(zip(names, step, strict=True)) for step in steps]
    return [{}, *alone, *together * (len(levers) > 1)]


def _for_ensemble(of_members: list[list[Lever]]) -> list[dict[str, Any]]:
    """One member that memorizes gives the whole away, and any of them may be it."""
    sets = [levers[:1] for levers in of_members]
    sets.append([levers[0] for levers in of_members])
    sets.append([lever for levers in of_members for lever in levers])
    candidates = []
    for levers, step in product(sets, range(N_STEPS)):
        share = step / (N_STEPS - 1)
        settings = {
            v.name: v.values[round(share * (len(v.values) - 1))] for v in levers
        }
        if settings not in candidates:
            candidates.append(settings)
    return candidates
