"""The recipe that trains models like a fitted one, wherever its parts are nested."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sklearn.frozen import FrozenEstimator

from .._families import Match, family_of, is_estimator
from .._utils.typing import Estimator
from .recipes import parts


def matching_recipe(model: Estimator) -> Estimator:
    return find_match(model).recipe


def find_match(model: Estimator) -> Match:
    """Settle what training chose by itself: a search's winner, a number of trees."""
    return _match(model.estimator if isinstance(model, FrozenEstimator) else model)


def params_for(recipe: Estimator, model: Estimator, params: Mapping[str, Any]) -> Any:
    """Leave out the `groups` of a search that the recipe no longer runs."""

    def splits(estimator: Estimator) -> int:
        return sum(hasattr(part, "get_n_splits") for part in parts(estimator))

    if isinstance(model, FrozenEstimator):
        model = model.estimator
    if splits(recipe) or not splits(model):
        return params
    return {k: v for k, v in params.items() if k.rpartition("__")[2] != "groups"}


def _match(model: Estimator) -> Match:
    if not is_estimator(model) or isinstance(model, FrozenEstimator):
        return Match(model)
    if (own := family_of(model).match(model)) is not None:
        return own
    if hasattr(model, "best_estimator_"):
        best = _match(model.best_estimator_)
        note = (
            f"The references have the best settings of the {type(model).__name__}, "
            "and do not search again."
        )
        return replace(best, notes=(note, *best.notes))
    changed = {}
    for name, copies in family_of(model).fitted_copies(model).items():
        matches = [m for part in copies if (m := _match(part)).recipe is not part]
        if matches:
            changed[name] = sorted(matches, key=lambda m: m.n_rounds)[len(matches) // 2]
    if not changed:
        return Match(model)
    # A shallow copy keeps what set_output and the routing requests have stored.
    recipe = copy.copy(model)
    recipe.set_params(**{name: match.recipe for name, match in changed.items()})
    notes = dict.fromkeys(note for match in changed.values() for note in match.notes)
    return Match(recipe, tuple(notes), max(m.n_rounds for m in changed.values()))
