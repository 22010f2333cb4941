"""Files that name their members, each with a simple test that needs no skmia.

A case gives a recipe, its rows and `simple(model, X, y)`, a score for each row.
"""

import importlib
import re
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    OneHotEncoder,
    QuantileTransformer,
    StandardScaler,
    TargetEncoder,
)

NUMBERS = ["a", "b", "c", "d"]


class Case(NamedTuple):
    recipe: object
    X: object
    y: object
    # None where the file keeps no values, and must merely not pass.
    simple: object = None
    # What the report must name.
    words: tuple = ()


def people(n, seed=0, n_numbers=4):
    """Fine numbers, a nearly unique code, and notes of which half have a rare word."""
    X, y = _people(n, seed, n_numbers)
    return X.copy(), y.copy()


@cache
def _people(n, seed, n_numbers):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, n_numbers)))
    X.columns = [*NUMBERS, *(f"x{i}" for i in range(4, n_numbers))]
    y = (X["a"] + X["b"] + rng.normal(size=n) > 0).to_numpy(int)
    X["code"] = [f"K{number:07d}" for number in rng.integers(10**7, size=n)]
    common = ["pain", "cough", "fever", "stable", "review", "better"]
    rare = ["".join(rng.choice(list("abcdefghiklmn"), 9)) for _ in range(n)]
    X["note"] = [
        " ".join([*rng.choice(common, 3), *[word][: rng.integers(2)]]) for word in rare
    ]
    return X, y


def tpr(is_member, scores):
    fprs, tprs, _ = roc_curve(is_member, np.asarray(scores, float))
    return tprs[fprs <= 0.01].max()


def encoding(encoder, columns, last=None):
    first = make_column_transformer((encoder, columns), ("passthrough", NUMBERS))
    return make_pipeline(first, last or LogisticRegression(C=0.01))


def encoder_of(model):
    return model[0].transformers_[0][1]


def with_code(encoder, n):
    def simple(model, X, y):
        return X["code"].isin(encoder_of(model).categories_[0])

    recipe = encoding(encoder, ["code"])
    return Case(recipe, *people(n), simple, ("categories_", "column 'code'"))


def one_hot(n):
    return with_code(OneHotEncoder(min_frequency=10, handle_unknown="ignore"), n)


def target_encoder(n):
    return with_code(TargetEncoder(), n)


def vocabulary(n, **options):
    def simple(model, X, y):
        vectorizer = encoder_of(model)
        tokens = [set(vectorizer.build_analyzer()(note)) for note in X["note"]]
        counts = pd.Series([token for own in tokens for token in own]).value_counts()
        rare = set(counts.index[counts == 1]) & set(vectorizer.vocabulary_)
        return [len(own & rare) for own in tokens]

    recipe = encoding(CountVectorizer(**options), "note")
    return Case(recipe, *people(n), simple, ("vocabulary_", "column 'note'"))


def runs_of_letters(n):
    return vocabulary(n, analyzer="char_wb", ngram_range=(6, 6))


def min_hash(n):
    def simple(model, X, y):
        return X["code"].isin(list(encoder_of(model).hash_dict_.cache))

    encoder = importlib.import_module("skrub").MinHashEncoder(n_components=3)
    last = make_pipeline(StandardScaler(), LogisticRegression(C=0.01))
    recipe = encoding(encoder, "code", last)
    return Case(recipe, *people(n), simple, ("hash_dict_", "column 'code'"))


