"""XGBoost's estimators, boosters and files, which keep the trees but no settings."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from ..._utils.typing import Array, Estimator
from ..base import Family, Lever, Match, is_a, refuse_objective, with_rounds
from ..shapes import Trees
from .contents import BY_PRODUCTS, open_booster

# By the names that both a booster's configuration and the estimators use.
TREE_SETTINGS = (
    *("learning_rate", "max_depth", "max_leaves", "grow_policy", "min_child_weight"),
    *("gamma", "reg_alpha", "reg_lambda", "max_delta_step", "max_bin", "subsample"),
    *("colsample_bytree", "colsample_bylevel", "colsample_bynode", "tree_method"),
    *("monotone_constraints", "interaction_constraints", "max_cat_to_onehot"),
    *("max_cat_threshold", "rate_drop", "skip_drop", "seed"),
)
# These are in the file, and so count as stated wherever they are not the default.
STORED_SETTINGS = {"scale_pos_weight": 1, "num_parallel_tree": 1}
DEFAULTS = {
    "learning_rate": 0.3,
    "reg_lambda": 1,
    "max_depth": 6,
    "min_child_weight": 1,
    "gamma": 0,
}
MAX_TREES_READ = 200


class XGBoost(Family):
    library, has_own_defaults = "xgboost", True
    levers = (
        Lever("max_depth", 6, (6, 4, 3, 2, 1)),
        Lever("min_child_weight", 1, (2, 5, 10, 20, 40, 80)),
    )
    file_mark = (
        rb'\s*\{\s*"(learner|Config)"|\{[LlIiU]\x00*[\x06\x07](learner|Config)|binf'
    )
    by_products = BY_PRODUCTS

    def needs_relabelling(self, model: Estimator, n_classes: int) -> bool:
        if not is_a(model, "XGBClassifier"):
            return False
        options = model.get_params()
        if "num_class" in options:
            model.set_params(num_class=None)
        if n_classes == 2 and str(options["objective"]).startswith("multi:"):
            model.set_params(objective="binary:logistic")
        return True

    def load(self, library: Any, path: Path) -> Any:
        # By content, since it would go by the suffix.
        return library.Booster(model_file=bytearray(path.read_bytes()))

    def as_estimator(self, model: Any) -> Estimator:
        return _from_booster(model) if is_a(model, "Booster") else model

    def is_trained(self, model: Any) -> bool:
        return is_a(model, "Booster")

    def open(self, model: Any) -> dict[str, Any] | None:
        return open_booster(model) if is_a(model, "Booster") else None

    def match(self, model: Estimator) -> Match | None:
        is_forest = is_a(model, "XGBRFClassifier", "XGBRFRegressor")
        return (
            _match(model) if model.__sklearn_is_fitted__() and not is_forest else None
        )


def _from_booster(booster: Any) -> Estimator:
    import xgboost

    objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
    if objective.startswith(("rank:", "survival:", "binary:logitraw", "binary:hinge")):
        refuse_objective("XGBoost", objective)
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


def _match(model: Estimator) -> Match:
    booster, options = model.get_booster(), model.get_params()
    n_rounds = booster.num_boosted_rounds()
    if booster.attr("best_iteration") is not None and options["booster"] != "gblinear":
        n_rounds = model.best_iteration + 1
    callbacks = [
        callback
        for callback in options["callbacks"] or ()
        if not is_a(callback, "EarlyStopping")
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
    has_stopped = n_rounds != model.get_num_boosting_rounds()
    return with_rounds(model, recipe, n_rounds, has_stopped, *notes)


def stated_settings(booster: Any) -> dict[str, Any]:
    """Return the settings in which a booster differs from one that was just loaded."""
    own, loaded = _configuration(booster), _configuration(_reloaded(booster))
    stated = {name: own[name] for name in TREE_SETTINGS if own[name] != loaded[name]}
    for name, default in STORED_SETTINGS.items():
        if own[name] not in (None, default):
            stated[name] = own[name]
    if "seed" in stated:
        stated["random_state"] = stated.pop("seed")
    return stated


def _reloaded(booster: Any) -> Any:
    return type(booster)(model_file=booster.save_raw())


def _configuration(booster: Any) -> dict[str, Any]:
    found: dict[str, Any] = dict.fromkeys([*TREE_SETTINGS, *STORED_SETTINGS])

    def collect(section: dict[str, Any]) -> None:
        for name in section.keys() & found.keys():
            found[name] = section[name]
            with suppress(ValueError):  # every value is written as text
                number = float(f"{float(section[name]):.7g}")
                found[name] = int(number) if number.is_integer() else number
                found[name] = int(section[name])

    json.loads(booster.save_config(), object_hook=collect)
    return found


def evident_settings(booster: Any) -> dict[str, Any]:
    """Return the settings that the trees show to differ from XGBoost's defaults."""
    forest = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    listed = forest.get("gbtree", forest)["model"].get("trees", [])[:MAX_TREES_READ]
    sizes = [int(tree["tree_param"].get("size_leaf_vector", 1)) for tree in listed]
    if not listed or max(sizes) > 1 or (trees := _trees(listed)).left.max() < 0:
        return {}
    depth = np.zeros(len(trees.left), int)
    is_split = trees.left >= 0
    for node in np.flatnonzero(is_split):
        depth[[trees.left[node], trees.right[node]]] = depth[node] + 1
    is_leaf = ~is_split & (depth > 0)  # pruned nodes stay in the file
    found = _rate_and_penalty(trees) | {
        "max_depth": int(depth.max()),
        "min_child_weight": _lower_limit(np.asarray(trees.weight)[is_leaf], 1),
        "gamma": _lower_limit(np.asarray(trees.gain)[is_split], 0),
    }
    return {
        name: value
        for name, value in found.items()
        if not np.isclose(value, DEFAULTS[name], rtol=0.05, atol=0.005)
    }


