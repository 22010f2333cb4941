"""No file passes that names its members, or of which too much went unread."""

import json
import pickle
import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import KNNImputer
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    RobustScaler,
    StandardScaler,
)

import skmia
from skmia._families import trees
from skmia.signals import Neighbours
from tests.contents import sweep
from tests.contents.cases import (
    CASES,
    NEEDS,
    NUMBERS,
    Keeper,
    OnOtherRows,
    encoding,
    people,
    tpr,
)
from tests.real_training import boosters
from tests.recipes import FIXTURES

pytestmark = pytest.mark.filterwarnings("ignore")
OPTIONS = {"access": "model", "n_models": 6, "probes": (), "random_state": 0}
AS_RECIPES = ("one_hot", "min_hash", "quantiles", "bin_edges", "list_of_rows")
# These name enough members with fewer trees than benchmarks/contents.py grows.
FEWER_TREES = {
    "large_leaves": {"n_estimators": 25},
    "selecting_forest": {"selectfrommodel__estimator__n_estimators": 10},
}


def halves(X, y):
    middle = len(y) // 2
    return X[:middle], y[:middle], X[middle:], y[middle:]


def fitted(recipe, X, y):
    return clone(recipe).fit(*halves(X, y)[:2])


def audited(model, X, y, **options):
    return skmia.audit_model(model, *halves(X, y), **OPTIONS | options)


@pytest.fixture(scope="module")
def numbers():
    X, y = people(2000)
    return X[NUMBERS], y


@pytest.mark.parametrize("name", CASES)
def test_a_file_that_names_its_members_never_passes(name):
    pytest.importorskip(NEEDS.get(name, "sklearn"))
    recipe, X, y, simple, words = CASES[name](1200)
    model = fitted(recipe.set_params(**FEWER_TREES.get(name, {})), X, y)
    is_member = np.arange(len(y)) < len(y) // 2
    least = simple and 0.9 * tpr(is_member, simple(model, X, y))
    reports = [audited(model, X, y)] if len(y) > 1000 else []
    if name in AS_RECIPES:  # benchmarks/contents.py audits all in both ways
        reports.append(skmia.audit(recipe, X, y, **OPTIONS))
    assert reports
    for report in reports:
        verdict = report.verdict(0.1)
        assert verdict.status == "fail"
        assert report.headline.tpr >= (least or 0)
        assert all(word in str(verdict) for word in words)


@pytest.mark.parametrize(
    "name",
    [
        *("DecisionTreeRegressor", "KNNImputer", "NuSVC", "TfidfVectorizer", "SMOTE"),
        *("LGBMClassifier with a code", "ExplainableBoostingClassifier"),
    ],
)
def test_no_pass_where_the_bytes_name_members(name):
    for library in ("imblearn", "skrub", "lightgbm", "xgboost", "interpret"):
        pytest.importorskip(library)
    found = sweep.try_one(sweep.everything()[name])
    assert found["judge"] > 1.5 * sweep.LIMIT
    assert found["status"] == "fail"
    assert found["tpr"] > 0.9 * found["judge"]


@pytest.mark.parametrize("status", ["read", "unread"])
def test_a_harmless_file_passes_with_its_unread_numbers_on_top(status):
    X, y = people(10_000, n_numbers=20)
    X = X.select_dtypes("number")
    recipe = make_pipeline(StandardScaler(), LogisticRegression())
    if status == "unread":
        recipe = make_pipeline(RobustScaler(), SGDClassifier("log_loss", alpha=0.1))
    for report in (
        audited(fitted(recipe, X, y), X, y),
        skmia.audit(recipe, X, y, **OPTIONS),
    ):
        large = report.contents.query("size == 20")
        assert large["status"].tolist() == [status] * (4 if status == "read" else 3)
        assert report.verdict(0.05).status == "pass"
        if status == "unread":
            n_unread = sum(p["n_unread"] for p in report.outputs.provenance["contents"])
            assert 20 < n_unread <= report.contents["size"].sum()
            edge = report.headline.tpr_high + n_unread / 5000
            assert report.verdict(edge + 1e-9).status == "pass"
            verdict = report.verdict(edge - 1e-4)
            assert verdict.status == "inconclusive"
            assert "steps[1].coef_ (20)" in str(verdict)
            assert "release only its answers" in str(verdict)


