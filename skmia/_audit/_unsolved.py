"""What a model's answers may reveal beyond what the solver took from them."""

from .._shadow import IS_GUESS, IS_SHUT, N_EQUATIONS, N_UNSOLVED, N_WITHIN_REACH, Pool
from .._utils.caveats import Caveats, too_low
from .._utils.typing import Answers
from ._words import percent

SMALL_SUMS = (
    "The answers reveal weights that are exact sums over a few dozen candidates each, "
    "as those of rare categories are. Trying all their subsets is beyond this audit, "
    "but could name {} of the members, so the figure may be too low. Merge rare "
    "categories, or round the answers."
)
WIDE = (
    "Labels reveal a linear model's weights up to their scale, and it has {:,} of them "
    "for {:,} candidates. This audit does not solve those, so the figure may be too "
    'low. Audit with access="probabilities" for the most that this finds.'
)
UNSOLVED = (
    "The answers may reveal about {:,} of the model's numbers, for {:,} candidates. "
    "This audit has no equations for those, so the figure may be too low. Make the "
    "model smaller, or train it on more rows. If the recipe returns a function or a "
    "graph, pass the estimator behind it."
)
GUESS = (
    "skmia knows no attack that was made for this transformer, and goes by the length "
    "of its output, so the figure may be too low. Audit the Pipeline that uses it, or "
    'its file with access="model".'
)
SHUT = (
    "The references' answers were solved, but those of a function or a graph cannot "
    "be, so the figure may be too low. Audit the estimator behind it."
)
# The share of the members from which small sums are a reason for doubt, and the number
# of weights for each candidate.
NOTICEABLE, MANY_WEIGHTS = 0.01, 0.1


def doubt_answers(found: Answers, pool: Pool, *, sees_scores: bool) -> Caveats:
    n_weights, n_unsolved = int(found[N_EQUATIONS]), int(found[N_UNSOLVED])
    share, many = (
        int(found[N_WITHIN_REACH]) / (len(pool) / 2),
        MANY_WEIGHTS * pool.n_units,
    )
    if not sees_scores:
        return too_low(WIDE.format(n_weights, pool.n_units)) if n_weights > many else ()
    doubts = {
        SMALL_SUMS.format(percent(min(1, share))): share > NOTICEABLE,
        UNSOLVED.format(n_unsolved, pool.n_units): n_unsolved > many,
        GUESS: found[IS_GUESS],
        SHUT: found.get(IS_SHUT),
    }
    return tuple(c for text, holds in doubts.items() if holds for c in too_low(text))
