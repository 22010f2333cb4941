import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from skmia.signals import RobustnessRadius, entropy
from tests.recipes import encoded


class LabelsOnly:
    """Answers from a function, and keeps the queries."""

    def __init__(self, predict):
        self.answer, self.queries = predict, []

    def predict(self, X):
        self.queries.append(X)
        return self.answer(X)


def test_share_of_the_way_to_a_known_boundary():
    X, y = np.arange(200.0)[:, None], np.arange(200) >= 100
    model = LabelsOnly(lambda rows: rows[:, 0] >= 100)
    radius = RobustnessRadius(n_queries=4000)(model, X, y)
    expected = [np.mean((99.5 - x) / (X[100:, 0] - x)) for x in range(100)]
    assert_allclose(radius[:100], expected, atol=0.02)
    y[10] = True
    assert RobustnessRadius()(model, X, y)[10] < -0.5


def test_queries_are_valid_rows_within_the_budget(adult):
    X, y = adult.data[:500].set_axis(range(900, 1400)), adult.target[:500]
    forest = encoded(RandomForestClassifier(30, random_state=0)).fit(X[::2], y[::2])
    model, before = LabelsOnly(forest.predict), X.copy()
    radius = RobustnessRadius(n_queries=40)(model, X, y)
    queries = pd.concat(model.queries)
    assert (len(model.queries), len(queries)) == (2, 40 * 500)
    assert (queries.dtypes == X.dtypes).all()
    assert all(queries[name].isin(X[name]).all() for name in X)
    assert (
        queries.groupby("education", observed=True)["education-num"].nunique().max()
        == 1
    )
    assert stats.spearmanr(np.abs(radius), -entropy(forest, X)).statistic < -0.4
    assert_array_equal(radius, RobustnessRadius(n_queries=40)(forest, X, y))
    pd.testing.assert_frame_equal(X, before)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_one_hot_blocks_stay_one_hot(container):
    rng = np.random.default_rng(0)
    blocks = [np.eye(k)[rng.integers(k, size=200)] for k in (3, 2, 4)]
    X, y = np.hstack([rng.normal(size=(200, 1)), *blocks]), rng.integers(2, size=200)
    model = LabelsOnly(LogisticRegression().fit(X, y).predict)
    RobustnessRadius()(model, container(X), y)
    assert type(model.queries[1]) is type(container(X))
    rows = sparse.csr_matrix(model.queries[1]).toarray()
    assert (np.add.reduceat(rows, [1, 4, 6], axis=1) == 1).all()


def test_clear_errors(table):
    model = LogisticRegression().fit(*table)
    with pytest.raises(ValueError, match="one class"):
        RobustnessRadius()(model, table[0], np.zeros(300))
    with pytest.raises(ValueError, match="rows and columns"):
        RobustnessRadius()(model, ["a text", "another"], [0, 1])
    with pytest.raises(ValueError, match="n_queries"):
        RobustnessRadius(n_queries=1)(model, *table)
