"""The recipe that grows as many trees as a fitted booster kept, and no more.

A clone of an early-stopped booster grows all its trees, or stops somewhere else.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import cpu_count
from sklearn.base import is_classifier

from .._utils.typing import Estimator
from .families import is_of_family
from .native import LightGBMBooster
from .recipes import clone
from .xgboost_settings import TREE_SETTINGS, evident_settings

LIGHTGBM_ROUNDS = (
    *("num_iterations", "num_iteration", "n_iter", "num_tree", "num_trees"),
    *("num_round", "num_rounds", "nrounds", "num_boost_round", "max_iter"),
)
LIGHTGBM_STOPPING = (
    *("early_stopping_round", "early_stopping_rounds", "early_stopping"),
    "n_iter_no_change",
)
# A booster's names for the parameters of LightGBM's estimators.
LIGHTGBM_PARAMETERS = {
    "boosting": "boosting_type",
    "bin_construct_sample_cnt": "subsample_for_bin",
    "min_gain_to_split": "min_split_gain",
    "min_sum_hessian_in_leaf": "min_child_weight",
    "min_data_in_leaf": "min_child_samples",
    "bagging_fraction": "subsample",
    "bagging_freq": "subsample_freq",
    "feature_fraction": "colsample_bytree",
    "lambda_l1": "reg_alpha",
    "lambda_l2": "reg_lambda",
    "seed": "random_state",
}
# They say where and how a run was watched. A file must not make references read or
# write other files, or reach other machines.
LIGHTGBM_SURROUNDINGS = (
    *("metric", "verbosity", "num_threads", "device_type", "data"),
    *("valid", "tree_learner", "num_machines", "machines", "machine_list_filename"),
    *("local_listen_port", "categorical_feature", "forcedsplits_filename"),
    *("forcedbins_filename", "parser_config_file"),
)
CATBOOST_ROUNDS = ("iterations", "n_estimators", "num_boost_round", "num_trees")
CATBOOST_STOPPING = (
    *("early_stopping_rounds", "od_type", "od_wait", "od_pval", "use_best_model"),
    *("best_model_min_trees", "eval_fraction"),
)
CATBOOST_SURROUNDINGS = (
    *("train_dir", "save_snapshot", "snapshot_file", "output_borders", "roc_file"),
    *("node_type", "node_port", "file_with_hosts"),
)


@dataclass(frozen=True)
class Match:
    """A recipe for a fitted model, with what a reader of the report should know."""

    recipe: Estimator
    notes: tuple[str, ...] = ()
    n_rounds: int = 0


def match_booster(model: Estimator) -> Match | None:
    """Return None for anything but a fitted booster."""
    if isinstance(model, LightGBMBooster):
        return _native_lightgbm(model)
    if is_of_family(model, "LGBMModel") and model.__sklearn_is_fitted__():
        return _lightgbm(model)
    if is_of_family(model, "XGBModel") and model.__sklearn_is_fitted__():
        is_forest = is_of_family(model, "XGBRFClassifier", "XGBRFRegressor")
        return None if is_forest else _xgboost(model)
    if is_of_family(model, "CatBoost") and model.is_fitted():
        return _catboost(model)
    if is_of_family(model, "BaseHistGradientBoosting") and hasattr(model, "n_iter_"):
        # Also where it never stopped: "auto" goes by the number of rows.
        recipe = clone(model).set_params(max_iter=model.n_iter_, early_stopping=False)
        return _with_rounds(model, recipe, model.n_iter_, model.do_early_stopping_)
    if is_of_family(model, "BaseGradientBoosting") and hasattr(model, "n_estimators_"):
        n_rounds, stops = model.n_estimators_, model.n_iter_no_change is not None
        recipe = clone(model).set_params(n_estimators=n_rounds, n_iter_no_change=None)
        return _with_rounds(model, recipe, n_rounds, stops)
    return None


def _with_rounds(
    model: Estimator, recipe: Estimator, n_rounds: int, is_news: bool, *notes: str
) -> Match:
    kept = (
        f"The {type(model).__name__} kept {n_rounds:,} rounds of trees, so each "
        "reference grows that many, without early stopping."
    )
    return Match(recipe, ((kept,) if is_news else ()) + notes, n_rounds)


def _xgboost(model: Estimator) -> Match:
    booster, options = model.get_booster(), model.get_params()
    n_rounds = booster.num_boosted_rounds()
    if booster.attr("best_iteration") is not None and options["booster"] != "gblinear":
        n_rounds = model.best_iteration + 1
    callbacks = [
        callback
        for callback in options["callbacks"] or ()
        if not is_of_family(callback, "EarlyStopping")
    ]
    changes: dict[str, Any] = {"callbacks": callbacks or None}
    changes["early_stopping_rounds"] = None
    notes = []
    # Loading sets base_score to the model's own, which references must find anew.
    was_loaded = options["n_estimators"] is None and options["base_score"] is not None
    if was_loaded:
        changes["base_score"] = None
        if options["objective"].startswith("multi:"):  # it needs telling for two
            changes["num_class"] = model.n_classes_
        changes["enable_categorical"] = "c" in (booster.feature_types or ())
    if was_loaded and all(options.get(name) is None for name in TREE_SETTINGS):
        evident = evident_settings(booster)
        changes |= evident
        shown = ", ".join(f"{name}={value:g}" for name, value in evident.items())
        notes.append(
            "An XGBoost file keeps no training settings. The references have the "
            f"defaults{f', but for what its trees show: {shown}' if shown else ''}. "
            "If it sampled rows or columns, pass its recipe as shadow_estimator "
            "(--shadow-model)."
        )
    recipe = clone(model).set_params(n_estimators=n_rounds, **changes)
    is_news = n_rounds != model.get_num_boosting_rounds()
    return _with_rounds(model, recipe, n_rounds, is_news, *notes)


def _lightgbm(model: Estimator) -> Match:
    booster, options = model.booster_, model.get_params()
    n_rounds = model.best_iteration_ or booster.current_iteration()
    is_news = n_rounds != options["n_estimators"]
    changes = dict.fromkeys(options.keys() & LIGHTGBM_STOPPING, 0)
    changes |= dict.fromkeys(options.keys() & LIGHTGBM_ROUNDS, n_rounds)
    changes |= _lightgbm_categories(booster, "categorical_column")
    recipe = clone(model).set_params(n_estimators=n_rounds, **changes)
    return _with_rounds(model, recipe, n_rounds, is_news)


def _lightgbm_categories(booster: Any, name: str) -> dict[str, Any]:
    """Keep the columns that `fit` was told are categories, unless their dtype says."""
    columns = booster.params.get(name)
    is_needed = columns and not booster.pandas_categorical
    return {"categorical_column": columns} if is_needed else {}


def _native_lightgbm(model: LightGBMBooster) -> Match:
    import lightgbm

    booster, defaults = model.booster, _lightgbm_defaults()
    left_out = {*LIGHTGBM_ROUNDS, *LIGHTGBM_STOPPING, *LIGHTGBM_SURROUNDINGS}
    options = {
        LIGHTGBM_PARAMETERS.get(name, name): value
        for name, value in booster.params.items()
        if value != defaults.get(name)
        and name not in left_out
        and not name.endswith("_seed")  # they follow from "seed"
    }
    options |= _lightgbm_categories(booster, "categorical_feature")
    if options.get("num_class") != 2:  # else it would take two classes for binary
        options.pop("num_class", None)
    if (n_threads := booster.params.get("num_threads", 0)) > 0:
        options["n_jobs"] = min(n_threads, cpu_count())
    kind = lightgbm.LGBMClassifier if is_classifier(model) else lightgbm.LGBMRegressor
    n_rounds = booster.current_iteration()
    note = (
        f"The references have the LightGBM booster's own settings, and its {n_rounds:,}"
        " rounds of trees. It keeps no weights of rows or classes: if it had any, pass "
        "them as params (--weight)."
    )
    return Match(kind(n_estimators=n_rounds, verbose=-1, **options), (note,), n_rounds)


def _lightgbm_defaults() -> dict[str, Any]:
    """LightGBM tells its defaults only through a model that was trained with them."""
    import lightgbm

    rows = lightgbm.Dataset(np.arange(100.0)[:, None], np.arange(100.0))
    plain = lightgbm.train({"verbosity": -1, "num_threads": 1}, rows, 1)
    return lightgbm.Booster(model_str=plain.model_to_string()).params


def _catboost(model: Estimator) -> Match:
    used, n_rounds = model.get_all_params(), model.tree_count_
    left_out = (*CATBOOST_ROUNDS, *CATBOOST_STOPPING, *CATBOOST_SURROUNDINGS, "eta")
    options = {k: v for k, v in model.get_params().items() if k not in left_out}
    # CatBoost chooses these by the numbers of rounds and of rows.
    for name in ("learning_rate", "leaf_estimation_iterations", "boosting_type"):
        if name in used:
            options[name] = used[name]
    # These may have come through fit, or in a Pool.
    columns = {
        "cat_features": model.get_cat_feature_indices(),
        "text_features": model.get_text_feature_indices(),
        "embedding_features": model.get_embedding_feature_indices(),
    }
    options |= {name: tuple(found) for name, found in columns.items() if found}
    recipe = type(model)().set_params(**options, iterations=n_rounds)
    recipe.set_params(use_best_model=False)
    return _with_rounds(model, recipe, n_rounds, n_rounds != used.get("iterations"))
