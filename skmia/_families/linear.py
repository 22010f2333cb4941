"""Models that cannot bend around one record, whose neighbours thus tell no more."""

from .base import Family, Lever

SMALLER_C = Lever("C", 1.0, (100, 10, 1, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001))
LARGER_ALPHA = Lever("alpha", 1e-4, (1e-3, 0.01, 0.1, 0.3, 1, 3, 10, 30))


class Logistic(Family):
    library, classes = "sklearn", ("LogisticRegression", "LinearSVC")
    levers, n_queries = (SMALLER_C,), 0
    by_products = ("n_iter_", "coefs_paths_", "scores_")


class Descent(Family):
    library, classes = "sklearn", ("BaseSGD",)
    levers, n_queries = (LARGER_ALPHA,), 0


class Ridge(Family):
    library, classes = "sklearn", ("_BaseRidge",)
    levers, n_queries = (Lever("alpha", 1.0, (1, 10, 100, 1000, 10000)),), 0
    by_products = ("n_iter_",)


class Smooth(Family):
    library, n_queries = "sklearn", 0
    classes = (
        *("LinearClassifierMixin", "LinearModel", "_BaseNB"),
        *("QuadraticDiscriminantAnalysis", "DummyClassifier", "DummyRegressor"),
    )
    by_products = ("cv_results_", "*_path_", "singular_", "outliers_", "n_iter_")
