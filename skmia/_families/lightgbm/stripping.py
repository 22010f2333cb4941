"""Rewrite a LightGBM booster's text with nothing but what predicting needs."""

import re
from itertools import pairwise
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


def strip_booster(booster: Any, step: float, categorical: list[int]) -> None:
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
    if lists and len(lists) == len(categorical):
        pairs = zip(sorted(categorical), lists, strict=True)
        lists = [_keep_used(trees, column, names) for column, names in pairs]
    lines = [_without_ranges(head, rest)]
    for number, tree in enumerate(trees):
        lines += [f"Tree={number}", *(f"{k}={v}" for k, v in tree.items()), "", ""]
    step = max(step, stripped_step(booster) or 0)
    footer = MARK.sub(
        f"[data: stripped to {step!r}]", rest[rest.index("parameters:") :]
    )
    booster.model_from_string("\n".join([*lines, "end of trees", "", footer]))
    booster.pandas_categorical = lists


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


def _keep_used(trees: list[Tree], column: int, names: list[Any]) -> list[Any]:
    """A category that no split names goes the way of an unknown one, so it can go."""
    sets = [_code_sets(tree) for tree in trees]
    places = [
        (own, int(place))
        for tree, own in zip(trees, sets, strict=True)
        for place in _numbers(tree, "threshold", float)[
            (_numbers(tree, "split_feature") == column)
            & (_numbers(tree, "decision_type") % 2 == 1)
        ]
    ]
    used = np.unique([code for own, place in places for code in own[place]]).astype(int)
    for own, place in places:
        own[place] = used.searchsorted(own[place])
    for tree, own in zip(trees, sets, strict=True):
        if own:
            words = list(map(_as_words, own))
            tree["cat_boundaries"] = _text(np.cumsum([0, *map(len, words)]))
            tree["cat_threshold"] = _text(np.concatenate(words))
    return [names[code] for code in used]


def _code_sets(tree: Tree) -> list[Any]:
    """Each split lists the codes that go left, as the bits of some 32-bit words."""
    words = _numbers(tree, "cat_threshold").astype("<u4")
    return [
        np.flatnonzero(np.unpackbits(words[start:end].view("u1"), bitorder="little"))
        for start, end in pairwise(_numbers(tree, "cat_boundaries"))
    ]


def _as_words(codes: Any) -> Any:
    return np.bincount(codes // 32, 2.0 ** (codes % 32), 1).astype(np.int64)
