"""What differential privacy proves of a model, in a form that JSON can hold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from scipy.special import ndtr, ndtri

GUESSABLE = (
    "The noise came from random_state, so the proof does not hold against someone who "
    "guesses that seed. For a release, fit with random_state=None."
)


@dataclass(frozen=True)
class Guarantee:
    """Privacy that is `mu`-Gaussian, or else holds at each of some (epsilon, delta)."""

    # What the proof takes as public.
    public: str
    mu: float | None = None
    pairs: Sequence[Sequence[float]] = ()

    def ceiling(self, fpr: float) -> float:
        """Return the highest TPR that any test of one person's membership can have."""
        if self.mu is not None:
            return float(ndtr(ndtri(fpr) + self.mu))
        bounds = [1.0]
        for epsilon, delta in self.pairs:
            odds = math.exp(min(epsilon, 700))
            bounds += [odds * fpr + delta, 1 - (1 - fpr - delta) / odds]
        return min(bounds)
