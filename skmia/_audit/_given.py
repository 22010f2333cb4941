"""A model's answers, read and checked, in place of the model."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import stats

from .._estimators.answers import as_columns, check_column_order
from .._estimators.probabilities import align_columns
from .._estimators.rounding import count_decimals
from .._utils.caveats import Caveats, too_low
from .._utils.labels import classification_labels, to_columns
from .._utils.tables import as_frame, sample_columns, value_codes
from .._utils.typing import Array, Table
from .._utils.validation import check_same_length

MAX_COLUMNS = 500
# A rank correlation that a feature does not reach, but a rounded copy does.
SAME_ORDER = 0.9995


@dataclass(frozen=True, eq=False)
class GivenAnswers:
    """It answers for the whole pool only: the training rows, and then the test rows."""

    proba: Array
    classes_: Array
    # None unless the answers are rounded so that it matters.
    decimals: int | None

    @classmethod
    def read(cls, train: Any, test: Any, y: Array, is_member: Array) -> Self:
        _, classes = classification_labels(y)
        sides = as_columns(train, "proba_train"), as_columns(test, "proba_test")
        check_same_length(proba_train=len(sides[0]), y_train=int(is_member.sum()))
        check_same_length(proba_test=len(sides[1]), y_test=int((~is_member).sum()))
        learned = np.unique(y[is_member])
        proba = np.concatenate(
            [
                _in_class_order(given, side, classes, learned)
                for given, side in zip((train, test), sides, strict=True)
            ]
        )
        labels = to_columns(y, classes)
        if np.array_equal(*sides) and np.array_equal(y[is_member], y[~is_member]):
            raise ValueError(
                "The test rows are training rows, so there are no non-members. Pass "
                "the answers on rows that the model has not seen."
            )
        check_column_order(proba[is_member], labels[is_member], classes, "proba_train")
        numbers = np.concatenate([np.asarray(a, float).ravel() for a in (train, test)])
        decimals = count_decimals(numbers)
        is_coarse = decimals is not None and (decimals <= 3 or not proba.all())
        return cls(proba, classes, decimals if is_coarse else None)

    def predict_proba(self, X: Table) -> Array:
        return self.proba

    def caveats_about(self, X: Table) -> Caveats:
        """Find the answers among the features, where references would copy them."""
        table = sample_columns(X, MAX_COLUMNS)
        decisions = pd.factorize(self.proba.argmax(axis=1))[0]
        ranks = stats.rankdata(self.proba, axis=0).T
        for name, column in table.items() if table.shape[1] > 1 else ():
            is_copy = decisions.any() and np.array_equal(value_codes(column), decisions)
            if not is_copy and column.dtype.kind == "f" and column.nunique() > 2:
                own = column.rank().to_numpy(float, na_value=0)
                is_copy = any(
                    rank.std() > 0 and abs(np.corrcoef(own, rank)[0, 1]) > SAME_ORDER
                    for rank in ranks
                )
            if is_copy:
                return too_low(
                    f"The column {name!r} repeats the model's answers. References that "
                    "learn from it hide the leak: unless it is one of the model's own "
                    "features, drop it (--drop)."
                )
        return ()


def _in_class_order(given: Any, proba: Array, classes: Array, learned: Array) -> Array:
    """Order the columns by their names, and add one for a class never trained on."""
    own = classes if proba.shape[1] == len(classes) else learned
    if proba.shape[1] != len(own):
        raise ValueError(
            f"The labels hold {len(classes)} classes, {classes[:10].tolist()}, but the "
            f"probabilities are for {proba.shape[1]}. Give a column for each class, in "
            "sorted order."
        )
    names = list(as_frame(given)) if hasattr(given, "columns") else []
    named = [_class_named(name, own) for name in names]
    if named == [0] and isinstance(names[0], str):  # an unnamed column is called 0
        own = own[::-1]
    elif set(named) == set(range(len(own))):
        own = own[named]
    return align_columns(proba, own, classes)


def _class_named(name: object, classes: Array) -> int:
    """Find the class in a column's name, such as "yes" or ".pred_yes"; or else -1."""
    texts = [
        re.sub(r"\.0$", "", str(text)).casefold() for text in (name, *classes.tolist())
    ]
    name, *labels = texts
    fitting = [
        (len(label), position)
        for position, label in enumerate(labels)
        if re.search(rf"(^|[\W_]){re.escape(label)}\)?$", name)
    ]
    return max(fitting)[1] if fitting else -1
