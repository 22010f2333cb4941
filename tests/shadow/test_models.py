import numpy as np
import pandas as pd
import pytest
from joblib import cpu_count, parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_info

from skmia import LiRAAttack, RMIAAttack, ShadowModels, TemperatureScaler
from skmia.exceptions import ReliabilityWarning, ShadowFitError
from tests.recipes import encoded

FOREST = RandomForestClassifier(5)
NESTED_SEARCH = GridSearchCV(
    Pipeline([("model", GaussianNB())]),
    {"model": [FOREST, DecisionTreeClassifier(splitter="random")]},
    cv=KFold(2, shuffle=True),
)


def run(estimator, X, y, **options):
    options = {"n_models": 4, "random_state": 0} | options
    return ShadowModels(estimator, **options).fit_transform(X, y)


@pytest.mark.parametrize("train_size", [0.5, 0.8])
def test_outputs_come_from_models_trained_on_the_stated_members(table, train_size):
    X, y = table
    outputs = run(GaussianNB(), X, y, train_size=train_size)
    assert outputs.paired == (train_size == 0.5)
    assert outputs.train_fraction == train_size
    assert len(np.unique(outputs.membership, axis=1).T) == 4
    for model, rows in enumerate(outputs.membership.T):
        assert rows.sum() == 300 * train_size
        expected = GaussianNB().fit(X[rows], y[rows]).predict_proba(X)
        assert_allclose(outputs.proba[:, model], expected)


@pytest.mark.parametrize("estimator", [FOREST, NESTED_SEARCH])
def test_a_model_depends_on_the_seed_and_its_number_alone(table, estimator):
    global_state = np.random.get_state()[1].copy(), np.random.get_state()[2]  # noqa: NPY002
    short = run(estimator, *table)
    assert_array_equal(np.random.get_state()[1], global_state[0])  # noqa: NPY002
    assert np.random.get_state()[2] == global_state[1]  # noqa: NPY002
    longer = run(estimator, *table, n_models=6, n_jobs=2).first_models(4)
    assert_array_equal(longer.proba, short.proba)
    assert_array_equal(longer.membership, short.membership)
    assert (run(estimator, *table, random_state=1).proba != short.proba).any()


def test_an_unseeded_run_can_be_repeated(table):
    shadows = ShadowModels(FOREST, n_models=2).fit(*table)
    again = run(FOREST, *table, n_models=2, random_state=shadows.seed_)
    assert_array_equal(again.proba, shadows.outputs_.proba)


def test_each_clone_has_its_own_seed_and_row_order(table):
    recipe = make_pipeline(StandardScaler(), clone(FOREST).set_params(random_state=7))
    seeds = run(recipe, *table, signal=lambda m, X, y: 0 * y + m[-1].random_state)
    assert len(set(seeds.signals[0])) == 4
    assert recipe[-1].random_state == 7

    def position(model, X, y):
        return model.kneighbors(X, 1, return_distance=False)[:, 0]

    outputs = run(KNeighborsClassifier(), *table, signal=position)
    positions = outputs.signals[outputs.membership[:, 0], 0]
    assert sorted(positions) == list(range(150)) != list(positions)
    assert (outputs.signal_name, outputs.proba) == ("position", None)


def test_records_limit_what_is_audited_not_what_is_trained_on(table):
    whole, part = run(FOREST, *table), run(FOREST, *table, records=[9, 3, 200])
    assert_array_equal(part.records, [9, 3, 200])
    assert_array_equal(part.proba, whole.proba[part.records])
    assert_array_equal(part.membership, whole.membership[part.records])
    assert part.train_fraction == 0.5


def test_kinds_of_table_and_label_give_the_same_outputs(table):
    X, y = table
    expected = run(KNeighborsClassifier(), X, y).signals
    index = np.arange(5000, 5300)
    frame, names = pd.DataFrame(X, index=index), np.array(["no", "yes"])[y]
    for rows, labels in [
        (frame, pd.Series(names, index=index[::-1])),
        (sparse.coo_matrix(X), y + 1),
        (sparse.csc_array(X), 2 * y - 1),
        (X.tolist(), y.astype(bool).tolist()),
    ]:
        outputs = run(KNeighborsClassifier(), rows, labels)
        assert_array_equal(outputs.signals, expected)
        assert_array_equal(outputs.classes[outputs.labels], labels)


def test_strings_missing_values_and_text_reach_the_estimator(table):
    X, y = table
    words = np.where(X[:, 0] > 0, "high value", "low")
    frame = pd.DataFrame({"x": np.where(X[:, 1] > 1, np.nan, X[:, 1]), "word": words})
    before = frame.copy()
    outputs = run(encoded(FOREST), frame, np.array(["a", "b"])[y], n_models=8)
    assert RMIAAttack().evaluate(outputs).auc > 0.6 < LiRAAttack().evaluate(outputs).auc
    pd.testing.assert_frame_equal(frame, before)
    text_model = make_pipeline(CountVectorizer(), LogisticRegression())
    assert run(text_model, words.tolist(), y).shape == (300, 4)


