"""The parameters that limit memorizing in a recipe, by their full names."""

from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._families import Lever, family_of, is_estimator
from .._utils.typing import Estimator


def learner(estimator: Estimator) -> tuple[str, Estimator]:
    """Return the model inside Pipelines and wrappers, after its parameters' prefix."""
    if isinstance(estimator, Pipeline):
        name, inner = estimator.steps[-1]
    elif isinstance(estimator, FrozenEstimator):
        return learner(estimator.estimator)
    elif family_of(estimator).levers or not is_estimator(estimator):
        return "", estimator
    else:
        name, inner = "estimator", estimator.get_params(deep=False).get("estimator")
    if not is_estimator(inner):
        return "", estimator
    prefix, model = learner(inner)
    return f"{name}__{prefix}", model


def learners(estimator: Estimator) -> list[tuple[str, Estimator]]:
    """As `learner`, but with each member of a voting or stacking ensemble."""
    prefix, model = learner(estimator)
    members = is_estimator(model) and model.get_params(deep=False).get("estimators")
    if not isinstance(members, list | tuple):
        return [(prefix, model)]
    named = [*members, ("final_estimator", getattr(model, "final_estimator", None))]
    return [
        (f"{prefix}{name}__{own}", inner)
        for name, member, *_ in named
        if is_estimator(member)
        for own, inner in learners(member)
    ]


def find_levers(estimator: Estimator) -> list[Lever]:
    """Return its levers, with the values that go further than it does."""
    return [lever for found in learners(estimator) for lever in levers_of(*found)]


def levers_of(prefix: str, model: Estimator) -> list[Lever]:
    levers = []
    for lever in family_of(model).levers_of(model):
        options = family_of(model).options(model)
        aliases = (name for name in lever.aliases if options.get(name) is not None)
        if (name := next(aliases, lever.name)) not in options:
            continue
        start = lever.start if options[name] is None else options[name]
        rises = lever.values[-1] > lever.values[0]
        is_unlimited = start in (None, -1) or (start == 0 and not rises)
        values = tuple(
            value
            for value in lever.values
            if is_unlimited or (value > start if rises else value < start)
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
