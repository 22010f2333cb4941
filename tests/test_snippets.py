"""The five ways of using the library, on German Credit as a DataFrame."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline

import skmia
from skmia import (
    AuditedClassifier,
    EntropyAttack,
    FPCCorrector,
    LiRAAttack,
    ShadowModels,
    TemperatureScaler,
    WholePool,
    best_under_leakage,
    make_leakage_scorer,
)
from skmia.metrics import make_tpr_scorer, neg_ece_scorer, tpr_at_fpr
from tests.recipes import encoded, tiny_tabpfn

few_records = pytest.mark.filterwarnings("ignore:An FPR of 0.01 cannot be measured")


def forest(n_estimators=20):
    return encoded(RandomForestClassifier(n_estimators, random_state=0))


# Two categories and a number: TabPFN spends its time on preparing each column.
FOR_TABPFN = np.s_[:400, :3]


@pytest.fixture
def split(credit):
    return train_test_split(credit.data, credit.target, test_size=0.5, random_state=0)


@pytest.mark.filterwarnings("ignore:.*one same signal")
@pytest.mark.parametrize(("model", "least_tpr"), [(forest, 0.05), (tiny_tabpfn, 0.003)])
def test_leakage_of_a_recipe(credit, model, least_tpr, tmp_path):
    X = credit.data.iloc[FOR_TABPFN] if model is tiny_tabpfn else credit.data
    y = credit.target[: len(X)]
    shadows = ShadowModels(TemperatureScaler(model()), n_models=6, random_state=0)
    pipe = make_pipeline(shadows, FPCCorrector(), LiRAAttack(fpr=0.01))
    tpr = pipe.fit(X, y).score(X, y)
    result = skmia.evaluate(pipe, X)
    low, high = result.tpr_interval(0.01)
    assert result.corrected
    assert low < tpr < high
    assert tpr > least_tpr
    assert make_tpr_scorer(0.01)(pipe, X) == tpr

    grid = {"liraattack__statistic": ["standardized", "ratio"][: 1 + (model is forest)]}
    grid["shadowmodels__cache_dir"] = [tmp_path]  # only the first candidate trains
    search = GridSearchCV(pipe, grid, cv=WholePool(), error_score="raise", refit=False)
    assert search.fit(X, y).cv_results_["mean_test_score"][0] == tpr


def test_leakage_of_a_trained_model(split):
    X_train, X_test, y_train, y_test = split
    model = forest(50).fit(X_train, y_train)
    report = skmia.audit_model(
        model, X_train, y_train, X_test, y_test, n_models=8, random_state=0
    )
    assert report.headline.tpr > 0.3
    assert report.headline.reliable
    assert "corrected" not in set(report.summary()["kind"])


@few_records
def test_tuning_under_a_leakage_limit(credit):
    depth = "estimator__randomforestclassifier__max_depth"
    scoring = {
        "accuracy": "accuracy",
        "ece": neg_ece_scorer,
        "leakage": make_leakage_scorer(),
    }
    search = GridSearchCV(
        AuditedClassifier(forest()),
        {depth: [2, None]},
        scoring=scoring,
        refit=best_under_leakage(0.05),
        cv=2,
        error_score="raise",
    ).fit(credit.data, credit.target)
    shallow, deep = -search.cv_results_["mean_test_leakage"]
    assert shallow < 0.05 < 0.2 < deep
    assert search.best_params_ == {depth: 2}
    assert set(search.predict(credit.data)) <= {"good", "bad"}


@few_records
def test_tuning_tabpfn(credit):
    search = GridSearchCV(
        AuditedClassifier(tiny_tabpfn()),
        {"estimator__softmax_temperature": [0.2, 0.9]},
        scoring={
            "accuracy": "accuracy",
            "ece": neg_ece_scorer,
            "leakage": make_leakage_scorer(n_models=4),
        },
        refit=best_under_leakage(0.5, metric="ece"),
        cv=2,
        error_score="raise",
    ).fit(credit.data.iloc[FOR_TABPFN], credit.target[:400])
    assert search.best_params_ == {"estimator__softmax_temperature": 0.9}
    assert (search.cv_results_["mean_test_accuracy"] > 0.68).all()
    assert (search.cv_results_["mean_test_leakage"] < 0).all()


def test_tuning_an_attack(credit):
    shadows = ShadowModels(forest(), n_models=8, random_state=0)
    outputs = shadows.fit_transform(credit.data, credit.target)
    grid = {"variance": ["moderated", "record", "global"]}
    search = GridSearchCV(LiRAAttack(statistic="ratio"), grid, error_score="raise")
    moderated, record, _ = search.fit(outputs).cv_results_["mean_test_score"]
    assert moderated > 2 * record


@few_records
def test_attack_without_shadow_models(split):
    X_train, X_test, y_train, _ = split
    X_all = pd.concat([X_train, X_test])
    is_member = np.arange(1000) < 500
    scaler = TemperatureScaler(encoded(LogisticRegression())).fit(X_train, y_train)
    pipe = make_pipeline(FrozenEstimator(scaler), EntropyAttack()).fit(X_all, is_member)
    confidence = scaler.predict_proba(X_all).max(axis=1)
    assert pipe.score(X_all, is_member) == tpr_at_fpr(is_member, confidence)
    assert pipe.predict(X_test).mean() == 0.01

    attack = EntropyAttack(FrozenEstimator(scaler))
    scores = cross_val_score(attack, X_all, is_member, scoring=make_tpr_scorer(0.01))
    first_fold = np.r_[0:100, 500:600]
    assert scores[0] == tpr_at_fpr(is_member[first_fold], confidence[first_fold])
