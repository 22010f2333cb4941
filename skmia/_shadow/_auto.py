"""Add models until the figure is precise enough, or time is up."""

import time
from collections.abc import Callable

from .._outputs import ModelOutputs
from .._utils.warnings import unannounced, warn
from ..attacks import LiRAAttack
from ..attacks._rates import measure
from ._settings import Settings

FIRST_ROUND, MAX_MODELS = 16, 4096


def choose_n_models(train: Callable[[int], ModelOutputs], settings: Settings) -> int:
    """Double the models each round; the last round takes what time is left."""
    max_width, time_budget = settings.max_width, settings.time_budget
    start, n_models, n_earlier = time.monotonic(), FIRST_ROUND, 0
    while True:
        round_start, outputs = time.monotonic(), train(n_models)
        with unannounced():
            rate = measure(
                LiRAAttack(statistic="ratio").evaluate(outputs), settings.fpr
            )
        width = rate.high - rate.low
        if width <= max_width and not rate.caveats:
            return n_models
        now = time.monotonic()
        seconds_each = (now - round_start) / (n_models - n_earlier)
        affordable = (time_budget - (now - start)) / max(seconds_each, 1e-9)
        more = int(min(n_models, affordable, MAX_MODELS - n_models)) // 2 * 2
        if more < max(2, n_models // 8):
            warn(
                f"Stopped at {n_models} models after {now - start:.0f} s, with an "
                f"interval {width:.3g} wide (max_width={max_width:g}). Raise "
                "time_budget, or add records, which limit the width too. "
                + " ".join(rate.caveats)
            )
            return n_models
        n_models, n_earlier = n_models + more, n_models