def test_unread_numbers_could_all_be_about_one_group(numbers):
    groups = np.arange(2000) % 2
    report = skmia.audit(
        make_pipeline(RobustScaler(), NearestCentroid()),
        *numbers,
        groups=groups,
        **OPTIONS,
    )
    limit = report.by_group["group"]["tpr_high"].max() + 0.025
    assert report.verdict(limit).status == "pass"
    verdict = report.verdict(limit, max_group_tpr=limit)
    assert verdict.status == "inconclusive"
    assert "of its members" in str(verdict)


@pytest.mark.parametrize("name", ["one_hot", "quantiles"])
def test_a_model_that_never_saw_the_pool_reads_as_chance(name):
    recipe, X, y, *_ = CASES[name](2400)
    script = OnOtherRows(recipe, X[1200:], y[1200:])
    figure = skmia.audit(script, X[:1200], y[:1200], **OPTIONS).headline
    assert figure.tpr_low <= 0.01 <= figure.tpr_high


def test_what_only_a_seed_decides_is_not_listed(numbers):
    recipe = make_pipeline(RBFSampler(n_components=10), LogisticRegression())
    paths = skmia.audit(recipe, *numbers, **OPTIONS).contents.index
    assert all(path.startswith("steps[1]") for path in paths)


def test_a_search_s_winner_is_compared_with_references_at_another_path(numbers):
    search = fitted(GridSearchCV(LogisticRegression(), {"C": [1, 2]}, cv=2), *numbers)
    contents = audited(search, *numbers).contents
    assert "best_estimator_.coef_" in contents.index
    assert "best_estimator_.feature_names_in_" not in contents.index
    assert not contents.loc["cv_results_", "needed"]


@pytest.mark.parametrize("column", ["code", "number"])
def test_ids_that_were_attached_after_training_are_found(column):
    X, y = people(1200)
    X["number"] = np.random.default_rng(0).permutation(1200)
    model = fitted(encoding("drop", []), X, y)
    model.seen = X[column][:600].tolist()
    verdict = audited(model, X, y).verdict(0.1)
    assert verdict.status == "fail"
    assert f"seen names 600 of 600 members, by column {column!r}" in str(verdict)


def test_a_list_of_everyone_s_codes_cannot_be_measured_and_does_not_pass():
    X, y = people(1200)
    listed = OneHotEncoder(categories=[sorted(X["code"])], min_frequency=10)
    report = skmia.audit(encoding(listed, ["code"]), X, y, **OPTIONS)
    assert report.headline.tpr < 0.03
    assert report.verdict(0.2).status == "inconclusive"
    assert "categories" in str(report.verdict(0.2))


