"""Each library's early-stopped model, as its users train it."""

import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier

X, y = make_classification(700, 6, flip_y=0.3, random_state=0)
TRAIN, TEST, VALIDATION = (
    (X[a:b], y[a:b]) for a, b in [(0, 300), (300, 600), (600, 700)]
)


def xgboost(**options):
    kind = pytest.importorskip("xgboost").XGBClassifier
    return kind(n_jobs=1, **options)


def lightgbm(**options):
    kind = pytest.importorskip("lightgbm").LGBMClassifier
    return kind(n_jobs=1, verbose=-1, **options)


def catboost(**options):
    kind = pytest.importorskip("catboost").CatBoostClassifier
    quiet = {"verbose": False, "allow_writing_files": False}
    return kind(thread_count=1, depth=3, border_count=16, **quiet, **options)


def stopped_xgboost():
    model = xgboost(n_estimators=500, early_stopping_rounds=5, learning_rate=0.1)
    return model.fit(*TRAIN, eval_set=[VALIDATION], verbose=False)


def stopped_lightgbm():
    stop = pytest.importorskip("lightgbm").early_stopping(5, verbose=False)
    model = lightgbm(n_estimators=500)
    return model.fit(*TRAIN, eval_set=[VALIDATION], callbacks=[stop])


def stopped_catboost():
    model = catboost(iterations=150, early_stopping_rounds=5)
    return model.fit(*TRAIN, eval_set=VALIDATION)


def stopping_histograms():
    return HistGradientBoostingClassifier(
        max_iter=500, early_stopping=True, n_iter_no_change=3, random_state=0
    )


def stopping_gradients():
    return GradientBoostingClassifier(
        n_estimators=500, n_iter_no_change=3, random_state=0
    )
