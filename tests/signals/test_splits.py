import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    BaggingClassifier,
    GradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skmia import TemperatureScaler
from skmia.signals import TreeSplits

FOREST = RandomForestClassifier(10, min_samples_leaf=5, random_state=0)


def test_the_ends_of_splits_are_those_that_a_loop_finds(table):
    X, y = table[0].astype(np.float32), table[1]
    model = DecisionTreeClassifier(random_state=0).fit(X[:150], y[:150])
    tree, paths, expected = model.tree_, model.decision_path(X).toarray(), np.zeros(300)
    for node in np.flatnonzero(tree.feature >= 0):
        rows = np.flatnonzero(paths[:150, node])
        offsets = X[rows, tree.feature[node]] - tree.threshold[node]
        for side in (offsets < 0, offsets > 0):
            expected[rows[side][np.abs(offsets[side]).argmin()]] += 1
    found = TreeSplits()(model, X, y)
    assert_allclose(np.expm1(found["splits_fine"]), expected)
    assert not found["splits_between"][:150].any()
    assert found["splits_between"][150:].any()


@pytest.mark.parametrize(
    "recipe",
    [
        make_pipeline(StandardScaler(), FOREST),
        TemperatureScaler(make_pipeline(StandardScaler(), FOREST)),
        CalibratedClassifierCV(FOREST, cv=2),
        BaggingClassifier(max_features=0.5, random_state=0),
        GradientBoostingClassifier(n_estimators=30, random_state=0),
        RandomForestRegressor(10, min_samples_leaf=5, random_state=0),
    ],
)
def test_it_reaches_trees_wherever_they_are(table, recipe):
    X, y = table
    found = TreeSplits()(clone(recipe).fit(X[:150], y[:150]), X, y)
    assert roc_auc_score(np.arange(300) < 150, found["splits_fine"]) > 0.7


def test_gaps_are_no_obstacle_and_other_models_give_nothing(table):
    X, y = table
    assert TreeSplits()(LogisticRegression().fit(X, y), X, y) == {}
    X[::5, 1] = np.nan
    assert np.isfinite(list(TreeSplits()(FOREST.fit(X, y), X, y).values())).all()
