"""A model that is trained again on a growing table."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skmia
from skmia._shadow import Fitted, Pool

pytestmark = pytest.mark.filterwarnings("ignore::skmia.exceptions.ReliabilityWarning")
X, y = make_classification(600, 6, flip_y=0.3, random_state=0)
KNOWN = np.arange(600) % 3 > 0
QUICK = {"n_models": 6, "random_state": 0, "probes": ()}


def test_the_monthly_logistic_regression_fails_for_its_new_rows(adult):
    table, labels = (part[:2050] for part in (adult.data, adult.target))
    table = table.apply(lambda c: c.cat.codes if c.dtype == "category" else c)
    recipe = make_pipeline(StandardScaler(), LogisticRegression())
    assert skmia.audit(recipe, table, labels, **QUICK).verdict(0.05)
    known = np.arange(2050) < 2000
    report = skmia.audit(
        recipe, table, labels, known=known, n_models=32, random_state=0
    )
    assert report.verdict(0.05).status == "fail"
    assert "2,000 other rows that were trained on" in " ".join(str(report).split())


class Remembers(RegressorMixin, BaseEstimator):
    def fit(self, X, y, sample_weight):
        self.weights_ = dict(zip(X[:, 0], sample_weight, strict=True))
        return self

    def predict(self, X):
        return np.array([self.weights_.get(row, 0) for row in X[:, 0]])


def test_every_model_trains_on_the_known_rows_and_only_the_others_are_attacked():
    rows, weights = np.arange(600.0)[:, None], 1 + np.arange(600.0)

    def signal(model, X, y):
        np.testing.assert_array_equal(model.predict(rows[KNOWN]), weights[KNOWN])
        return model.predict(X)

    groups = pd.Series(np.arange(600) < 150, name="early")
    options = {"params": {"sample_weight": weights}, "signal": signal, "groups": groups}
    report = skmia.audit(Remembers(), rows, X[:, 0], known=KNOWN, **options, **QUICK)
    outputs = report.outputs
    np.testing.assert_array_equal(outputs.records, np.flatnonzero(~KNOWN))
    np.testing.assert_array_equal(
        outputs.signals, outputs.membership * weights[~KNOWN, None]
    )
    assert report.by_group["early"]["n_records"].to_dict() == {False: 150, True: 50}


class Sums(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.sum_ = X.sum(axis=0)
        return self

    def predict(self, X):
        return X @ self.sum_


def test_the_leak_is_the_closed_form_s_for_the_new_rows_alone():
    """Of n candidates in d dimensions, a sum separates members by sqrt(4 d / n)."""
    rows = np.random.default_rng(0).normal(size=(1400, 200))
    options = {"signal": lambda model, X, y: model.predict(X), "random_state": 0}
    known = np.arange(1400) < 1000
    report = skmia.audit(Sums(), rows, rows[:, 0], known=known, n_models=32, **options)
    expected = stats.norm.sf(stats.norm.isf(0.01) - np.sqrt(4 * 200 / 400))
    assert report.headline.tpr == pytest.approx(expected, abs=0.04)


def test_the_known_rows_are_taken_out_of_the_equations():
    candidates = np.flatnonzero(~KNOWN)
    pool = Pool.of(X, X[:, 0] + y).beside_known(candidates, np.flatnonzero(KNOWN))
    own = pool.training(members := np.arange(100))
    system = Fitted(pool, Ridge().fit(own.X, own.y), members).equations()
    assert system.n_members == 100
    for one in system.sets.values():
        np.testing.assert_allclose(
            one.terms[:, :100].sum(axis=1), one.totals, atol=1e-8
        )


def test_a_trained_model_keeps_as_many_test_rows_as_it_has_new_ones():
    model, known = KNeighborsClassifier(1).fit(X[:400], y[:400]), np.arange(400) < 340
    report = skmia.audit_model(
        model,
        X[:400],
        y[:400],
        X[400:],
        y[400:],
        known=known,
        access="model",
        fpr=0.1,
        **QUICK,
    )
    records, is_member = report.outputs.records, report.outputs.target.membership[:, 0]
    assert records[is_member].tolist() == list(range(340, 400))
    assert (records >= 400).sum() == 60
    assert report.headline.tpr == 1
    assert not report.outputs.caveats


def test_a_person_with_a_known_row_is_known_and_a_class_may_be_known_only():
    labels, known = np.where(np.arange(600) < 9, 2, y), np.arange(600) < 301
    report = skmia.audit(
        LogisticRegression(), X, labels, known=known, units=np.arange(600) // 2, **QUICK
    )
    assert report.outputs.records[0] == 302
    assert report.outputs.classes.tolist() == [0, 1, 2]


def test_the_cache_tells_other_known_rows_apart(tmp_path):
    changed = np.where(KNOWN[:, None], -X, X)
    first, second = (
        skmia.audit(
            LogisticRegression(), rows, y, known=KNOWN, cache_dir=tmp_path, **QUICK
        )
        for rows in (X, changed)
    )
    assert not np.allclose(first.outputs.signals, second.outputs.signals)
    assert len({path.parent for path in tmp_path.rglob("*.npz")}) == 2


@pytest.mark.parametrize(
    ("known", "message"),
    [
        (np.arange(300), "True or False for each of the 600 rows"),
        (np.arange(600) % 3, "True or False"),
        (np.where(KNOWN, 1, np.nan), "True or False"),
        (np.ones(300, bool), "leaves 0 members"),
        (KNOWN, "marks 200 test rows"),
    ],
)
def test_bad_known_rows_are_named(known, message):
    model = DummyClassifier().fit(X, y)
    with pytest.raises(ValueError, match=message):
        skmia.audit_model(model, X[:300], y[:300], X[300:], y[300:], known=known)
