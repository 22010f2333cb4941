"""Search for the settings with which the training rows give a model back."""

import warnings

import numpy as np
from sklearn.base import clone

from ..._utils.typing import Estimator
from ..base import Training
from .contents import open_booster
from .evidence import Evidence, Settings

# The search may grow as many trees as so many models, and some rounds more.
MAX_MODELS, SPARE_ROUNDS = 8, 1500


def reproducing_settings(
    recipe: Estimator, settings: Settings, evidence: Evidence, training: Training
) -> Settings | None:
    """Keep each guess with which a refit follows the model's growth for longer.

    A guess is tried only up to the round in which the best refit goes astray.
    """
    expected, rounds = evidence.trace()
    if not expected.size:
        return None
    tolerance = 1e-3 * np.abs(expected) + 1e-4 * np.abs(expected).mean(axis=0)
    rounds_left = MAX_MODELS * evidence.n_rounds + SPARE_ROUNDS

    def n_alike(settings: Settings, n_rounds: int = evidence.n_rounds) -> int:
        nonlocal rounds_left
        rounds_left -= n_rounds
        refit = clone(recipe).set_params(**settings, n_estimators=n_rounds)
        try:
            with warnings.catch_warnings(action="ignore"):
                refit.fit(training.X, training.y, **training.params)
        except ValueError:  # a guess that XGBoost refuses gives nothing back
            return 0
        found = Evidence(open_booster(refit.get_booster()), n_rounds).trace()[0].ravel()
        size = min(found.size, expected.size)
        gaps = np.abs(found[:size] - expected.ravel()[:size])
        return int(np.argmin([*(gaps <= tolerance.ravel()[:size]), False]))

    reached, before = n_alike(settings), -1
    while before < reached < expected.size:
        before = reached
        for guess in evidence.guesses():
            if reached == expected.size or rounds_left <= 0:
                break
            n_rounds = int(rounds[reached // expected.shape[1]]) + 1
            if n_alike(settings | guess, n_rounds) > reached:
                settings = settings | guess
                reached = n_alike(settings)
    if reached < expected.size:
        return None
    # Where these made no difference to the model, they still would on other rows.
    spare = settings.keys() & {"gamma", "min_child_weight"}
    spare |= settings.keys() & {"max_depth"} if "max_leaves" in settings else set()
    for name in sorted(spare) + ([] if recipe.base_score is None else ["base_score"]):
        if n_alike(settings | {name: None}) == reached:
            settings = settings | {name: None}
    return settings
