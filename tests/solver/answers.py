"""Answers that give their members away, each with a simple test that needs no skmia."""

from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer
from sklearn.svm import SVC

from tests.contents.cases import NUMBERS, encoding, people


class Case(NamedTuple):
    recipe: object
    X: object
    y: object
    simple: object
    words: str
    access: str = "probabilities"


def code(n):
    def simple(model, X, y):
        return np.abs(
            model.predict_proba(X) - model.predict_proba(X.assign(code="made up"))
        )[:, 0]

    encoder = OneHotEncoder(handle_unknown="ignore")
    recipe = encoding(encoder, ["code"], LogisticRegression(C=0.1))
    return Case(recipe, *people(n), simple, "column 'code'")


def code_by_labels(n):
    def simple(model, X, y):
        low, high = np.full((2, len(X)), [[-30.0], [30.0]])
        for _ in range(28):
            middle = (low + high) / 2
            is_above = model.predict(X.assign(a=middle)) == 1
            low, high = np.where(is_above, [low, middle], [middle, high])
        ends = (model.predict(X.assign(a=a, code="made up")) for a in (low, high))
        return next(ends) == next(ends)

    return code(n)._replace(simple=simple, access="labels")


def quantiles(n):
    def simple(model, X, y):
        left, own, right = (
            model.decision_function(X.assign(a=X["a"] + step))
            for step in (-1e-6, 0, 1e-6)
        )
        return np.abs(left + right - 2 * own)

    X, y = people(n)
    recipe = make_pipeline(QuantileTransformer(), LogisticRegression())
    return Case(recipe, X[NUMBERS], y, simple, "column '")


def margin(n):
    def simple(model, X, y):
        return -np.abs(model.decision_function(X) * (2 * y - 1) - 1)

    X, y = people(n, n_numbers=100)
    return Case(
        SVC(kernel="linear", C=0.1), X.select_dtypes("number"), y, simple, "margin"
    )


CASES = {case.__name__: case for case in (code, code_by_labels, quantiles, margin)}