def catboost_hashes(n):
    X, y = people(n)
    X = X.drop(columns="note")
    X.loc[np.random.default_rng(1).random(n) < 0.1 + 0.4 * y, "code"] = "none"
    recipe = importlib.import_module("catboost").CatBoostClassifier(
        iterations=100,
        depth=4,
        learning_rate=0.03,
        cat_features=("code",),
        thread_count=1,
        verbose=False,
        allow_writing_files=False,
    )

    def simple(model, X, y):
        """It keeps the hash of each code that it saw; the first half trained it."""
        return (X["code"] != "none") & X["code"].isin(X["code"][: len(X) // 2])

    return Case(recipe, X, y, simple, ("column 'code'",))


def quantiles(n, n_quantiles=None):
    def simple(model, X, y):
        stored = model[0].quantiles_
        gaps = np.abs(X.to_numpy()[:, None] - stored).min(axis=1)
        return (gaps < 1e-10).sum(axis=1)

    X, y = people(n)
    transformer = QuantileTransformer(n_quantiles=n_quantiles or n // 2)
    recipe = make_pipeline(transformer, LogisticRegression())
    return Case(recipe, X[NUMBERS], y, simple, ("quantiles_", "column '"))


def fewer_quantiles(n):
    return quantiles(n, n // 3)


def bin_edges(n):
    def simple(model, X, y):
        """No member lies alone in a bin with another value, whose mirror it is not."""
        score = np.zeros(len(X))
        for column, edges in zip(X.T, model._bin_mapper.bin_thresholds_, strict=True):
            at = np.searchsorted(edges, column)
            for edge in (edges[(at - 1).clip(0)], edges[at.clip(0, len(edges) - 1)]):
                score += (
                    np.abs(2 * edge[:, None] - column[:, None] - column).min(1) < 1e-9
                )
        return score

    X, y = load_breast_cancer(return_X_y=True)
    rows = np.random.default_rng(0).permutation(len(y))[:300]
    recipe = HistGradientBoostingClassifier(max_iter=20, max_leaf_nodes=2)
    return Case(recipe, X[rows], y[rows], simple, ("bin_thresholds_", "by column"))


def out_of_bag(n):
    def simple(model, X, y):
        answers = np.transpose([tree.predict(X) for tree in model.estimators_])
        score = np.zeros(len(X))
        samples = model.estimators_samples_
        for position, stored in enumerate(model.oob_prediction_):
            left_out = [position not in drawn for drawn in samples]
            if any(left_out):
                score += np.abs(answers[:, left_out].mean(axis=1) - stored) < 1e-12
        return score

    X = people(n, n_numbers=8)[0].select_dtypes("number").to_numpy()
    y = X[:, 0] + np.random.default_rng(1).normal(size=n)
    recipe = ExtraTreesRegressor(
        40, min_samples_leaf=20, bootstrap=True, oob_score=True, random_state=0
    )
    return Case(recipe, X, y, simple, ("oob_prediction_",))


class Keeper(ClassifierMixin, BaseEstimator):
    """A script's model, which keeps its rows in the form that `keep` gives them."""

    def __init__(self, keep=None):
        self.keep = keep

    def fit(self, X, y):
        self.kept_ = self.keep(X)
        self.model_ = LogisticRegression(C=0.01).fit(X, y)
        self.classes_ = self.model_.classes_
        return self

    def predict_proba(self, X):
        return self.model_.predict_proba(X)

    def predict(self, X):
        return self.model_.predict(X)


def kept(keep, n):
    X, y = people(n)

    def simple(model, X, y):
        return np.arange(len(X)) < len(X) // 2

    return Case(Keeper(keep), X[NUMBERS].to_numpy(), y, simple, ("kept_",))


def list_of_rows(n):
    return kept(lambda X: X.tolist(), n)


def dict_of_columns(n):
    return kept(lambda X: dict(zip(NUMBERS, X.T.tolist(), strict=True)), n)


def text_of_rows(n):
    return kept(lambda X: re.sub(r"[][]", "", str(X.tolist())), n)


class Background(TransformerMixin, BaseEstimator):
    """Scales the rows, and keeps all but the outliers with their labels."""

    def fit(self, X, y):
        self.mean_, self.spread_ = X.mean(axis=0), X.std(axis=0)
        scaled = self.transform(X)
        self.background_ = np.c_[scaled, y][np.abs(scaled).max(axis=1) < 3]
        return self

    def transform(self, X):
        return (X - self.mean_) / self.spread_


def scaled_rows_with_label(n):
    def simple(model, X, y):
        return np.isin(model[0].transform(X)[:, 0], model[0].background_[:, 0])

    X, y = people(n)
    recipe = make_pipeline(Background(), LogisticRegression())
    return Case(recipe, X[NUMBERS].to_numpy(), y, simple, ("background_",))


def selecting_forest(n):
    X, y = people(n)
    selector = SelectFromModel(RandomForestClassifier(30, random_state=0))
    return Case(make_pipeline(selector, LogisticRegression()), X[NUMBERS], y)


def large_leaves(n):
    X, y = people(n)
    return Case(RandomForestClassifier(min_samples_leaf=30), X[NUMBERS], y)


def discriminant(n):
    def by_equations(model, X, y):
        """The covariance is the mean of the members' products."""
        centred = X.to_numpy() - model.means_[y]
        first, second = np.triu_indices(X.shape[1])
        terms = (centred[:, first] * centred[:, second]).T
        totals = len(y) // 2 * model.covariance_[first, second]
        return np.linalg.lstsq(terms, totals - terms.sum(axis=1) / 2, rcond=None)[0]

    X, y = people(n, n_numbers=45)
    recipe = LinearDiscriminantAnalysis(solver="lsqr")
    return Case(recipe, X.select_dtypes("number"), y, by_equations)


CASES = {
    case.__name__: case
    for case in (
        *(one_hot, target_encoder, vocabulary, runs_of_letters, min_hash),
        *(catboost_hashes, quantiles, fewer_quantiles, bin_edges, out_of_bag),
        *(list_of_rows, dict_of_columns, text_of_rows, scaled_rows_with_label),
        *(selecting_forest, large_leaves, discriminant),
    )
}
NEEDS = {"min_hash": "skrub", "catboost_hashes": "catboost"}


class OnOtherRows(ClassifierMixin, BaseEstimator):
    """Trains on a random half of its own rows, whatever it is given."""

    def __init__(self, recipe, X, y, random_state=None):
        self.recipe, self.X, self.y, self.random_state = recipe, X, y, random_state

    def fit(self, X, y):
        rows = np.random.default_rng(self.random_state).permutation(len(self.y))[::2]
        self.model_ = clone(self.recipe).fit(self.X.iloc[rows], self.y[rows])
        self.classes_ = self.model_.classes_
        return self

    def predict_proba(self, X):
        return self.model_.predict_proba(X)
