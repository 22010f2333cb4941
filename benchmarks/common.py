"""Data and models that the benchmarks share."""

import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from skmia._reproduce import one_hot
from skmia.datasets import fetch_adult, fetch_german_credit
from skmia.exceptions import ReliabilityWarning

warnings.simplefilter("ignore", ConvergenceWarning)
warnings.simplefilter("ignore", ReliabilityWarning)

MODELS = {
    "logistic": LogisticRegression(max_iter=1000),
    "forest": RandomForestClassifier(),
    "boosting": HistGradientBoostingClassifier(),
    "mlp": MLPClassifier((64,)),
}


def ordinal(X):
    encoder = OrdinalEncoder(encoded_missing_value=-1)
    return make_column_transformer(
        ("passthrough", make_column_selector(dtype_include="number")), remainder=encoder
    ).fit_transform(X)


def adult(n_rows=None, encode=one_hot):
    X, y = fetch_adult(return_X_y=True)
    return encode(X[:n_rows]), np.asarray(y[:n_rows] == ">50K", dtype=int)


def credit(encode=one_hot):
    X, y = fetch_german_credit(return_X_y=True)
    return encode(X), np.unique(y, return_inverse=True)[1]


def rand_panel(n_people, seed):
    """Return features, labels and whose row each is, from the RAND health panel."""
    import statsmodels

    path = Path(statsmodels.__file__).parent / "datasets/randhie/src/randhie.csv"
    panel = pd.read_csv(path)
    chosen = np.random.default_rng(seed).permutation(panel["zper"].unique())[:n_people]
    panel = panel[panel["zper"].isin(chosen)]
    known = "year site coins xage female black income educdec num mhi disea physlm"
    return panel[known.split()], panel["totadm"] > 0, panel["zper"]


def encoded(model):
    """Encode inside the recipe, for audits that need the table's own columns."""
    encoder = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    return make_pipeline(encoder, model)


def seconds(work, repeats=1):
    """Return the shortest of `repeats` runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def in_turns(*works, repeats=2):
    """Return each one's shortest run. Taking turns cancels a machine's slow spells."""
    return np.min([[seconds(work) for work in works] for _ in range(repeats)], axis=0)
