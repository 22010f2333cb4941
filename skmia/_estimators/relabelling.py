"""Train XGBoost on rows that lack a class, although it numbers classes without gaps."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from .._utils.typing import Array, Estimator, Table
from .families import is_of_family
from .recipes import parts


def able_to_learn(model: Estimator, y: Array, all_labels: Array) -> Estimator:
    """Return an untrained model that takes `y`, which is a part of `all_labels`."""
    boosters = [part for part in parts(model) if is_of_family(part, "XGBClassifier")]
    if not boosters or not 1 < (n := len(np.unique(y))) < len(np.unique(all_labels)):
        return model
    for booster in boosters:
        options = booster.get_params()
        if "num_class" in options:
            booster.set_params(num_class=None)
        if n == 2 and str(options["objective"]).startswith("multi:"):
            booster.set_params(objective="binary:logistic")
    return Relabelled(model)


class Relabelled(ClassifierMixin, BaseEstimator):
    """Fits `estimator` itself, on the classes that are present, numbered from 0."""

    def __init__(self, estimator: Estimator) -> None:
        self.estimator = estimator

    def fit(self, X: Table, y: Array, **params: Any) -> Self:
        self.classes_, numbers = np.unique(y, return_inverse=True)
        self.estimator_ = self.estimator.fit(X, numbers, **params)
        return self

    def predict_proba(self, X: Table) -> Array:
        return self.estimator_.predict_proba(X)

    def predict(self, X: Table) -> Array:
        return self.classes_[self.estimator_.predict(X)]
