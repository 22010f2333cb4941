"""How an XGBoost booster was trained. Its file keeps the trees, but no settings."""

import json
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from .._utils.typing import Array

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
    nodes = _nodes(booster)
    if nodes is None:
        return {}
    splits, leaves = nodes[nodes["left"] >= 0], nodes[nodes["left"] < 0]
    found = _rate_and_penalty(nodes) | {
        "max_depth": int(nodes["depth"].max()),
        "min_child_weight": _lower_limit(leaves["hessian"].to_numpy(), 1),
        "gamma": _lower_limit(splits["gain"].to_numpy(), 0),
    }
    return {
        name: value
        for name, value in found.items()
        if not np.isclose(value, DEFAULTS[name], rtol=0.05, atol=0.005)
    }


def _nodes(booster: Any) -> pd.DataFrame | None:
    """List the first trees' nodes; "left" and "right" are positions, or -1."""
    forest = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    trees = forest.get("gbtree", forest)["model"].get("trees", [])[:MAX_TREES_READ]
    tables, offset = [], 0
    for tree in trees:
        if int(tree["tree_param"].get("size_leaf_vector", 1)) > 1:
            return None
        left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
        depth = np.r_[0, np.full(len(left) - 1, -1)]  # pruned nodes stay at -1
        for node in np.flatnonzero(left >= 0):
            depth[[left[node], right[node]]] = depth[node] + 1
        columns = {
            "left": np.where(left < 0, -1, left + offset),
            "right": np.where(left < 0, -1, right + offset),
            "depth": depth,
            # A leaf's value has been shrunk by the learning rate, a split's not.
            "value": np.where(left < 0, tree["split_conditions"], tree["base_weights"]),
            "hessian": tree["sum_hessian"],
            "gain": tree["loss_changes"],
        }
        tables.append(pd.DataFrame(columns))
        offset += len(left)
    if offset == len(tables):  # no tree has a split
        return None
    return pd.concat(tables, ignore_index=True).query("depth >= 0")


def _rate_and_penalty(nodes: pd.DataFrame) -> dict[str, float]:
    """Use that the gradients of two leaves add up to their parent's.

    A node's gradient is value * (hessian + penalty), over the rate for a leaf.
    """
    leaves = nodes.index[nodes["left"] < 0]
    parents = nodes[nodes["left"].isin(leaves) & nodes["right"].isin(leaves)]
    value, hessian = parents["value"].to_numpy(), parents["hessian"].to_numpy()
    sides = [nodes.loc[parents[side]] for side in ("left", "right")]
    values = np.array([side["value"] for side in sides])
    hessians = np.array([side["hessian"] for side in sides])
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