def _trees(listed: list[dict[str, Any]]) -> Trees:
    def joined(name: str) -> Array:
        return np.concatenate([tree[name] for tree in listed])

    sizes = [len(tree["left_children"]) for tree in listed]
    start, left = np.repeat(np.cumsum(sizes) - sizes, sizes), joined("left_children")
    return Trees(
        np.where(left < 0, -1, start + left),
        np.where(left < 0, -1, start + joined("right_children")),
        joined("split_indices"),
        joined("split_conditions"),
        # A leaf's value has been shrunk by the learning rate, a split's not.
        np.where(left < 0, joined("split_conditions"), joined("base_weights")),
        weight=joined("sum_hessian"),
        gain=joined("loss_changes"),
    )


def _rate_and_penalty(trees: Trees) -> dict[str, float]:
    """Use that the gradients of two leaves add up to their parent's.

    A node's gradient is value * (hessian + penalty), over the rate for a leaf.
    """
    sides, weight = np.array([trees.left, trees.right]), np.asarray(trees.weight)
    parents = (trees.left >= 0) & (trees.left[sides] < 0).all(axis=0)
    value, hessian = trees.value[parents], weight[parents]
    values, hessians = trees.value[sides[:, parents]], weight[sides[:, parents]]
    terms = np.column_stack([value * hessian, value, -values.sum(axis=0)])
    solution, _, rank, _ = np.linalg.lstsq(terms, (values * hessians).sum(0), None)
    rate, _, penalty = (float(f"{number:.3g}") for number in solution)
    if rank < 3 or rate <= 0:
        return {}
    return {"learning_rate": rate, "reg_lambda": max(0.0, round(penalty, 2))}


def _lower_limit(values: Array, default: float) -> float:
    """Return the least value, if it is below the default or others crowd above it."""
    least = float(f"{values.min():.2g}")
    is_crowded = len(values) >= 100 and np.quantile(values, 0.05) < 1.25 * least
    return least if least < default or is_crowded else default
