"""Rewrite a CatBoost model's JSON with nothing but what predicting needs."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ..._utils.typing import Array
from ..rounding import to_grid, to_step
from .contents import export

# A key of its metadata, which its files keep.
MARK = "stripped_step"
NEEDED_METADATA = (
    "params",
    "output_options",
    "class_params",
    "multiclass_params",
    "binclass_probability_threshold",
)


def stripped_step(model: Any) -> float | None:
    step = model.get_metadata().get(MARK) if model.is_fitted() else None
    return None if step is None else float(step)


def has_own_features(model: Any) -> bool:
    """With texts or embeddings it has no JSON, so its leaves' weights must stay."""
    return bool(
        model.get_text_feature_indices() or model.get_embedding_feature_indices()
    )


def strip_model(model: Any, step: float) -> None:
    import catboost

    values, mark = model.get_leaf_values(), max(step, stripped_step(model) or 0)
    if not has_own_features(model):
        file = export(model)
        _zero_weights(file)
        if step:
            _move_borders(file["features_info"])
        with TemporaryDirectory() as folder:
            path = Path(folder, "model.json")
            path.write_text(json.dumps(file), encoding="utf-8")
            model._object = catboost.CatBoost().load_model(str(path), "json")._object
        values = _nearest(np.unique(values), model.get_leaf_values())
    model.set_leaf_values(to_step(values, step))
    metadata = model.get_metadata()
    for name in [name for name in metadata if name not in NEEDED_METADATA]:
        del metadata[name]
    metadata[MARK] = repr(mark)
    model._set_test_evals([])


def _nearest(exact: Array, reloaded: Array) -> Array:
    """Its JSON loses the leaves' last digit, and may put them in another order."""
    return exact[((exact[1:] + exact[:-1]) / 2).searchsorted(reloaded)]


def _zero_weights(file: dict[str, Any]) -> None:
    """Without any weights, writing JSON again would end the process."""
    nodes = [*file.get("oblivious_trees", ()), *file.get("trees", ())]
    for node in nodes:
        nodes += (node[side] for side in ("left", "right") if side in node)
        if "weight" in node:
            node["weight"] = 0
        if node.get("leaf_weights"):
            node["leaf_weights"] = [0] * len(node["leaf_weights"])


def _move_borders(features: dict[str, Any]) -> None:
    """Splits go by a border's position, but tables of counts by its very value."""
    elements = (one for ctr in features.get("ctrs", ()) for one in ctr["elements"])
    named = {one.get("float_feature_index") for one in elements}
    for column in features.get("float_features", ()):
        if column.get("borders") and column["feature_index"] not in named:
            borders = np.array(column["borders"], float)
            column["borders"] = np.sort(to_grid(0 * borders, borders)).tolist()
