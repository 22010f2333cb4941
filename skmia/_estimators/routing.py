"""Hand the further arguments of a wrapper's methods to what it wraps.

With scikit-learn's metadata routing on, each part gets what it requested. With it
off, a splitter gets `groups` and the estimator gets the rest, as in `GridSearchCV`.

A wrapper returns `make_router(self)` from `get_metadata_routing`, calls `route_fit`
once in `fit`, and trains each model with `fit_rows`.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from sklearn import get_config
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)

from .._utils.tables import n_rows, take_rows
from .._utils.typing import Array, Estimator, Table
from .fit_params import addressed, check_params, cut_params


class FitParams(NamedTuple):
    """The arguments of the estimator's `fit`, and of the splitter's `split`."""

    estimator: dict[str, Any]
    splitter: dict[str, Any]


def is_routing_on() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def make_router(wrapper: Estimator, *, delegates_score: bool = False) -> MetadataRouter:
    """Route to a wrapper's `estimator` and, if it has one, its `cv`."""
    to_estimator, to_splitter = MethodMapping(), MethodMapping()
    # A Pipeline asks its earlier steps what their fit_transform takes.
    for caller in ("fit", "fit_transform"):
        to_estimator.add(caller=caller, callee="fit")
        to_splitter.add(caller=caller, callee="split")
    if delegates_score:
        to_estimator.add(caller="score", callee="score")
    return (
        MetadataRouter(owner=type(wrapper).__name__)
        .add_self_request(wrapper)
        .add(estimator=_requests(wrapper.estimator), method_mapping=to_estimator)
        .add(splitter=getattr(wrapper, "cv", None), method_mapping=to_splitter)
    )


def route_fit(
    wrapper: Estimator, X: Table, params: Mapping[str, Any], **own: Any
) -> FitParams:
    """Check `params` against the rows of X, and share them out.

    `own` is what the wrapper uses itself, such as `units`. A part gets that too
    only by requesting it.
    """
    params = {name: value for name, value in params.items() if value is not None}
    to_splitter = {}
    if is_routing_on():
        for part, method in (
            (wrapper.estimator, "fit"),
            (getattr(wrapper, "cv", None), "split"),
        ):
            params |= {
                name: own[name] for name in _requests(part).consumes(method, own)
            }
        routed = process_routing(wrapper, "fit", **params)
        params, to_splitter = routed["estimator"]["fit"], routed["splitter"]["split"]
    elif hasattr(wrapper, "cv") and "groups" in params:
        to_splitter = {"groups": params.pop("groups")}
    n = n_rows(X) if params or to_splitter else 0
    return FitParams(check_params(params, n), check_params(to_splitter, n))


def route_score(wrapper: Estimator, params: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments of the estimator's `score`."""
    params = {name: value for name, value in params.items() if value is not None}
    if not is_routing_on():
        return params
    return dict(process_routing(wrapper, "score", **params)["estimator"]["score"])


def fit_rows(
    model: Estimator,
    X: Table,
    y: Any,
    params: Mapping[str, Any],
    rows: Array | None = None,
) -> Estimator:
    """Fit `model` on these rows, or on all, with per-row `params` cut to match."""
    if rows is not None:
        params = cut_params(params, rows, n_rows(X))
        X, y = take_rows(X, rows), take_rows(y, rows)
    model.fit(X, y, **addressed(model, params))
    return model


def _requests(part: Any) -> Any:
    try:
        return get_routing_for_object(part)
    except NotImplementedError:  # such as AdaBoost, which still fits without any
        return get_routing_for_object(None)
