"""Audit the file of any estimator, and judge the audit by a search of the file's bytes.

The judge shares no code with skmia.
"""

import importlib
import inspect
import pickle
import warnings
from functools import partial

import numpy as np
from sklearn.base import (
    BaseEstimator,
    TransformerMixin,
    clone,
    is_classifier,
    is_regressor,
)
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils import all_estimators

from tests.contents.cases import NUMBERS, people, tpr

N_ROWS, LIMIT = 1200, 0.1
# Whatever makes an estimator keep more than it needs.
BY_PRODUCTS = {
    **dict.fromkeys(
        ["oob_score", "bootstrap", "store_covariance", "store_cv_results"], True
    ),
    **dict.fromkeys(
        ["fit_inverse_transform", "compute_distances", "compute_score"], True
    ),
    **dict.fromkeys(["return_train_score", "add_indicator", "store_precision"], True),
    "handle_unknown": "ignore",
}
# To keep the sweep short.
SMALL = {
    "n_estimators": 20,
    "max_iter": 30,
    "n_components": 3,
    "n_restarts_optimizer": 0,
}
SPECIAL = {
    "OrdinalEncoder": {"handle_unknown": "use_encoded_value", "unknown_value": -1},
    "GaussianProcessClassifier": {"optimizer": None},
    "GaussianProcessRegressor": {"optimizer": None, "alpha": 1},
    "LinearDiscriminantAnalysis": {"n_components": 1},
    "RadiusNeighborsClassifier": {"radius": 9},
    "RadiusNeighborsRegressor": {"radius": 9},
    "TweedieRegressor": {"link": "identity"},
    "FeatureHasher": {"n_features": 64},
    "HashingVectorizer": {"n_features": 64},
    "LatentDirichletAllocation": {"max_iter": 2},
    "DictionaryLearning": {"max_iter": 2},
    "MiniBatchDictionaryLearning": {"max_iter": 2},
    "OrthogonalMatchingPursuitCV": {"max_iter": 3},
    "IsotonicRegression": {"out_of_bounds": "clip"},
    "CategoricalNB": {"min_categories": 20},
    "SelectKBest": {"k": 2},
    **{name: {"n_components": 1} for name in ("CCA", "PLSCanonical", "PLSSVD")},
    **{
        name: {"hidden_layer_sizes": (8,), "early_stopping": True}
        for name in ("MLPClassifier", "MLPRegressor")
    },
}
ON_CODES = ("OneHotEncoder", "OrdinalEncoder", "TargetEncoder")
ON_TEXT = ("CountVectorizer", "TfidfVectorizer", "HashingVectorizer")


def table():
    """Positive numbers, which every estimator takes."""
    X, y = people(N_ROWS)
    X[NUMBERS] = X[NUMBERS] + 6
    return X, y, 12 + (y - 0.5) + np.random.default_rng(1).normal(size=len(y))


def build(kind):
    names = inspect.signature(kind).parameters
    options = {k: v for k, v in (BY_PRODUCTS | SMALL).items() if k in names}
    if "oob_score" not in names:
        options.pop("bootstrap", None)
    options |= SPECIAL.get(kind.__name__, {})
    inner = Ridge() if "Regress" in kind.__name__ else LogisticRegression()
    required = [name for name, p in names.items() if p.default is p.empty]
    if "estimator" in required or kind.__name__ == "SelfTrainingClassifier":
        options["estimator"] = inner
    if "estimators" in required:
        options["estimators"] = [("one", inner)]
    if "transformers" in required:
        options["transformers"] = [("one", StandardScaler(), [0, 1])]
    if "transformer_list" in required:
        options["transformer_list"] = [("one", StandardScaler())]
    return kind(**options)


def on(columns, *steps, join=make_pipeline):
    return join(make_column_transformer(("passthrough", columns)), *steps)


def as_records(X):
    return X[["a", "code"]].to_dict("records")


def from_scikit_learn(kind):
    model, last = build(kind), LogisticRegression(C=0.01)
    if kind.__name__ in (*ON_CODES, *ON_TEXT):
        column = ["code"] if kind.__name__ in ON_CODES else "note"
        return make_pipeline(make_column_transformer((model, column)), last)
    if kind.__name__ == "IsotonicRegression":
        return on(["a"], model)
    if kind.__name__ in ("DictVectorizer", "FeatureHasher"):
        return make_pipeline(FunctionTransformer(as_records), model, last)
    if is_classifier(model) or is_regressor(model):
        return on(NUMBERS, model)
    return on(NUMBERS, model, last)


def from_skrub(name, column):
    skrub = importlib.import_module("skrub")
    kind, small = getattr(skrub, name), {"n_components": 3}
    if name == "TableVectorizer":
        first = kind(high_cardinality=skrub.StringEncoder(**small))
    else:
        has_size = "n_components" in inspect.signature(kind).parameters
        first = make_column_transformer((kind(**small if has_size else {}), column))
    return make_pipeline(first, StandardScaler(), LogisticRegression(C=0.01))


def from_imbalanced_learn(kind):
    join = importlib.import_module("imblearn.pipeline").make_pipeline
    names = inspect.signature(kind).parameters
    if "categorical_features" in names or kind.__name__ == "SMOTEN":
        sampler = kind([4]) if "categorical_features" in names else kind()
        numbers = make_column_transformer(("passthrough", [0, 1, 2, 3]))
        return on([*NUMBERS, "code"], sampler, numbers, LogisticRegression(), join=join)
    options = {"ADASYN": {"sampling_strategy": {0: N_ROWS, 1: N_ROWS}}}
    options["KMeansSMOTE"] = {"cluster_balance_threshold": 0}
    sampler = kind(**options.get(kind.__name__, {}))
    return on(NUMBERS, sampler, LogisticRegression(), join=join)


