"""Build TabPFN's network once per process instead of once per fit."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from .._estimators.recipes import parts
from .._utils.typing import Estimator
from ..exceptions import ShadowFitError

_CACHE_SIZE = "TABPFN_MODEL_CACHE_SIZE"


def tabpfn_parts(estimator: Estimator) -> list[Estimator]:
    # If the user has not imported tabpfn, the estimator cannot contain it.
    tabpfn = sys.modules.get("tabpfn")
    if tabpfn is None:
        return []
    # Exact types: a subclass might train the weights, which must not be shared.
    kinds = (tabpfn.TabPFNClassifier, tabpfn.TabPFNRegressor)
    return [part for part in parts(estimator) if type(part) in kinds]


def is_tabpfn_classifier(estimator: Estimator) -> bool:
    """Tell whether it is one, bare or at the end of a plain Pipeline."""
    if type(estimator) is Pipeline:
        estimator = estimator[-1]
    tabpfn = sys.modules.get("tabpfn")
    return tabpfn is not None and type(estimator) is tabpfn.TabPFNClassifier


def find_devices(estimator: Estimator) -> tuple[str, ...]:
    """List the devices that the recipe's TabPFN may use."""
    found = tabpfn_parts(estimator)
    if not found:
        return ()
    device = found[0].device
    if isinstance(device, list | tuple):
        return tuple(map(str, device))
    if device in ("auto", "cuda"):
        return tuple(
            f"cuda:{n}" for n in range(sys.modules["torch"].cuda.device_count())
        )
    return (str(device),)


def _n_networks(estimator: Estimator) -> int:
    """Return how many networks may be shared between fits."""
    if any(
        kind.__module__.startswith("tabpfn.finetuning")
        for part in parts(estimator)
        for kind in type(part).__mro__
    ):
        return 0
    paths = [part.model_path for part in tabpfn_parts(estimator)]
    return sum(len(path) if isinstance(path, list) else 1 for path in paths)


@contextmanager
def shared_weights(estimator: Estimator) -> Iterator[bool]:
    """Switch on tabpfn's cache of built networks, unless the user has set it."""
    n_networks = 0 if _CACHE_SIZE in os.environ else _n_networks(estimator)
    if n_networks:
        os.environ[_CACHE_SIZE] = str(n_networks)
    try:
        yield bool(n_networks)
    finally:
        if n_networks:
            os.environ.pop(_CACHE_SIZE, None)


@contextmanager
def loaded_weights(estimator: Estimator, *, keep: bool) -> Iterator[None]:
    """Load the weights before workers start, and free them when the run ends.

    A download then happens once, and a failure is one message. Unless this process
    is to `keep` and use them, they stay off the GPU.
    """
    with shared_weights(estimator) as is_shared:
        try:
            for part in tabpfn_parts(estimator):
                _load(part, part.device if keep else "cpu")
            yield
        finally:
            if is_shared:
                from tabpfn.model_loading import clear_built_model_cache

                clear_built_model_cache()


def _load(part: Estimator, device: object) -> None:
    try:
        clone(part).set_params(device=device).get_inference_config()
    except Exception as error:
        raise ShadowFitError(
            f"TabPFN could not load model_path={part.model_path!r} on "
            f"device={part.device!r}: {error}\nCheck the device, and pass the path of "
            "a local checkpoint, or use the v2 weights, which need no login: "
            "TabPFNClassifier.create_default_for_version(ModelVersion.V2)."
        ) from error
