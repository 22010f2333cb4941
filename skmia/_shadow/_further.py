"""Signs in a model's file that it trained on more rows than the user named."""

import numpy as np

from .._outputs import TRAINED_ON_TEST_ROWS
from .._utils.caveats import Caveats, either_way, too_low
from .._utils.typing import Answers, Array
from ._holdings import HOLDINGS, ROWS_TRIED, Holdings, read_holdings
from ._run import Run

# Beyond chance: the share of the test rows that are in the file, and standard errors.
MIN_STORED, MIN_ERRORS = 0.05, 4


def further_rows(holdings: Array, run: Run, is_member: Array) -> Caveats:
    """The first shadow model shows what an honest file of this recipe holds."""
    assert run.job is not None
    own = Holdings(*holdings)
    shadow = _of_first_shadow(run)
    n_known = run.job.pool.n_known
    n_rows, n_members = len(is_member) + n_known, int(is_member.sum()) + n_known
    n_tried = min(ROWS_TRIED, n_rows - n_members)
    # The model has more rows for a stranger to equal, in a table that repeats them.
    n_of_shadow = len(run.job.design.training_rows(0)) + n_known
    chance = 1 - (1 - shadow.others_found) ** max(1, n_members / n_of_shadow)
    noise = MIN_ERRORS * (3 * chance * (1 - chance) / max(1, n_tried)) ** 0.5
    if n_tried and own.others_found > chance + max(MIN_STORED, noise):
        sign = f"its file holds {own.others_found:.0%} of them"
        return too_low(TRAINED_ON_TEST_ROWS.format(sign))
    if shadow.n_counted > n_of_shadow:  # it makes up rows, as a sampler does
        return ()
    is_weighed = abs(shadow.weight - n_of_shadow) < 0.01
    counts = [round(own.n_counted), round(own.weight) if is_weighed else 0]
    if n_tried and n_rows in counts:
        sign = f"its file counts {n_rows:,} rows, as many as both sets have"
        return too_low(TRAINED_ON_TEST_ROWS.format(sign))
    # With enough test rows, a sample of the training rows is a fair thing to pass.
    is_sample = counts[0] > n_rows and n_rows - n_members >= ROWS_TRIED
    if counts[0] <= n_members or is_sample:
        return ()
    doubt = either_way if counts[0] > n_rows else too_low
    return doubt(
        f"The model's file counts {counts[0]:,} training rows, but {n_members:,} were "
        "passed. Pass all that it trained on as training rows, and none of them as "
        "test rows."
    )


def _of_first_shadow(run: Run) -> Holdings:
    """Caches of earlier releases hold less, so that model is trained again."""
    if run.holdings is not None and not np.isnan(Holdings(*run.holdings).weight):
        return Holdings(*run.holdings)

    def read() -> Answers:
        assert run.job is not None
        model, rows = run.job.refit(0)
        return {HOLDINGS: read_holdings(model, run.job.pool, rows)}

    found = read() if run.cache is None else run.cache.remember(HOLDINGS, read)
    return Holdings(*found[HOLDINGS])
