"""Recipes that train on all rows, and need care on a half."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, PredefinedSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.svm import SVC

from skmia import (
    FunctionClassifier,
    ModelOutputs,
    ShadowModels,
    TemperatureScaler,
    audit_model,
)
from skmia._estimators.recipes import seeded_clone, use_one_thread
from skmia._utils.random import stream
from skmia.exceptions import ShadowFitError
from tests.real_training.boosters import catboost, lightgbm, xgboost


def run(recipe, X, y, n_models=2, **params):
    shadows = ShadowModels(recipe, n_models=n_models, random_state=0)
    return shadows.fit(X, y, **params).outputs_


def with_towns(X):
    towns = np.array(["Oslo", "Lima", "Pune"])[np.arange(len(X)) % 3]
    return pd.DataFrame(X).add_prefix("x").assign(town=towns.astype(object))


@pytest.mark.parametrize("rare", [0, 1, 2])
@pytest.mark.parametrize("wrap", [clone, make_pipeline])
def test_xgboost_learns_from_a_half_that_lacks_a_class(table, rare, wrap):
    X, y = table[0], np.delete(np.arange(3), rare)[table[1]]
    y[0] = rare
    # Fitting sets its objective to one for three classes.
    outputs = run(wrap(xgboost(n_estimators=3).fit(X, y)), X, y)
    lacking = outputs.membership[0].argmin()
    rows = outputs.membership[:, lacking]
    expected = xgboost(n_estimators=3).fit(X[rows], table[1][rows]).predict_proba(X)
    assert_allclose(np.delete(outputs.proba[:, lacking], rare, 1), expected, atol=1e-5)
    assert not outputs.proba[:, lacking, rare].any()


@pytest.mark.parametrize(
    "wrap", [lambda model: model, make_pipeline, lambda m: TemperatureScaler(m, cv=2)]
)
def test_catboost_with_categories_is_cloned(table, wrap, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    kind = pytest.importorskip("catboost").CatBoostClassifier
    recipe = kind(iterations=2, depth=2, thread_count=1, cat_features=["town"])
    assert run(wrap(recipe), with_towns(table[0]), table[1]).shape == (300, 2)
    assert not list(tmp_path.iterdir())
    assert not capsys.readouterr().out


def test_categories_that_catboost_got_through_fit(table):
    X, y = with_towns(table[0]), table[1]
    with pytest.raises(ShadowFitError, match='params={"cat_features"'):
        run(catboost(iterations=2), X, y)
    passed = run(catboost(iterations=2), X, y, cat_features=["town"])
    built_in = run(catboost(iterations=2, cat_features=["town"]), X, y)
    assert_array_equal(passed.proba, built_in.proba)
    model = catboost(iterations=2).fit(X[:150], y[:150], cat_features=["town"])
    report = audit_model(
        model, X[:150], y[:150], X[150:], y[150:], n_models=6, probes=()
    )
    assert report.outputs.shape == (300, 6)


def smote():
    imblearn = pytest.importorskip("imblearn")
    return imblearn.pipeline.make_pipeline(imblearn.over_sampling.SMOTE(), GaussianNB())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: xgboost(early_stopping_rounds=3),
            "validation rows.*FunctionClassifier",
        ),
        (
            lambda: lightgbm(early_stopping_round=3),
            "validation rows.*FunctionClassifier",
        ),
        (lambda: catboost(use_best_model=True), "validation rows.*FunctionClassifier"),
        (lambda: GridSearchCV(GaussianNB(), {}, cv=GroupKFold()), 'params={"groups"'),
        (smote, r"[1-5] of the 8 of class 1. Lower.*k_neighbors"),
        (
            lambda: CalibratedClassifierCV(GaussianNB(), cv=8),
            "of the 8 of class 1. Lower",
        ),
        (lambda: KNeighborsClassifier(200), "only 150 of the 300 rows"),
        (
            lambda: GridSearchCV(GaussianNB(), {}, cv=PredefinedSplit([0, 1] * 150)),
            "such as fixed folds",
        ),
    ],
)
def test_a_failure_says_what_to_change(table, make, message):
    y = (np.arange(300) < 8).astype(int)
    with pytest.raises(ShadowFitError, match=f"(?s){message}"):
        run(make(), table[0], y)


@pytest.mark.parametrize("encoder", [OneHotEncoder(), OrdinalEncoder()])
def test_a_category_in_one_row(table, encoder):
    X = with_towns(table[0])[["town"]].copy()
    X.loc[0, "town"] = "Bern"
    with pytest.raises(ShadowFitError, match="lack a category.*handle_unknown"):
        run(make_pipeline(encoder, LogisticRegression()), X, table[1])


def test_a_setting_that_counts_the_classes(table):
    X, y = table
    y[0] = 2
    with pytest.raises(ShadowFitError, match="0 of the 1 of class 2. Leave out"):
        run(GaussianNB(priors=[0.4, 0.4, 0.2]), X, y)


def test_groups_reach_a_search_and_unknown_params_are_named(table):
    search = GridSearchCV(GaussianNB(), {}, cv=GroupKFold(2))
    outputs = run(search, *table, groups=np.arange(300) // 3)
    assert_array_equal(outputs.proba, run(GaussianNB(), *table).proba)
    with pytest.raises(ShadowFitError, match="does not take one of params"):
        run(
            make_pipeline(PCA(), KNeighborsClassifier()),
            *table,
            sample_weight=[1] * 300,
        )


@pytest.mark.parametrize(
    "recipe",
    [
        SVC(kernel="precomputed"),
        KNeighborsClassifier(metric="precomputed"),
        GridSearchCV(SVC(kernel="precomputed"), {}),
        make_pipeline(StandardScaler(), SVC(kernel="precomputed")),
        FunctionClassifier(lambda X, y, seed: SVC(kernel="precomputed").fit(X, y)),
    ],
)
def test_a_precomputed_kernel_is_not_supported(table, recipe):
    X, y = table
    with pytest.raises(
        ValueError, match="is not supported. *Pass|not supported, since"
    ):
        run(recipe, np.abs(X @ X.T), y)


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (xgboost, "seed"),
        (lightgbm, "seed"),
        (lightgbm, "bagging_seed"),
        (catboost, "random_seed"),
        (catboost, "random_state"),
    ],
)
def test_seeds_under_other_names(make, name):
    def seed(number, **options):
        recipe = make_pipeline(make(**{name: 5}))
        return seeded_clone(recipe, stream(number), **options)[-1].get_params()[name]

    assert len({5, seed(0), seed(1)}) == 3
    assert seed(0, reseed=False) == 5


@pytest.mark.parametrize(
    ("make", "name", "value"),
    [
        (xgboost, "nthread", 4),
        (xgboost, "n_jobs", None),
        (lightgbm, "num_threads", 4),
        (lightgbm, "n_jobs", None),
        (catboost, "thread_count", -1),
    ],
)
def test_threads_under_other_names(make, name, value):
    recipe = make_pipeline(make().set_params(**{name: value}))
    use_one_thread(recipe)
    assert recipe[-1].get_params()[name] == 1


def test_single_precision_may_fall_just_below_zero():
    proba = np.float32([[[-1.2e-07, 1.0000001], [0.5, 0.5]]] * 2)
    assert ModelOutputs(proba, [[1, 0], [0, 1]], [1, 0]).proba.min() == 0
