"""What is read from a trained model: its probabilities, or one signal."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_regressor

from .._estimators.probabilities import predict_probabilities
from .._outputs import ModelOutputs
from .._utils.labels import as_labels, classification_labels, to_columns
from .._utils.tables import check_positions, take_rows
from .._utils.typing import Array, Estimator, Signal, Table
from .._utils.validation import check_finite
from ..signals import RobustnessRadius
from ..signals._registry import find_signal, name_of
from ._design import Design


@dataclass(frozen=True)
class Query:
    """The audited records, and the question that every model is asked about them."""

    X: Table
    y: Array
    records: Array
    classes: Array | None
    signal: Signal | None

    @classmethod
    def prepare(
        cls,
        estimator: Estimator,
        X: Table,
        y: Array,
        records: ArrayLike | None,
        signal: str | Signal | None,
    ) -> Self:
        classes = None
        if hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator):
            signal = "residual" if signal is None else signal
            if isinstance(find_signal(signal), RobustnessRadius):
                raise ValueError(
                    "A regressor has no labels to flip. Leave access and signal out, "
                    "to attack its residuals."
                )
        elif signal is None or as_labels(y).dtype.kind != "f":
            _, classes = classification_labels(y)
        rows, audited = np.arange(len(y)), X
        if records is not None:
            rows = check_positions(records, len(y), "records")
            audited = take_rows(X, rows)
        return cls(audited, y[rows], rows, classes, find_signal(signal))

    @property
    def answer_shape(self) -> tuple[int, ...]:
        if self.signal is None and self.classes is not None:
            return len(self.y), len(self.classes)
        return (len(self.y),)

    def ask(self, model: Estimator) -> Array:
        if self.signal is None:
            return predict_probabilities(model, self.X, self.classes)
        answer = np.asarray(self.signal(model, self.X, self.y), dtype=np.float64)
        if answer.shape != self.answer_shape:
            raise ValueError(
                f"The signal must give one number per record, {self.answer_shape}; got "
                f"shape {answer.shape}."
            )
        check_finite(answer, "The signal")
        return answer

    def ask_shadow(self, model: Estimator, rows: Array) -> Array:
        """Ask a shadow model, whose `fit` was given these rows of the pool."""
        return self.ask(model)

    def outputs(self, answers: Array, design: Design) -> ModelOutputs:
        """Assemble answers of shape (n_models, *answer_shape)."""
        membership = design.membership(len(answers), self.records)
        paired, train_fraction = design.paired, design.train_fraction
        answers = np.moveaxis(answers, 0, 1)
        labels = None if self.classes is None else to_columns(self.y, self.classes)
        if self.signal is None and labels is not None:
            outputs = ModelOutputs(
                answers,
                membership,
                labels,
                paired=paired,
                train_fraction=train_fraction,
            )
        else:
            outputs = ModelOutputs.from_signals(
                answers,
                membership,
                paired=paired,
                train_fraction=train_fraction,
                signal_name=name_of(self.signal),
            )
        return outputs._replace(
            labels=labels, classes=self.classes, records=self.records
        )
