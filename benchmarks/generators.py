"""Four simple generators of synthetic tables, and a published one."""

from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

# A column with more values is fine.
MANY_VALUES = 50


def codes(X):
    """Categories as integers, and a gap as -1."""
    as_codes = X.apply(lambda c: c.cat.codes if c.dtype == "category" else c)
    return as_codes.fillna(-1).to_numpy(float)


def take(X, donors):
    """Make each column of the rows that `donors` has for it."""
    cells = {n: X[n].iloc[rows].array for n, rows in zip(X, donors.T, strict=True)}
    return pd.DataFrame(cells)


def trees(X, random_state, leaf=5):
    """Draw each cell from the leaf that the cells before it lead to."""
    rng, real = np.random.default_rng(random_state), codes(X)
    donors = np.empty(real.shape, int)
    donors[:, 0] = rng.integers(len(X), size=len(X))
    for at in range(1, X.shape[1]):
        is_category = X.dtypes.iloc[at] == "category"
        kind = DecisionTreeClassifier if is_category else DecisionTreeRegressor
        tree = kind(min_samples_leaf=leaf, random_state=random_state)
        leaves = tree.fit(real[:, :at], real[:, at]).apply(real[:, :at])
        reached = tree.apply(np.take_along_axis(real[:, :at], donors[:, :at], 0))
        order = np.argsort(leaves)
        first = leaves[order].searchsorted(reached)
        donors[:, at] = order[first + rng.integers(np.bincount(leaves)[reached])]
    return take(X, donors)


def noisy_trees(X, random_state):
    """The same, with noise of a tenth of a deviation on the fine columns."""
    table, rng = trees(X, random_state), np.random.default_rng([1, random_state])
    for name in X.select_dtypes("number"):
        if X[name].nunique() > MANY_VALUES:
            table[name] = table[name] + rng.normal(0, X[name].std() / 10, len(table))
    return table


def copula(X, random_state):
    """Gaussian, with empirical margins: numbers are interpolated between real ones."""
    rng, real = np.random.default_rng(random_state), codes(X)
    scores = stats.norm.ppf(stats.rankdata(real, axis=0) / (len(X) + 1))
    correlations = np.nan_to_num(np.corrcoef(scores.T))
    drawn = rng.multivariate_normal(np.zeros(X.shape[1]), correlations, len(X))
    shares = stats.norm.cdf(drawn)
    places = (shares * len(X)).astype(int).clip(max=len(X) - 1)
    table = take(X, np.take_along_axis(real.argsort(axis=0), places, 0))
    for at, name in enumerate(X):
        if X[name].dtype != "category":
            table[name] = np.quantile(real[:, at], shares[:, at])
    return table


def interpolation(X, random_state):
    """Numbers between a row and one of its 5 nearest, and the nearer's categories."""
    rng, real = np.random.default_rng(random_state), codes(X)
    search = NearestNeighbors(n_neighbors=5, algorithm="kd_tree").fit(scale(real))
    start = rng.integers(len(X), size=len(X))
    end = search.kneighbors()[1][start, rng.integers(5, size=len(X))]
    way = rng.random(len(X))
    table = X.iloc[np.where(way < 0.5, start, end)].reset_index(drop=True)
    for at, name in enumerate(X):
        if X[name].dtype != "category":
            table[name] = real[start, at] + way * (real[end, at] - real[start, at])
    return table


def bayesian_network(X, random_state, epsilon=0):
    """DataSynthesizer, under the MIT licence. An epsilon of 0 adds no noise."""
    from DataSynthesizer.DataDescriber import DataDescriber
    from DataSynthesizer.DataGenerator import DataGenerator

    is_category = {name: X[name].dtype == "category" for name in X}
    with TemporaryDirectory() as folder, redirect_stdout(None):
        rows, network = Path(folder, "rows.csv"), Path(folder, "network.json")
        X.to_csv(rows, index=False)
        describer, generator = DataDescriber(), DataGenerator()
        describer.describe_dataset_in_correlated_attribute_mode(
            rows,
            k=2,
            epsilon=epsilon,
            attribute_to_is_categorical=is_category,
            attribute_to_is_candidate_key=dict.fromkeys(X, False),
            seed=random_state,
        )
        describer.save_dataset_description_to_file(network)
        generator.generate_dataset_in_correlated_attribute_mode(
            len(X), network, random_state
        )
    return generator.synthetic_dataset