def test_columns_stay_aligned_when_a_subset_lacks_a_class(table):
    X, y = table[0][:299], np.r_[1, 2 * table[1][1:299]]
    outputs = run(KNeighborsClassifier(1), X, y)
    assert_array_equal(outputs.proba[0, :, 1], outputs.membership[0])
    assert (outputs.proba.argmax(axis=2) == y[:, None])[outputs.membership].all()
    assert np.isfinite(outputs.signals).all()


def test_decision_function_only(table):
    X, y = table
    outputs = run(LinearSVC(tol=1e-8), X, y)
    rows = outputs.membership[:, 0]
    margin = LinearSVC(tol=1e-8).fit(X[rows], y[rows]).decision_function(X)
    assert_allclose(outputs.proba[:, 0, 1], expit(margin), atol=1e-6)


def test_logits_restore_saturated_probabilities_only_where_they_are_logits(table):
    X, y = table
    X, y = np.r_[X, [[0] * 6]], np.r_[y, 1]
    X[-1] = 100 * LogisticRegression().fit(X, y).coef_[0]

    def margin(model, X, y):
        return model.decision_function(X) * (2 * y - 1)

    expected = run(LogisticRegression(), X, y, signal=margin).signals
    assert expected[-1].min() > 40
    assert_allclose(run(LogisticRegression(), X, y).signals, expected, atol=1e-6)
    assert run(SGDClassifier(loss="modified_huber"), X, y).proba[-1].min() == 0


def test_frozen_estimators(table):
    frozen = FrozenEstimator(clone(FOREST).fit(*table))
    scaler = FrozenEstimator(TemperatureScaler(GaussianNB()).fit(*table))
    for recipe in (
        frozen,
        TemperatureScaler(frozen),
        make_pipeline(StandardScaler(), frozen),
        make_pipeline(scaler, LogisticRegression()),
        VotingClassifier([("a", GaussianNB()), ("b", frozen)], voting="soft"),
        clone(NESTED_SEARCH).set_params(param_grid={"model": [frozen]}),
    ):
        with pytest.raises(
            ValueError, match="without FrozenEstimator.*shadow_estimator"
        ):
            run(recipe, *table)
    transformer = FrozenEstimator(StandardScaler().fit(table[0]))
    with pytest.warns(ReliabilityWarning, match="cannot see what it learned"):
        run(make_pipeline(transformer, GaussianNB()), *table)


def test_transform_knows_the_pool(table):
    X, y = table
    shadows = ShadowModels(GaussianNB(), n_models=2).fit(X, y)
    assert shadows.transform(X.copy()) is shadows.outputs_
    for other in (X[:100], X[::-1], X + 1e-9):
        with pytest.raises(ValueError, match="WholePool.*AuditedClassifier"):
            shadows.transform(other)


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_workers_share_the_cores(table, backend):
    def threads(model, X, y):
        pools = max(pool["num_threads"] for pool in threadpool_info())
        return 0 * y + pools * model.n_jobs

    before = threadpool_info()
    with parallel_config(backend=backend):
        outputs = run(
            RandomForestClassifier(2, n_jobs=8), *table, signal=threads, n_jobs=2
        )
    assert outputs.signals.max() <= max(1, cpu_count() // 2)
    assert threadpool_info() == before


def test_progress_goes_to_standard_error(table, capsys):
    run(GaussianNB(), *table, verbose=1)
    printed = capsys.readouterr()
    assert "4/4" in printed.err
    assert not printed.out


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_a_failed_fit_says_which_and_why(table, n_jobs):
    with pytest.raises(ShadowFitError, match=r"model \d, on 150 rows.*one class only"):
        run(LogisticRegression(), table[0], np.arange(300) == 0, n_jobs=n_jobs)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_nan_probabilities(table):
    with pytest.raises(ShadowFitError, match="model 0.*predict_proba holds 600 NaN"):
        run(GaussianNB(), np.zeros((300, 2)), table[1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": np.ones(300)}, "one class"),
        ({"y": np.arange(10) % 2}, "X has 300, y has 10"),
        ({"y": np.linspace(0, 1, 300)}, "continuous"),
        ({"y": [None, "a", "b"] * 100}, "100 missing labels"),
        ({"n_models": 1}, "at least 2"),
        ({"n_models": 7}, "even"),
        ({"train_size": 150}, "fraction"),
        ({"train_size": 0.9999}, "300 of 300"),
        ({"records": [5000]}, "not index labels"),
        ({"records": [1, 1]}, "twice"),
        ({"signal": "loss"}, "one of"),
        ({"signal": lambda model, X, y: X}, "one number per record"),
        ({"batch_size": 0}, "batch_size"),
        ({"random_state": -1}, "random_state"),
        ({"estimator": GaussianNB}, "cannot be cloned"),
    ],
)
def test_bad_input(table, change, message):
    with pytest.raises(ValueError, match=message):
        run(**{"estimator": GaussianNB(), "X": table[0], "y": table[1]} | change)


class Unsendable(GaussianNB):
    def __getstate__(self):
        assert not hasattr(self, "classes_"), "a trained model went to a worker"
        return super().__getstate__()


def test_workers_get_the_recipe_and_not_the_trained_model(table):
    trained = Unsendable().fit(*table)
    shadows = ShadowModels(trained, n_models=2, n_jobs=2)
    assert shadows.fit_transform(*table).shape == (300, 2)
