"""The experiment's rows."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.preprocessing import OneHotEncoder, StandardScaler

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


def one_hot(X: pd.DataFrame) -> Array:
    """Encode once, outside the models, so that only the model's leak is measured."""
    return make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(sparse_output=False),
    ).fit_transform(X)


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
