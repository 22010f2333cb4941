"""The further arguments of `fit`: checked, cut to some rows, and handed on."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.pipeline import Pipeline

from .._utils.tables import n_rows, take_rows
from .._utils.typing import Array, Estimator

# These need a value for each row, so another length is a mistake.
PER_ROW_NAMES = ("sample_weight", "groups")


def is_per_row(value: Any, n: int) -> bool:
    if isinstance(value, str | bytes | Mapping | set | type):
        return False
    has_rows = (
        len(value.shape) > 0 if hasattr(value, "shape") else hasattr(value, "__len__")
    )
    return has_rows and n_rows(value) == n


def cut_params(params: Mapping[str, Any], rows: Array, n: int) -> dict[str, Any]:
    """Select `rows` of every value that has `n` of them, as `cross_validate` does."""
    return {
        name: take_rows(value, rows) if is_per_row(value, n) else value
        for name, value in params.items()
    }


def check_params(params: Mapping[str, Any] | None, n: int) -> dict[str, Any]:
    if not isinstance(params, Mapping | None):
        raise ValueError(
            'params must be a dict of arguments to fit, such as {"sample_weight": '
            f"weights}}; got a {type(params).__name__}."
        )
    params = {
        name: value for name, value in (params or {}).items() if value is not None
    }
    for name, value in params.items():
        has_length = np.ndim(value) > 0 if _last_name(name) in PER_ROW_NAMES else False
        if has_length and not is_per_row(value, n):
            raise ValueError(
                f"{name} has {n_rows(value)} values for {n} rows. Pass one for each "
                "row; for a trained model, the training rows' and then the test rows'."
            )
    weights = find_weights(params, n)
    if weights is not None and not (np.isfinite(weights).all() and weights.any()):
        raise ValueError(
            "sample_weight must be finite, and not all 0. Give each row a number."
        )
    return params


def find_weights(params: Mapping[str, Any], n: int) -> Array | None:
    for name, value in params.items():
        if _last_name(name) == "sample_weight" and is_per_row(value, n):
            return np.asarray(value, dtype=float)
    return None


def addressed(estimator: Estimator, params: Mapping[str, Any]) -> dict[str, Any]:
    """Send plain names to a Pipeline's last step, unless metadata routing is on."""
    if not isinstance(estimator, Pipeline) or get_config()["enable_metadata_routing"]:
        return dict(params)
    step, last = estimator.steps[-1]
    plain = {name: value for name, value in params.items() if "__" not in name}
    named = {name: value for name, value in params.items() if "__" in name}
    return named | {f"{step}__{k}": v for k, v in addressed(last, plain).items()}


def _last_name(name: str) -> str:
    return name.rpartition("__")[2]
