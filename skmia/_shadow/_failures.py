"""Say why a recipe that trains on all rows fails in a shadow model."""

from collections.abc import Sequence

import numpy as np

from .._utils.typing import Array, Estimator
from ..exceptions import ShadowFitError
from ._pool import Pool


def blame(
    error: BaseException,
    models: Sequence[int],
    recipe: Estimator,
    pool: Pool,
    rows: Array,
) -> ShadowFitError:
    """Describe the failure of `models`, the first of which trained on `rows`."""
    who = f"Shadow model {models[0]}"
    if len(models) > 1:
        who += f" or another of its batch of {len(models)}"
    hint = ""
    if len(np.unique(pool.y[rows])) == 1:
        hint = " Its rows hold one class only: add records of the rare class."
    return ShadowFitError(
        f"{who}, on {len(rows)} rows, failed with {type(error).__name__}: {error}{hint}"
    )


def as_scikit_learn_would(error: ShadowFitError) -> Exception:
    """An estimator's `fit` promises a TypeError for cells of the wrong type."""
    if not isinstance(error.__cause__, TypeError):
        return error
    promised = TypeError(str(error))
    promised.__cause__ = error
    return promised