def test_a_person_s_code_is_rare_although_it_has_several_rows():
    recipe, X, y, *_ = CASES["one_hot"](2000)
    X["code"] = X["code"].to_numpy()[np.arange(2000) // 10]
    recipe.set_params(columntransformer__onehotencoder__min_frequency=50)
    report = skmia.audit(recipe, X, y, units=X["code"], **OPTIONS)
    assert report.headline.tpr == 1
    assert "names 100 of 100 members" in str(report.verdict(0.1))


@pytest.mark.parametrize(
    "keep",
    [
        lambda X: pickle.dumps(X[::-1] * 3),
        lambda X: np.sin(X.sum(axis=1)),
        lambda X: int.from_bytes(X.tobytes()),
        lambda X: [
            word for row in X for word in ("low", "high")[: 1 + int(row[0] > 0)]
        ],
    ],
)
def test_what_no_reader_knows_is_unread(numbers, keep):
    X, y = numbers[0].to_numpy(), numbers[1]
    report = skmia.audit(Keeper(keep), X, y, **OPTIONS)
    assert report.contents.loc["kept_", "status"] == "unread"
    assert report.verdict(0.5).status == "inconclusive"


def test_a_part_that_cannot_be_opened_may_hold_anything(numbers):
    model = fitted(LogisticRegression(), *numbers)
    model.handle = threading.Lock()
    report = audited(model, *numbers)
    assert report.contents.loc["handle", "status"] == "unread"
    assert report.verdict(0.99).status == "inconclusive"
    assert "handle (TypeError)" in str(report.verdict(0.99))


def test_trees_in_an_unknown_layout_are_unread(numbers, monkeypatch):
    monkeypatch.setattr(trees, "_NODE_FIELDS", trees._NODE_FIELDS - {"impurity"})
    report = skmia.audit(
        RandomForestClassifier(10, min_samples_leaf=50), *numbers, **OPTIONS
    )
    assert report.contents.loc["estimators_[*].tree_.nodes", "status"] == "unread"
    assert report.verdict(0.5).status == "inconclusive"


def test_trees_are_read_whatever_the_probes(numbers):
    forest = RandomForestClassifier(10, min_samples_leaf=30)
    report = skmia.audit(
        forest, *numbers, **OPTIONS | {"probes": [Neighbours(n_queries=6)]}
    )
    status = report.contents["status"]
    assert status["estimators_[*].tree_.threshold"] == "read"
    assert status["estimators_[*].tree_.count"] == "read"
    assert report.headline.tpr > 0.1


def test_trees_that_the_references_lack_are_not_called_read(numbers):
    forest = fitted(RandomForestClassifier(3, max_depth=2), *numbers)
    report = audited(forest, *numbers, shadow_estimator=LogisticRegression())
    assert set(report.contents["status"]) == {"unread"}


def test_asking_does_not_fill_the_cache_of_the_user_s_model():
    pytest.importorskip("skrub")
    recipe, X, y, *_ = CASES["min_hash"](300)
    model = fitted(recipe, X, y)
    before = pickle.dumps(model)
    for access in ("probabilities", "model"):
        audited(model, X, y, access=access)
    skmia.risk.stored_rows(model, X)
    assert pickle.dumps(model) == before


def test_sparse_rows_stay_sparse():
    rng = np.random.default_rng(0)
    cells = (
        rng.random(20_000),
        (rng.integers(1000, size=20_000), rng.integers(50_000, size=20_000)),
    )
    X, y = sparse.csr_matrix(cells, shape=(1000, 50_000)), rng.integers(2, size=1000)
    tracemalloc.start()
    report = skmia.audit(RandomForestClassifier(2, max_depth=8), X, y, **OPTIONS)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # as dense, the rows alone take 200 MB
    assert "splits_fine" in report.outputs.extras


def test_every_form_of_the_report_has_the_contents_and_no_value(tmp_path):
    recipe, X, y, *_ = CASES["one_hot"](1200)
    report = skmia.audit(recipe, X, y, cache_dir=tmp_path / "cache", **OPTIONS)
    report.to_json(tmp_path / "report.json")
    report.to_html(tmp_path / "report.html")
    report.outputs.save(tmp_path / "outputs.npz")
    texts = [(tmp_path / f"report.{kind}").read_text() for kind in ("json", "html")]
    path = "steps[0].transformers_[0].categories_"
    for text in (*texts, str(report)):
        assert path in text
        assert not any(code in text for code in X["code"])
    (row,) = (row for row in json.loads(texts[0])["contents"] if row["path"] == path)
    assert (row["status"], row["n_named"], row["columns"]) == (
        "read",
        600,
        ["column 'code'"],
    )
    for again in (
        skmia.AuditReport(skmia.ModelOutputs.load(tmp_path / "outputs.npz")),
        pickle.loads(pickle.dumps(report)),
        skmia.audit(recipe, X, y, cache_dir=tmp_path / "cache", **OPTIONS),
    ):
        pd.testing.assert_frame_equal(again.contents, report.contents)
        assert again.verdict(0.1) == report.verdict(0.1)


def test_an_audit_of_answers_has_no_contents(numbers):
    assert skmia.audit(GaussianNB(), *numbers, n_models=6).contents is None


def test_a_stored_audit_that_took_no_inventory_cannot_pass():
    outputs = skmia.ModelOutputs.load(FIXTURES / "release-0.2" / "outputs-file.npz")
    verdict = skmia.AuditReport(outputs, fpr=0.2).verdict(0.999)
    assert verdict.status == "inconclusive"
    assert "took no inventory" in str(verdict)


def test_the_search_hands_back_no_booster_whose_bin_edges_name_members():
    _, X, y, *_ = CASES["bin_edges"](300)
    search = skmia.LeakageSearchCV(
        HistGradientBoostingClassifier(max_iter=10),
        {"max_leaf_nodes": [2]},
        max_tpr=0.2,
        access="model",
        n_models=6,
        random_state=0,
        private=False,
    )
    edges = search.fit(X, y).best_estimator_._bin_mapper.bin_thresholds_
    assert not any(map(len, edges))
    assert search.report_.contents["needed"].all()


def test_the_search_says_when_unread_numbers_are_the_obstacle():
    X, y = people(1000, n_numbers=60)
    X, recipe = X.select_dtypes("number"), SGDClassifier(alpha=0.3)
    X = X + np.outer(y, np.ones(X.shape[1])) / 4  # something to learn
    search = skmia.LeakageSearchCV(recipe, {}, max_tpr=0.1, access="model", n_models=6)
    with pytest.raises(ValueError, match="unread numbers.*coef_"):
        search.set_params(private=False).fit(X, y)
    assert search.cv_results_["status"].tolist() == ["unread"]


def looked_up(X, table):
    return X


@pytest.mark.parametrize("form", ["parameter", "closure", "global"])
def test_a_table_that_was_made_of_the_rows_beforehand_is_unread(numbers, form):
    table = np.sort(np.exp(numbers[0]["a"][:1000]))
    step = {
        "parameter": FunctionTransformer(looked_up, kw_args={"table": table}),
        "closure": FunctionTransformer(lambda X: looked_up(X, table)),
        "global": FunctionTransformer(
            eval("lambda X: [X, TABLE][0]", {"TABLE": table})
        ),
    }[form]
    model = fitted(make_pipeline(step, LogisticRegression()), *numbers)
    verdict = audited(model, *numbers).verdict(0.5)
    assert verdict.status == "inconclusive"
    # The parameter's key is one more entry.
    assert f"({1000 + (form == 'parameter'):,})" in str(verdict)


def test_long_lists_of_columns_and_libraries_functions_are_no_obstacle():
    X, y = people(1000, n_numbers=40)
    names = list(X.select_dtypes("number"))
    step = make_column_transformer((FunctionTransformer(np.tanh), names))
    report = skmia.audit(make_pipeline(step, LogisticRegression()), X, y, **OPTIONS)
    assert all(path.startswith("steps[1]") for path in report.contents.index)
    vectorizer = pytest.importorskip("skrub").TableVectorizer()
    recipe = make_pipeline(vectorizer, LogisticRegression())
    report = audited(fitted(recipe, X[NUMBERS], y), X[NUMBERS], y)
    assert report.verdict(0.1).status == "pass"


def test_codes_of_many_rows_are_found_although_no_units_are_named():
    X, y = people(1200)
    X["code"] = X["code"].to_numpy()[np.arange(1200) // 12]
    encoder = OneHotEncoder(min_frequency=50, handle_unknown="ignore")
    assert audited(fitted(encoding(encoder, ["code"]), X, y), X, y).headline.tpr > 0.9


def test_a_table_of_groups_does_not_hide_one_of_rows(numbers):
    X, y = numbers
    X = X.assign(region=np.arange(len(y)) % 4, sex=np.arange(len(y)) // 4 % 2)
    steps = make_column_transformer(
        (KNNImputer(), NUMBERS), (KNNImputer(), ["region", "sex"])
    )
    model = fitted(make_pipeline(steps, LogisticRegression()), X, y)
    model.rates_ = X.groupby(["region", "sex"], as_index=False).size()
    assert audited(model, X, y).headline.tpr == 1
    assert skmia.risk.stored_rows(model, X).tolist() == [True] * 1000 + [False] * 1000


@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "in an estimator"])
def test_what_is_attached_to_a_booster_is_found(numbers, library):
    X, y = (np.asarray(part) for part in numbers)
    if library == "xgboost":
        model = booster = fitted(boosters.xgboost(n_estimators=1), X, y).get_booster()
    else:
        estimator = fitted(boosters.lightgbm(n_estimators=1), X, y)
        booster = estimator.booster_
        model = booster if library == "lightgbm" else estimator
    booster.background = X[:1000]
    report = audited(model, X, y)
    assert report.headline.tpr == 1
    assert "background" in str(report.verdict(0.1))


def test_trees_beyond_the_best_round_are_listed(numbers):
    lightgbm = pytest.importorskip("lightgbm")
    rows = lightgbm.Dataset(*halves(*numbers)[:2])
    options = {"objective": "binary", "verbose": -1, "num_leaves": 4, "num_threads": 1}
    booster = lightgbm.train(options, rows, 50, keep_training_booster=True)
    booster.best_iteration = 1
    sizes = audited(booster, *numbers).contents["size"]
    assert sizes["booster.trees.value"] == 50 * 7


@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
def test_a_booster_s_settings_are_no_obstacle(numbers, library):
    rounds = {"iterations" if library == "catboost" else "n_estimators": 2}
    model = fitted(getattr(boosters, library)(**rounds), *numbers)
    paths = audited(model, *numbers).contents.index
    assert not paths.str.contains("params|parameters|config").any()


def test_the_settings_of_a_forest_s_trees_are_no_obstacle(numbers):
    model = fitted(RandomForestClassifier(25, max_depth=1), *numbers)
    assert audited(model, *numbers).contents.index.str.contains(".tree_.").all()


def test_a_given_list_of_codes_is_unread_however_many_rows_share_one(numbers):
    X, y = numbers
    X = X.assign(code=[f"P{row // 2}" for row in range(len(y))])
    encoder = OneHotEncoder(categories=[sorted({*X["code"]})], min_frequency=10)
    report = skmia.audit(encoding(encoder, ["code"]), X, y, **OPTIONS)
    assert report.verdict(0.5).status == "inconclusive"
    assert "categories" in str(report.verdict(0.5))


def test_another_target_does_not_inherit_the_contents(numbers):
    X, y = numbers
    outputs = skmia.audit(LogisticRegression(), X, y, **OPTIONS).outputs
    proba = fitted(LogisticRegression(), X, y).predict_proba(X)
    report = skmia.AuditReport(outputs.with_target(proba, np.arange(2000) < 1000))
    assert report.contents is None
    assert "took no inventory" in str(report.verdict(0.5))


def test_attributes_named_after_values_stay_out_of_the_paths(numbers):
    X, y = numbers
    X = X.assign(town=np.resize(["Alphaville", "Betatown"], len(y)))
    model = fitted(encoding(OneHotEncoder(), ["town"]), X, y)
    model.means_ = Keeper()
    vars(model.means_).update(Alphaville=np.ones(30), Betatown=np.zeros(30))
    paths = audited(model, X, y).contents.index
    assert "means_.*" in paths
    assert not paths.str.contains("Alphaville|Betatown").any()