def as_categories(X):
    return X[[*NUMBERS, "code"]].astype({"code": "category"})


class KnownCodes(TransformerMixin, BaseEstimator):
    """XGBoost refuses new categories. This keeps one code, and puts it for all."""

    def fit_transform(self, X, y=None):
        self.first_ = X["code"].iloc[0]
        return as_categories(X)

    def fit(self, X, y=None):
        self.fit_transform(X)
        return self

    def transform(self, X):
        return as_categories(X.assign(code=self.first_))


def booster(library, name, with_code, **options):
    model = getattr(importlib.import_module(library), name)(**options)
    if not with_code:
        return on(NUMBERS, model)
    return make_pipeline(
        KnownCodes() if library == "xgboost" else FunctionTransformer(as_categories),
        model,
    )


def boosters():
    few = {"n_estimators": 10, "max_depth": 1}
    quiet = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
    for task in ("Classifier", "Regressor"):
        for with_code in (False, True):
            kinds = {
                "lightgbm.LGBM": {"verbose": -1, "n_jobs": 1},
                "xgboost.XGB": {"enable_categorical": True, "n_jobs": 1},
                "catboost.CatBoost": quiet
                | ({"cat_features": ("code",)} if with_code else {}),
            }
            for kind, options in kinds.items():
                library, name = (kind + task).split(".")
                make = partial(booster, library, name, with_code, **few | options)
                yield name + " with a code" * with_code, make
        name = f"ExplainableBoosting{task}"
        small = {"max_rounds": 20, "outer_bags": 1, "interactions": 0, "n_jobs": 1}
        yield name, partial(booster, "interpret.glassbox", name, True, **small)


def everything():
    """Map each name to a function that makes its recipe."""
    importlib.import_module("sklearn.experimental.enable_iterative_imputer")
    kinds = dict(all_estimators(["classifier", "regressor", "transformer"]))
    kinds |= {name: kind for name, kind in all_estimators() if name in ON_TEXT}
    makers = {name: partial(from_scikit_learn, kind) for name, kind in kinds.items()}
    makers |= dict(boosters())
    for name in ("MinHashEncoder", "GapEncoder", "StringEncoder", "TableVectorizer"):
        makers[name] = partial(from_skrub, name, "code")
    makers["SimilarityEncoder"] = partial(from_skrub, "SimilarityEncoder", ["code"])
    makers["SquashingScaler"] = partial(from_skrub, "SquashingScaler", NUMBERS)
    for group in ("over_sampling", "under_sampling", "combine"):
        module = importlib.import_module(f"imblearn.{group}")
        for name in module.__all__:
            makers[name] = partial(from_imbalanced_learn, getattr(module, name))
    return makers


def search_bytes(content, X, target):
    """Count each row's code, words, numbers and midpoints that the bytes spell out."""
    texts = [
        [code, *note.split()[3:]]
        for code, note in zip(X["code"], X["note"], strict=True)
    ]
    scores = np.array([sum(t.encode() in content for t in own) for own in texts], float)
    for kind in map(np.dtype, ("<f8", "<f4", ">f4")):
        size = kind.itemsize
        at_any_offset = (
            np.frombuffer(
                content[start:][: (len(content) - start) // size * size], f"u{size}"
            )
            for start in range(size)
        )
        stored = np.sort(np.concatenate(list(at_any_offset)))

        def is_stored(numbers, kind=kind, stored=stored):
            bits = numbers.astype(kind).view(stored.dtype)
            return stored.take(stored.searchsorted(bits), mode="clip") == bits

        for column in (*X[NUMBERS].to_numpy().T, target):
            if len(np.unique(column)) > 2:
                scores += is_stored(column)
                order = np.argsort(column)
                for gap in range(1, 5) if size == 8 else ():
                    low, high = order[:-gap], order[gap:]
                    is_edge = is_stored((column[low] + column[high]) / 2)
                    np.add.at(scores, np.r_[low[is_edge], high[is_edge]], 1)
    return scores


def try_one(make):
    """Return the judge's TPR and ours, or no status if it does not fit the table."""
    import skmia  # late, so that these recipes also load without it

    X, classes, numbers = table()
    middle = N_ROWS // 2
    with warnings.catch_warnings(action="ignore"):
        try:
            recipe = make()
            y = numbers if is_regressor(recipe) else classes
            model = clone(recipe).fit(X[:middle], y[:middle])
            content = pickle.dumps(model)
            copy = pickle.loads(content)
            assert np.isfinite(copy.predict(X)).all()
            assert np.size(copy.predict(X)) == len(X)
        except Exception as error:
            return {"status": None, "why": repr(error)[:100]}
        has_scores = hasattr(model, "predict_proba") or hasattr(
            model, "decision_function"
        )
        signal = None if has_scores or is_regressor(model) else is_right
        report = skmia.audit_model(
            pickle.loads(content),
            *(X[:middle], y[:middle], X[middle:], y[middle:]),
            access="model",
            signal=signal,
            probes=(),
            n_models=6,
            random_state=0,
        )
    return {
        "judge": tpr(np.arange(N_ROWS) < middle, search_bytes(content, X, y)),
        "tpr": report.headline.tpr,
        "status": report.verdict(LIMIT).status,
    }


def is_right(model, X, y):
    return (model.predict(X) == y).astype(float)
