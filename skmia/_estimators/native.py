"""Native boosters, as scikit-learn estimators that give the same answers."""

import json
from typing import Any, NoReturn

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from .._utils.typing import Array, Estimator, Table
from .families import is_of_family
from .recipes import library_of
from .xgboost_settings import stated_settings

LIGHTGBM_CLASSIFIERS = ("binary", "cross_entropy", "multiclass", "multiclassova")
LIGHTGBM_REGRESSORS = (
    *("regression", "regression_l1", "huber", "fair", "poisson", "quantile"),
    *("mape", "gamma", "tweedie"),
)


def as_estimator(model: Any) -> Estimator:
    """Convert a native booster, which is not changed; return anything else as it is."""
    library = library_of(model)
    if library == "xgboost" and is_of_family(model, "Booster"):
        return _from_xgboost(model)
    if library == "lightgbm" and is_of_family(model, "Booster"):
        return _from_lightgbm(model)
    is_typed = is_of_family(model, "CatBoostClassifier", "CatBoostRegressor")
    if library == "catboost" and not is_typed and model.is_fitted():
        return _from_catboost(model)
    return model


def _refuse(library: str, objective: str) -> NoReturn:
    raise ValueError(
        f"This {library} model has the objective {objective!r}, so its answers are "
        "neither probabilities nor estimates of the label. Turn them into "
        "probabilities, and pass those to audit_predictions (skmia audit-predictions)."
    )


def _from_xgboost(booster: Any) -> Estimator:
    import xgboost

    objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
    if objective.startswith(("rank:", "survival:", "binary:logitraw", "binary:hinge")):
        _refuse("XGBoost", objective)
    saved_by = booster.attr("scikit_learn")
    classifies = objective.startswith(("binary:", "multi:", "reg:logistic"))
    if saved_by is None:
        # Its own predict uses every tree, where the estimators stop at the best.
        booster = booster.copy()
        booster.set_attr(best_iteration=None, best_score=None)
    elif "regressor" in saved_by:
        classifies = False
    model = xgboost.XGBClassifier() if classifies else xgboost.XGBRegressor()
    model.load_model(booster.save_raw())
    has_categories = "c" in (booster.feature_types or ())
    return model.set_params(
        enable_categorical=has_categories, **stated_settings(booster)
    )


def _from_catboost(model: Any) -> Estimator:
    import catboost

    objective = model.get_all_params()["loss_function"]
    convert = catboost.to_classifier if len(model.classes_) else catboost.to_regressor
    try:
        return convert(model.copy())  # they convert in place
    except catboost.CatBoostError:
        _refuse("CatBoost", objective)


def _from_lightgbm(booster: Any) -> Estimator:
    import lightgbm

    # Read back, it has only the trees that it uses, and one name for each setting.
    booster = lightgbm.Booster(model_str=booster.model_to_string())
    objective = booster.params.get("objective", "custom")
    if objective in LIGHTGBM_CLASSIFIERS:
        return LightGBMBoosterClassifier(booster)
    if objective in LIGHTGBM_REGRESSORS:
        return LightGBMBoosterRegressor(booster)
    _refuse("LightGBM", objective)


class LightGBMBooster(BaseEstimator):
    """LightGBM's own estimators cannot be given a booster that is trained already."""

    def __init__(self, booster: Any) -> None:
        self.booster = booster

    @property
    def n_features_in_(self) -> int:
        return self.booster.num_feature()

    @property
    def feature_names_in_(self) -> Array:
        names = self.booster.feature_name()
        if names[0] == "Column_0":
            raise AttributeError("It was trained on columns without names.")
        return np.array(names, dtype=object)

    def _answers(self, X: Table) -> Array:
        return self.booster.predict(X)


class LightGBMBoosterClassifier(ClassifierMixin, LightGBMBooster):
    @property
    def classes_(self) -> Array:
        return np.arange(max(2, self.booster.num_model_per_iteration()))

    def predict_proba(self, X: Table) -> Array:
        proba = self._answers(X)
        if proba.ndim == 1:
            return np.column_stack([1 - proba, proba])
        return proba / proba.sum(axis=1, keepdims=True)  # one against all needs it

    def predict(self, X: Table) -> Array:
        return self.predict_proba(X).argmax(axis=1)


class LightGBMBoosterRegressor(RegressorMixin, LightGBMBooster):
    def predict(self, X: Table) -> Array:
        return self._answers(X)
