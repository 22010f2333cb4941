"""Rewrite an XGBoost booster's JSON with nothing but what predicting needs."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..rounding import to_grid, to_step
from .evidence import Settings

# An attribute of the booster, so that its files keep it. The trees showed the settings
# through their covers and gains, and no longer do.
MARK = "stripped"


def read_mark(booster: Any) -> dict[str, Any]:
    return json.loads(booster.attr(MARK) or "{}")


def strip_booster(
    booster: Any, step: float, settings: Settings, is_known: bool
) -> None:
    mark: dict[str, Any] = {
        "step": 0.0,
        "settings": settings,
        "is_known": is_known,
    } | read_mark(booster)
    mark["step"] = max(step, mark["step"])
    with _rewritten(booster) as learner:
        _strip_learner(learner, step, mark)


def keep_best_rounds(booster: Any) -> None:
    """An estimator uses no more. Slicing the booster would lose its categories."""
    if (best := booster.attr("best_iteration")) is None:
        return
    with _rewritten(booster) as learner:
        outer = learner["gradient_booster"]
        model = outer.get("gbtree", outer)["model"]
        del model["iteration_indptr"][int(best) + 2 :]
        n_trees = model["iteration_indptr"][-1]
        for listed in (
            model["trees"],
            model["tree_info"],
            outer.get("weight_drop", []),
        ):
            del listed[n_trees:]
        model["gbtree_model_param"]["num_trees"] = str(n_trees)


@contextmanager
def _rewritten(booster: Any) -> Iterator[dict[str, Any]]:
    config, file = booster.save_config(), json.loads(booster.save_raw("json"))
    yield file["learner"]
    booster.load_model(bytearray(json.dumps(file), "utf-8"))
    booster.load_config(config)


def _strip_learner(learner: dict[str, Any], step: float, mark: dict[str, Any]) -> None:
    kept = learner["attributes"].keys() & {"best_iteration", "scikit_learn"}
    learner["attributes"] = {name: learner["attributes"][name] for name in sorted(kept)}
    learner["attributes"][MARK] = json.dumps(mark)
    outer = learner["gradient_booster"]
    model = outer.get("gbtree", outer)["model"]
    if "weights" in model:  # gblinear
        model["weights"] = to_step(np.array(model["weights"], float), step).tolist()
    if trees := model.get("trees"):
        for tree in trees:
            _strip_tree(tree, step)
        if step:
            _move_thresholds(trees)


def _strip_tree(tree: dict[str, Any], step: float) -> None:
    is_leaf = np.array(tree["left_children"]) < 0
    is_used = np.isin(
        np.arange(len(is_leaf)),
        [
            0,
            *np.array([tree["left_children"], tree["right_children"]])[
                :, ~is_leaf
            ].flat,
        ],
    )
    for name in tree.keys() & {"sum_hessian", "loss_changes"}:
        tree[name] = [0.0] * len(tree[name])
    condition = np.array(tree["split_conditions"], float) * is_used
    value = np.array(tree["base_weights"], float).reshape(len(is_leaf), -1)
    if value.shape[1] == 1:
        value[:, 0] = condition
        condition = np.where(is_leaf, to_step(condition, step), condition)
    tree["split_conditions"] = (condition + 0.0).tolist()
    value = np.where((is_leaf & is_used)[:, None], to_step(value, step), 0)
    tree["base_weights"] = value.ravel().tolist()
    if "leaf_weights" in tree:
        tree["leaf_weights"] = to_step(
            np.array(tree["leaf_weights"], float), step
        ).tolist()


def _move_thresholds(trees: list[dict[str, Any]]) -> None:
    left, kind, column, condition = (
        np.concatenate([tree[name] for tree in trees])
        for name in ("left_children", "split_type", "split_indices", "split_conditions")
    )
    is_cut = (left >= 0) & (kind == 0)
    condition[is_cut] = to_grid(column[is_cut], condition[is_cut], is_strict=True)
    ends = np.cumsum([len(tree["left_children"]) for tree in trees])
    for tree, own in zip(trees, np.split(condition, ends), strict=False):
        tree["split_conditions"] = own.tolist()
