"""Outputs for one trained model, with shadow models as its references."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.frozen import FrozenEstimator

from .._estimators.probabilities import check_trained
from .._outputs import ModelOutputs
from .._utils.labels import as_labels, to_columns
from .._utils.tables import n_rows, stack_rows
from .._utils.typing import Array, Estimator, Table
from .._utils.validation import check_same_length
from ._models import ShadowModels
from ._pool import check_overlap, check_shift
from ._query import Query


def outputs_for_trained(
    model: Estimator,
    train: tuple[Table, ArrayLike],
    test: tuple[Table, ArrayLike],
    shadow_estimator: Estimator,
    **options: Any,
) -> tuple[ModelOutputs, int]:
    """Pool the training rows, then the test rows, and attach `model` as target.

    References train on paired halves whatever the split. Matching an 80/20 split
    would leave many records without an out model. Their seed is returned too.
    """
    check_trained(model, "Train it first, or call audit to audit the recipe.")
    X, y, is_member = pool(train, test)
    if shadow_estimator is None:
        is_frozen = isinstance(model, FrozenEstimator)
        shadow_estimator = model.estimator if is_frozen else model
    shadows = ShadowModels(shadow_estimator, **options)
    query = Query.prepare(shadow_estimator, X, y, None, shadows.signal)
    if hasattr(model, "classes_"):
        to_columns(np.unique(y[is_member]), model.classes_)
    # Asked first, so that a model that cannot answer fails before any training.
    answer = query.ask(model)
    check_shift(X, y, is_member)
    return shadows.fit(X, y).outputs_.with_target(answer, is_member), shadows.seed_


def pool(
    train: tuple[Table, ArrayLike], test: tuple[Table, ArrayLike]
) -> tuple[Table, Array, Array]:
    y_train, y_test = as_labels(train[1], "y_train"), as_labels(test[1], "y_test")
    check_same_length(X_train=n_rows(train[0]), y_train=len(y_train))
    check_same_length(X_test=n_rows(test[0]), y_test=len(y_test))
    if not len(y_train) or not len(y_test):
        raise ValueError(
            f"An audit needs members and non-members; got {len(y_train)} training "
            f"rows and {len(y_test)} test rows."
        )
    if isinstance(y_train[0], str) != isinstance(y_test[0], str):
        raise ValueError(
            f"y_train holds labels like {y_train[:1].tolist()[0]!r} and y_test like "
            f"{y_test[:1].tolist()[0]!r}. Give both the same type."
        )
    X, y = stack_rows(train[0], test[0]), np.concatenate([y_train, y_test])
    is_member = np.arange(len(y)) < len(y_train)
    check_overlap(X, is_member)
    return X, y, is_member
