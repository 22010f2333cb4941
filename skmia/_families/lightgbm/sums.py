"""LightGBM's leaves as equations."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import logit

from ..._utils.typing import Array, Estimator
from .. import losses
from ..equations import Candidates, Equations
from ..leaves import Boosting
from .contents import open_booster
from .stripping import stripped_step

IMPLIED = ("decision_type", "feature_importances")


def leaf_sums(model: Estimator, path: str, rows: Candidates) -> Iterator[Equations]:
    booster = getattr(model, path)
    contents = open_booster(booster)
    trees, settings = contents["trees"], _numbers(contents["parameters"])
    reached = trees.locate(booster.predict(rows.X, pred_leaf=True, num_iteration=-1))
    n_outputs, tree = booster.num_model_per_iteration(), trees.tree
    loss, target = _loss(model, rows, settings, n_outputs)
    has_many = _has_many(booster, trees, settings["max_cat_to_onehot"])
    l2 = settings["lambda_l2"] + settings["cat_l2"] * has_many
    start = np.zeros(n_outputs)
    if settings["boost_from_average"]:
        start += _start(model, rows, settings)
    # The first round's leaves include the start, and list no shrinkage.
    is_first = tree < n_outputs
    value = trees.value - is_first * start[tree % n_outputs]
    rate = np.where(is_first, settings["learning_rate"], contents["shrinkage"][tree])
    boosting = Boosting(
        replace(trees, value=value),
        *(reached, loss, target, _with_label_weights(rows, settings), start),
        *(rate, l2, settings["lambda_l1"], settings["max_delta_step"]),
        drawn=settings["bagging_fraction"] if settings["bagging_freq"] else 1,
        rounded_to=stripped_step(booster) or 0,
        X=rows.X,
    )
    implied = (f"{path}.{name}" for name in IMPLIED)
    found = boosting.equations(rows.share, f"{path}.trees.", *implied)
    # Trees that share a draw have exact sums on it, which sampling noise understates.
    per_draw = settings["bagging_freq"] * len(tree) / reached.shape[1] * n_outputs
    if (
        boosting.drawn < 1
        and settings["bagging_freq"] > 1
        and per_draw > len(rows.y) / 5
    ):
        return (replace(one, share=0) for one in found)
    return found


def _numbers(parameters: dict[str, str]) -> dict[str, Any]:
    def read(text: str) -> Any:
        try:
            return float(text)
        except ValueError:
            return text

    return {name: read(text) for name, text in parameters.items()}


def _loss(
    model: Estimator, rows: Candidates, settings: dict[str, Any], n_outputs: int
) -> tuple[losses.Loss | None, Array]:
    objective, logistic = settings["objective"], losses.logistic
    known: dict[str, losses.Loss] = {
        "regression": losses.squared,
        "huber": partial(losses.huber, limit=settings["alpha"]),
        "binary": partial(logistic, slope=settings["sigmoid"]),
        "multiclassova": partial(logistic, slope=settings["sigmoid"]),
        "cross_entropy": logistic,
        "multiclass": partial(
            losses.multinomial, stiffness=n_outputs / max(1, n_outputs - 1)
        ),
        "poisson": partial(
            losses.tweedie,
            power=1,
            stiffness=np.exp(settings["poisson_max_delta_step"]),
        ),
        "gamma": partial(losses.tweedie, power=2),
        "tweedie": partial(losses.tweedie, power=settings["tweedie_variance_power"]),
    }
    if hasattr(model, "classes_"):
        return known.get(objective), rows.indicators(model.classes_[-n_outputs:])
    return known.get(objective), rows.y.astype(float)[:, None]


def _start(model: Estimator, rows: Candidates, settings: dict[str, Any]) -> Any:
    if rows.labels is None:
        has_log_link = settings["objective"] in ("poisson", "gamma", "tweedie")
        return np.log(rows.mean) if has_log_link else rows.mean
    shares = rows.among(rows.totals, model.classes_) / rows.totals.sum()
    if settings["objective"] == "multiclass":
        return np.log(shares)
    return logit(shares[1:] if len(shares) == 2 else shares) / settings["sigmoid"]


def _with_label_weights(rows: Candidates, settings: dict[str, Any]) -> Array:
    if settings["objective"] != "binary" or rows.labels is None:
        return rows.weights
    factors = np.array([1, settings["scale_pos_weight"]])
    if settings["is_unbalance"]:
        factors = factors * rows.counts.max() / rows.counts
    return rows.weights * (rows.indicators(rows.labels) @ factors)


def _has_many(booster: Any, trees: Any, most: float) -> Array:
    """Tell the nodes below a split of many categories, which have a further penalty."""
    lines = booster.model_to_string(num_iteration=1).split("\n")
    infos = next(line for line in lines if line.startswith("feature_infos=")).split()
    has_many = np.array([info.count(":") + 1 > most for info in infos])
    return (has_many[trees.feature] & np.isnan(trees.threshold))[trees.parent]
