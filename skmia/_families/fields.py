"""Helpers for showing a booster's own format as a dict of arrays."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .._utils.typing import Array


def by_field(records: Iterable[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Gather each field of many records, such as trees, in one list."""
    fields = defaultdict(list)
    for record in records:
        for name, value in record.items():
            fields[name].append(value)
    return dict(fields)


def merged(*sections: Mapping[str, Any]) -> dict[str, Any]:
    """Join dicts. Keys that clash or cannot be part of a path go under "other"."""
    contents: dict[str, Any] = {"other": []}
    for section in sections:
        for name, value in section.items():
            if isinstance(name, str) and name.isidentifier() and name not in contents:
                contents[name] = value
            else:
                contents["other"].append([name, value])
    return contents


def starts(sizes: Array) -> Array:
    return np.cumsum(sizes) - sizes


def positions_within(sizes: Array) -> Array:
    """Number the entries of consecutive groups, each group from 0."""
    return np.arange(np.sum(sizes)) - np.repeat(starts(sizes), sizes)


def without_padding(records: Array, dtype: Any) -> Array:
    """Copy records field by field. The bytes between fields may hold stale memory."""
    clean = np.zeros(len(records), dtype)
    for name in dtype.names:
        clean[name] = records[name]
    return clean
