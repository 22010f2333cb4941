"""All that an ONNX file holds, with its tree ensembles as trees."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from ..._utils.typing import Array
from ..shapes import Trees

# The attributes that `Ensemble.trees` stands for.
IN_TREES = re.compile(
    r"nodes_(treeids|nodeids|featureids|modes|values|(true|false)nodeids|missing_\w+)"
    r"|(class|target)_(treeids|nodeids|ids|weights)"
)
MODES = {"LEAF", "BRANCH_LEQ", "BRANCH_LT"}
# The fields of text and numbers that only wire the graph.
WIRING = {
    *("ir_version", "producer_name", "producer_version", "domain", "model_version"),
    *("version", "name", "input", "output", "op_type", "elem_type", "key_type"),
    *("dim_value", "dim_param"),
}


def attributes_of(node: Any) -> dict[str, Any]:
    from onnx import helper

    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(plain, value))
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    return {a.name: plain(helper.get_attribute_value(a)) for a in node.attribute}


class Ensemble:
    """One node of trees. It has parameters, so that the inventory gives it its rows."""

    def __init__(self, node: Any, is_binned: bool) -> None:
        self.input, self._named = node.input[0], attributes_of(node)
        # Whether it splits at the edges of bins, and not between the rows of a node.
        self.is_binned = is_binned or "BRANCH_LT" in self._named["nodes_modes"]

    @staticmethod
    def can_read(node: Any) -> bool:
        if not node.op_type.startswith("TreeEnsemble"):
            return False
        named = attributes_of(node)
        return "nodes_values" in named and MODES.issuperset(named["nodes_modes"])

    def get_params(self, deep: bool = False) -> dict[str, Any]:
        return {}

    @cached_property
    def trees(self) -> list[Trees]:
        trees = self._trees()
        return [replace(t, route=None) if self.is_binned else t for t in trees]

    def _trees(self) -> Iterator[Trees]:
        def get(name: str) -> Array:
            return np.asarray(self._named[name])

        kind = "class" if "class_ids" in self._named else "target"
        outputs = get(f"{kind}_ids")
        is_leaf, ids = get("nodes_modes") == "LEAF", get("nodes_nodeids")
        of_tree, of_value = get("nodes_treeids"), get(f"{kind}_treeids")
        blanks = self._named.get("nodes_missing_value_tracks_true") or 0 * ids
        columns = {
            name: get(name)
            for name in (
                *("nodes_truenodeids", "nodes_falsenodeids", "nodes_featureids"),
                *("nodes_values", f"{kind}_nodeids", f"{kind}_weights"),
            )
        }
        true, false, feature, threshold, leaf, weight = columns.values()
        is_strict = "BRANCH_LT" in self._named["nodes_modes"]
        for number in np.unique(of_tree):
            own, valued = np.flatnonzero(of_tree == number), of_value == number
            position = np.zeros(ids[own].max() + 1, int)
            position[ids[own]] = np.arange(len(own))
            value = np.full((len(own), outputs.max() + 1), np.nan)
            value[position[leaf[valued]], outputs[valued]] = weight[valued]
            left, right = (
                np.where(is_leaf[own], -1, position[s[own]]) for s in (true, false)
            )
            cuts = threshold[own].astype("f4")
            tree = Trees(
                left, right, feature[own], cuts, value, cuts_at_values=is_strict
            )
            yield replace(
                tree, route=partial(_route, tree, np.asarray(blanks)[own] > 0)
            )


def _route(tree: Trees, blanks_go_left: Array, X: Array) -> Any:
    records, nodes = [np.arange(len(X))], [np.zeros(len(X), int)]
    while (is_split := tree.left[nodes[-1]] >= 0).any():
        rows, at = records[-1][is_split], nodes[-1][is_split]
        cells = X[rows, tree.feature[at]]
        goes_left = np.where(
            np.isnan(cells), blanks_go_left[at], cells <= tree.threshold[at]
        )
        records.append(rows)
        nodes.append(np.where(goes_left, tree.left[at], tree.right[at]))
    record, node = np.concatenate(records), np.concatenate(nodes)
    # By record, and each from its root down.
    order, starts = (
        np.argsort(record, kind="stable"),
        np.r_[0, np.bincount(record).cumsum()],
    )
    return sparse.csr_array(
        (np.ones(len(node)), node[order], starts), (len(X), len(tree.left))
    )


def open_graph(model: Any, ensembles: list[Ensemble]) -> dict[str, Any]:
    """Sort every field by its name, so that nothing is left out."""
    held: dict[str, list[Any]] = defaultdict(list)
    for name, value in _fields(model):
        held[name].append(value)
    bare = type(model)()
    bare.CopyFrom(model)
    bare.DiscardUnknownFields()
    if n_unknown := model.ByteSize() - bare.ByteSize():
        held["unknown_fields"].append(bytes(n_unknown))
    return {"ensembles": ensembles, **held}


def _fields(message: Any) -> Iterator[tuple[str, Any]]:
    from onnx import NodeProto, TensorProto, numpy_helper

    if isinstance(message, TensorProto):
        array = numpy_helper.to_array(message)
        is_wiring = array.dtype.kind == "i" and array.size <= 4
        yield (
            "layout" if is_wiring else "tensors",
            array.tolist() if is_wiring else array,
        )
        yield from [("doc_string", message.doc_string)] if message.doc_string else ()
        return
    for field, value in message.ListFields():
        values = (
            [value] if hasattr(value, "ListFields") or np.isscalar(value) else value
        )
        if isinstance(message, NodeProto) and field.name == "attribute":
            yield from _attributes(message)
        elif field.message_type is not None:
            yield from (pair for item in values for pair in _fields(item))
        elif field.name in WIRING:
            yield from (("layout", item) for item in values)
        elif value != "":
            yield field.name, list(values)


def _attributes(node: Any) -> Iterator[tuple[str, Any]]:
    is_read = Ensemble.can_read(node)
    for name, value in attributes_of(node).items():
        items = value if isinstance(value, list) else [value]
        if is_read and (IN_TREES.fullmatch(name) or items == [1] * len(items)):
            continue
        if any(hasattr(item, "ListFields") for item in items):
            yield from (pair for item in items for pair in _fields(item))
        elif isinstance(value, list | float) and not name.startswith("classlabels"):
            key = re.sub(r"\W|\d", "", f"{node.op_type}_{name}")
            yield key, np.asarray(items, "f4" if isinstance(items[0], float) else None)
        else:
            yield from (("layout", item) for item in items)
