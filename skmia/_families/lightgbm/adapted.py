"""Subclasses that mend what LightGBM's estimators cannot be told by a parameter.

Unlike wrappers, they keep the parameters' names and the paths of all parts.
"""

import copy
from functools import cache, wraps
from typing import Any

import numpy as np
from scipy.special import softmax

from ..._utils.typing import Array, Estimator, Table

ONE_AGAINST_ALL = ("multiclassova", "multiclass_ova", "ova", "ovr")


def with_probabilities(model: Estimator) -> Estimator:
    """Return a classifier whose answers add up to 1."""
    if callable(model.objective) or model.objective in ONE_AGAINST_ALL:
        return _recast(model, "predict_proba")
    return model


def with_own_categories(model: Estimator) -> Estimator:
    """Return one whose `categorical_column` is not overruled by a frame's dtypes."""
    return _recast(model, "fit")


def _recast(model: Estimator, method: str) -> Estimator:
    mended: tuple[Any, tuple[str, ...]] = getattr(model, "_mended", (type(model), ()))
    kind, methods = mended
    model = copy.copy(model)
    model.__class__ = _subclass(kind, tuple(sorted({*methods, method})))
    return model


def _blank(kind: type, methods: tuple[str, ...]) -> Any:
    return object.__new__(_subclass(kind, methods))


@cache
def _subclass(kind: Any, methods: tuple[str, ...]) -> type:
    @wraps(kind.fit)
    def fit(self: Any, X: Table, y: Array, *args: Any, **params: Any) -> Any:
        params.setdefault("categorical_feature", self.categorical_column)
        return kind.fit(self, X, y, *args, **params)

    def predict_proba(self: Any, X: Table, **params: Any) -> Array:
        if any(map(params.get, ("raw_score", "pred_leaf", "pred_contrib"))):
            return kind.predict_proba(self, X, **params)
        if not callable(self.objective):
            proba = kind.predict_proba(self, X, **params)
            return proba / proba.sum(axis=1, keepdims=True)
        # With a loss of one's own there are only scores, taken here as log-odds.
        raw = kind.predict_proba(self, X, **params | {"raw_score": True})
        return softmax(raw if raw.ndim > 1 else np.c_[np.zeros(len(raw)), raw], axis=1)

    def predict(self: Any, X: Table, **params: Any) -> Array:
        if any(params.values()):
            return kind.predict(self, X, **params)
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def reduce(self: Any) -> tuple[Any, ...]:  # pickle cannot find the class by name
        return _blank, (kind, methods), self.__getstate__()

    body: dict[str, Any] = {"_mended": (kind, methods), "__reduce__": reduce}
    if "fit" in methods:
        body["fit"] = fit
    if "predict_proba" in methods:
        body |= {"predict_proba": predict_proba, "predict": predict}
    return type(kind.__name__, (kind,), body | {"__module__": __name__})
