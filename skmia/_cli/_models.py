"""The recipes that --model names. Preprocessing is fitted inside each shadow model."""

import importlib
import os
import sys

from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from .._estimators.preparation import for_trees, for_weights
from .._families import is_estimator
from .._utils.optional import require
from .._utils.typing import Estimator
from ..defenses import PrivateBoostingClassifier


def make_tabpfn(checkpoint: str | None, device: str | None) -> Estimator:
    if checkpoint is not None and not os.path.isfile(checkpoint):
        raise ValueError(f"--checkpoint: there is no file {checkpoint!r}.")
    classifier = require("tabpfn", "tabpfn", "--model tabpfn").TabPFNClassifier
    if checkpoint is not None:
        return classifier(
            model_path=os.path.abspath(checkpoint), device=device or "auto"
        )
    from tabpfn.constants import ModelVersion

    # Later versions need a licence to be accepted, and are non-commercial.
    return classifier.create_default_for_version(
        ModelVersion.V2, device=device or "auto"
    )


def make_recipe(
    name: str, checkpoint: str | None = None, device: str | None = None
) -> Estimator:
    if name == "tabpfn":
        return make_tabpfn(checkpoint, device)
    if checkpoint or device:
        raise ValueError("--checkpoint and --device go with --model tabpfn.")
    recipes = {
        "forest": for_trees(RandomForestClassifier()),
        "logistic": for_weights(LogisticRegression(max_iter=1000)),
        "boosting": for_trees(HistGradientBoostingClassifier()),
        "mlp": for_weights(MLPClassifier((64,))),
        "private": PrivateBoostingClassifier(),
    }
    if name in recipes:
        return recipes[name]
    if ":" not in name:
        raise ValueError(
            f"There is no model {name!r}. Use {', '.join(recipes)}, tabpfn, or "
            "package.module:factory."
        )
    return _from_factory(name)


def _from_factory(name: str) -> Estimator:
    module, _, factory = name.rpartition(":")
    allow_local_imports()
    try:
        recipe = getattr(importlib.import_module(module), factory)()
    except Exception as error:
        raise ValueError(
            f"Calling {name} failed with {type(error).__name__}: {error}. It must be a "
            "function or class that takes no arguments."
        ) from error
    if not is_estimator(recipe):
        raise ValueError(f"{name} gave a {type(recipe).__name__}, not an estimator.")
    return recipe


def allow_local_imports() -> None:
    """Find modules in the current folder, as `python -m skmia` does."""
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
