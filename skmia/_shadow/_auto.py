"""Add models until the figure is precise enough, or time is up."""

import time
from collections.abc import Callable

from .._outputs import ModelOutputs
from .._utils.typing import Array
from .._utils.warnings import collect_caveats, warn
from ..attacks import LiRAAttack
from ._training import Trainer

FIRST_ROUND, MAX_MODELS = 16, 4096


def grow(
    trainer: Trainer,
    assemble: Callable[[Array], ModelOutputs],
    fpr: float,
    max_width: float,
    time_budget: float,
) -> ModelOutputs:
    """Double the models each round; the last round takes what time is left."""
    start, n_models, answers = time.monotonic(), FIRST_ROUND, None
    while True:
        round_start, n_earlier = (
            time.monotonic(),
            0 if answers is None else len(answers),
        )
        answers = trainer.answers(n_models, answers)
        outputs = assemble(answers)
        with collect_caveats() as caveats:
            result = LiRAAttack(statistic="ratio").evaluate(outputs)
            low, high = result.tpr_interval(fpr)
        if high - low <= max_width and not caveats:
            return outputs
        now = time.monotonic()
        seconds_each = (now - round_start) / (n_models - n_earlier)
        affordable = (time_budget - (now - start)) / max(seconds_each, 1e-9)
        more = int(min(n_models, affordable, MAX_MODELS - n_models)) // 2 * 2
        if more < max(2, n_models // 8):
            warn(
                f"Stopped at {n_models} models after {now - start:.0f} s, with an "
                f"interval {high - low:.3g} wide (max_width={max_width:g}). Raise "
                "time_budget, or add records, which limit the width too. "
                + " ".join(caveats),
                UserWarning,
            )
            return outputs
        n_models += more
