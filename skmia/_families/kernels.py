"""Kernel models and nearest neighbours, which compare each query with stored rows."""

from .base import Family, Lever
from .linear import SMALLER_C


class NearestNeighbours(Family):
    library, classes, is_slow_to_ask = "sklearn", ("KNeighborsMixin",), True
    levers = (Lever("n_neighbors", 5, (3, 5, 10, 20, 40, 80, 160)),)


class SupportVectors(Family):
    library, classes, is_slow_to_ask = "sklearn", ("BaseLibSVM",), True
    levers, by_products = (SMALLER_C,), ("dual_coef_", "intercept_")


class Kernels(Family):
    library, is_slow_to_ask = "sklearn", True
    classes = (
        *("NeighborsBase", "KernelRidge", "BaseLabelPropagation", "KNNImputer"),
        *("GaussianProcessClassifier", "GaussianProcessRegressor"),
    )
