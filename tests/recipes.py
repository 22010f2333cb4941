"""Estimators that several test files share."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

FIXTURES = Path(__file__).with_name("fixtures")


def encoded(model):
    encoder = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    return make_pipeline(encoder, model)


def tiny_tabpfn(**options):
    tabpfn = pytest.importorskip("tabpfn")
    torch = pytest.importorskip("torch")
    defaults = {
        "model_path": str(FIXTURES / "tiny-tabpfn-v3.5.ckpt"),
        "device": "cpu",
        "n_estimators": 1,
        "inference_precision": torch.float32,
    }
    return tabpfn.TabPFNClassifier(**defaults | options)


class Shifted(ClassifierMixin, BaseEstimator):
    """For rows that are their own numbers below 5,000, with their parity as label.

    The true class's log-odds are normal noise, plus `effect / rows ** power` for a
    member. So the best attack's TPR is known.
    """

    def __init__(self, effect=1.0, power=0, random_state=None):
        self.effect = effect
        self.power = power
        self.random_state = random_state

    def fit(self, X, y):
        rng = np.random.default_rng([self.random_state or 0, X.sum()])
        self.classes_, self.signals_ = np.arange(2), rng.normal(size=5000)
        self.signals_[X[:, 0]] += self.effect / len(X) ** self.power
        return self

    def decision_function(self, X):
        return self.signals_[X[:, 0]] * (2 * (X[:, 0] % 2) - 1)

    def predict(self, X):
        return (self.decision_function(X) > 0).astype(int)
