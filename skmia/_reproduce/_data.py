"""The experiment's rows."""

import numpy as np
import pandas as pd

from .._utils.typing import Array
from ..datasets import fetch_adult, fetch_german_credit

DATA_SETS = {"adult": fetch_adult, "german-credit": fetch_german_credit}


def load_rows(
    name: str, n_rows: int, *, paper: bool, seed: int
) -> tuple[pd.DataFrame, Array]:
    """Return at most `n_rows`: the first, or for Adult the authors' kind of sample."""
    X, y = DATA_SETS[name](return_X_y=True)
    if paper and name == "adult":
        X, y = _as_the_authors(X, y, np.random.default_rng(seed))
    return X[:n_rows].reset_index(drop=True), np.asarray(y[:n_rows])


def _as_the_authors(
    X: pd.DataFrame, y: pd.Series, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.Series]:
    """Drop incomplete rows, balance the classes, code categories, and shuffle."""
    complete = y[X.notna().all(axis=1)]
    n_each = complete.value_counts().min()
    balanced = complete.groupby(complete, observed=True).sample(
        n_each, random_state=rng
    )
    y = balanced.sample(frac=1, random_state=rng)
    X = X.loc[y.index]
    codes = {
        name: column.cat.remove_unused_categories().cat.codes.astype("int64")
        for name, column in X.select_dtypes("category").items()
    }
    return X.assign(**codes), y
