"""Refuse recipes whose clones would all be the same trained model."""

from collections.abc import Iterator
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from .._estimators.native import as_estimator
from .._estimators.recipes import children, clone
from .._temperature import TemperatureScaler
from .._utils.caveats import Caveats, too_low
from .._utils.typing import Estimator
from ._trained_state import trained_state_caveats


def check_recipe(estimator: Estimator) -> tuple[Estimator, Caveats]:
    """Return an untrained clone, which is cheap to send to workers, and its doubts."""
    try:
        recipe = as_estimator(clone(as_estimator(estimator)))
    except (TypeError, RuntimeError) as error:
        raise ValueError(
            f"{type(estimator).__name__} cannot be cloned into shadow models "
            f"({error}). Pass a scikit-learn estimator; for a trained model, pass it "
            "as shadow_estimator."
        ) from error
    if hasattr(recipe, "__sklearn_tags__") and get_tags(recipe).input_tags.pairwise:
        raise ValueError(
            "A precomputed kernel or distance matrix is not supported, since its "
            "columns stand for training rows. Pass the rows themselves, and the "
            "kernel or metric as a name or a function."
        )
    caveats = trained_state_caveats(recipe, estimator)
    for frozen, predicts in _frozen_parts(estimator, predicts=True):
        name = type(frozen.estimator).__name__
        if predicts:
            raise ValueError(
                f"FrozenEstimator({name}) makes the predictions, so every shadow "
                "would be the same model and the audit would read no leak. Pass the "
                "estimator without FrozenEstimator. To audit the trained model, call "
                "audit_model, with that unfrozen recipe as shadow_estimator."
            )
        caveats += too_low(
            f"FrozenEstimator({name}) is the same in every shadow model, so the audit "
            "cannot see what it learned. If it was fitted on these records, unfreeze "
            "it."
        )
    return recipe, caveats


def _frozen_parts(value: Any, predicts: bool) -> Iterator[tuple[Any, bool]]:
    """Yield each frozen estimator, and whether the predictions come from it."""
    if isinstance(value, FrozenEstimator):
        yield value, predicts
    elif isinstance(value, Pipeline):
        *transformers, last = (step for _, step in value.steps)
        for step in transformers:
            yield from _frozen_parts(step, predicts and _passes_predictions_on(step))
        yield from _frozen_parts(last, predicts)
    else:
        for child in children(value):
            yield from _frozen_parts(child, predicts)


def _passes_predictions_on(step: Any) -> bool:
    if isinstance(step, FrozenEstimator):
        step = step.estimator
    return isinstance(step, TemperatureScaler)
