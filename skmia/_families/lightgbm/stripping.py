"""Rewrite a LightGBM booster's text with nothing but what predicting needs."""

import re
from typing import Any

import numpy as np

from ..rounding import to_grid, to_step

Tree = dict[str, str]
SPARE_LINES = (
    *("split_gain", "leaf_weight", "leaf_count"),
    *("internal_value", "internal_weight", "internal_count"),
)
# The mark stands among the settings, which alone survive loading and saving again.
MARK = re.compile(r"^\[data: (?:stripped to (\S+)|.*)\]$", re.MULTILINE)


def stripped_step(booster: Any) -> float | None:
    mark = MARK.search(booster.model_to_string(num_iteration=1))
    return float(mark[1]) if mark and mark[1] else None


def strip_booster(booster: Any, step: float) -> None:
    """The text has only the trees up to the best round, as predicting uses."""
    text, lists = booster.model_to_string(), booster.pandas_categorical
    body, _, rest = text.partition("end of trees\n")
    head, *blocks = re.split(r"^Tree=\d+\n", body, flags=re.MULTILINE)
    trees = [
        dict(line.split("=") for line in block.split("\n") if line) for block in blocks
    ]
    for tree in trees:
        for name in SPARE_LINES:
            tree.pop(name, None)
    if step and trees:
        _round(trees, step)
    lines = [_without_ranges(head, rest)]
    for number, tree in enumerate(trees):
        lines += [f"Tree={number}", *(f"{k}={v}" for k, v in tree.items()), "", ""]
    step = max(step, stripped_step(booster) or 0)
    footer = MARK.sub(
        f"[data: stripped to {step!r}]", rest[rest.index("parameters:") :]
    )
    booster.model_from_string("\n".join([*lines, "end of trees", "", footer]))
    booster.pandas_categorical = lists  # which the text holds only as JSON


def _without_ranges(head: str, footer: str) -> str:
    """Of a column's categories, keep only whether they were many. Equations need it."""
    most = int(re.findall(r"\[max_cat_to_onehot: (\d+)", footer)[0])

    def blank(info: str) -> str:
        n_codes = 0 if info.startswith("[") else min(info.count(":"), most)
        return ":".join(map(str, range(-1, n_codes))) if n_codes else "none"

    def blanks(found: re.Match[str]) -> str:
        return "feature_infos=" + " ".join(map(blank, found[1].split()))

    head = re.sub(r"^feature_infos=(.*)", blanks, head, flags=re.MULTILINE)
    return re.sub(r"^tree_sizes=.*\n", "", head, flags=re.MULTILINE)


def _numbers(tree: Tree, name: str, kind: type = int) -> Any:
    return np.array(tree.get(name, "").split(), kind)


def _text(numbers: Any) -> str:
    return " ".join(map(repr, np.asarray(numbers).tolist()))


def _round(trees: list[Tree], step: float) -> None:
    columns, kinds, thresholds = (
        np.concatenate([_numbers(tree, name, float) for tree in trees])
        for name in ("split_feature", "decision_type", "threshold")
    )
    is_cut = kinds % 2 == 0
    thresholds[is_cut] = to_grid(columns[is_cut], thresholds[is_cut])
    ends = np.cumsum([int(tree["num_leaves"]) - 1 for tree in trees])
    for tree, own in zip(trees, np.split(thresholds, ends), strict=False):
        tree["threshold"] = _text(own)
        for name in tree.keys() & {"leaf_value", "leaf_const"}:
            tree[name] = _text(to_step(_numbers(tree, name, float), step))
