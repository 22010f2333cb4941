"""The difference of two TPRs on the same records, resampled together."""

from dataclasses import replace

import numpy as np
from scipy import stats

from ._bootstrap import N_DRAWS, draw_resamples, pooled_rates
from ._result import AttackResult, pooled_point


def tpr_difference(
    first: AttackResult, second: AttackResult, fpr: float
) -> tuple[float, float, float]:
    """Return second minus first, and its 95% interval.

    Both get the same draws of records, and of models too if those trained on the same
    rows. What the two share then cancels.
    """
    draws = draw_resamples(first.scores.shape, first.paired, 0)
    other_draws = draws
    if not np.array_equal(first.is_member, second.is_member):
        own = draw_resamples(second.scores.shape, second.paired, 1)
        other_draws = replace(draws, models=own.models)
    difference = pooled_point(second, fpr).tpr - pooled_point(first, fpr).tpr
    if other_draws is draws and np.array_equal(first.scores, second.scores):
        return 0.0, 0.0, 0.0
    resampled = pooled_rates(second.scores, second.is_member, fpr, other_draws)
    resampled -= pooled_rates(first.scores, first.is_member, fpr, draws)
    by_records, by_models, by_both = np.nan_to_num(resampled, nan=difference).reshape(
        3, N_DRAWS
    )
    square = stats.norm.ppf(0.975) ** 2 * by_records.var()
    n_groups = min(r.scores.shape[1] // (2 if r.paired else 1) for r in (first, second))
    if n_groups > 1:
        # The noise of single scores is in all three, and must count only once.
        noise = min(by_models.var(), (by_both - by_records - by_models).var())
        between = by_models.var() - noise
        square += (
            stats.t.ppf(0.975, n_groups - 1) ** 2 * between * n_groups / (n_groups - 1)
        )
    # Resampling cannot vary a TPR of 0 or 1; the rule of three bounds those.
    margin = max(np.sqrt(square), 3 / min(r.is_member.sum() for r in (first, second)))
    return difference, max(-1.0, difference - margin), min(1.0, difference + margin)
