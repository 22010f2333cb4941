"""Fit several clones as one computation, where their class knows how.

Such a class has `_can_batch()`, and a static `_fit_together(models, tables,
labels)` that leaves each model as its own `fit` would.
"""

from collections.abc import Sequence

from sklearn.pipeline import Pipeline

from .._utils.typing import Array, Estimator, Table


def can_batch(estimator: Estimator) -> bool:
    # Exactly Pipeline: a subclass may resample rows between the steps.
    if type(estimator) is Pipeline:
        return estimator.memory is None and can_batch(estimator[-1])
    # Asked of the class, since FrozenEstimator forwards every attribute.
    return hasattr(type(estimator), "_can_batch") and estimator._can_batch()


def fit_together(
    models: Sequence[Estimator], tables: Sequence[Table], labels: Sequence[Array]
) -> None:
    """Fit clones of one recipe in place, each on its own rows."""
    if len(models) == 1 or not can_batch(models[0]):
        for model, X, y in zip(models, tables, labels, strict=True):
            model.fit(X, y)
    elif isinstance(models[0], Pipeline):
        tables = list(map(fit_transformers, models, tables, labels))
        fit_together([model[-1] for model in models], tables, labels)
    else:
        models[0]._fit_together(models, tables, labels)


def fit_transformers(pipeline: Pipeline, X: Table, y: Array) -> Table:
    if len(pipeline) == 1:
        return X
    head = pipeline[:-1]
    X = head.fit_transform(X, y)
    pipeline.steps[:-1] = head.steps
    return X
