"""The linear and naive models that are left, which have no equations.

Their bases fit the models of `linear` and `moments` too, so this is imported later.
"""

from .base import Family
from .linear import LARGER_ALPHA


class Descent(Family):
    library, classes = "sklearn", ("BaseSGD",)
    levers, n_queries = (LARGER_ALPHA,), 0
    weights = ("coef_", "intercept_")


class Margins(Family):
    """Their losses have a corner, in which some members end exactly."""

    library, classes = "sklearn", ("LinearSVR", "QuantileRegressor")
    n_queries, marks_rows, weights = 0, True, ("coef_", "intercept_")


class Smooth(Family):
    library, n_queries = "sklearn", 0
    classes = (
        *("LinearClassifierMixin", "LinearModel", "_BaseNB"),
        *("DummyClassifier", "DummyRegressor"),
    )
    by_products = ("cv_results_", "*_path_", "singular_", "outliers_", "n_iter_")
    weights = ("coef_", "intercept_")
