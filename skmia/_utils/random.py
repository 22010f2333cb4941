"""Random streams that never touch a global state."""

from numbers import Integral

import numpy as np

from .typing import Seed

MAX_SEED = 2**31 - 1


def resolve_seed(random_state: Seed) -> int:
    """Turn any `random_state` into one integer."""
    if random_state is None:
        random_state = np.random.default_rng()
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(MAX_SEED))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(MAX_SEED))
    if not isinstance(random_state, Integral) or random_state < 0:
        raise ValueError(
            "random_state must be None, a non-negative integer, a RandomState or a "
            f"Generator; got {random_state!r}."
        )
    return int(random_state)


def stream(random_state: Seed, *key: int) -> np.random.Generator:
    """Return a generator that depends on the seed and `key` alone."""
    seed = None if random_state is None else resolve_seed(random_state)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
