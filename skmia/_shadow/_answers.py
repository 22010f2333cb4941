"""All models' answers by name, and the outputs that they make."""

from typing import Any

import numpy as np

from .._outputs import ModelOutputs, replaced
from .._utils.memory import allocate, release
from .._utils.typing import Answers, Array
from ._design import Design
from ._query import EXTRA, LOG_ODDS, PROBA, SIGNAL, Query, with_prefix


class AnswerSheet:
    """An array for each name, with the models on its first axis."""

    def __init__(self, n_models: int) -> None:
        self.n_models = n_models
        self._arrays: Answers = {}
        self._is_given: dict[str, Array] = {}

    def enter(self, model: int, answers: Answers) -> None:
        for name, values in answers.items():
            if name not in self._arrays:
                self._arrays[name] = allocate((self.n_models, *values.shape))
                self._is_given[name] = np.zeros(self.n_models, dtype=bool)
            self._arrays[name][model] = values
            self._is_given[name][model] = True
            release(self._arrays[name])

    def of_model(self, model: int) -> Answers:
        names = (name for name, given in self._is_given.items() if given[model])
        return {name: self._arrays[name][model] for name in names}

    def from_all(self) -> Answers:
        """Return what every model answered, in an order that timing cannot change."""
        names = (name for name in self.of_model(0) if self._is_given[name].all())
        return {name: self._arrays[name] for name in names}

    def outputs(self, query: Query, design: Design) -> ModelOutputs:
        by_record = {name: np.moveaxis(a, 0, 1) for name, a in self.from_all().items()}
        records = query.records[query.only]
        labels = None if query.labels is None else query.labels[query.only]
        membership = design.membership(self.n_models, records)
        options: dict[str, Any] = {
            "paired": design.paired,
            "train_fraction": design.train_fraction,
            "units": None if design.units is None else design.units[records],
            "extras": with_prefix(by_record, EXTRA),
        }
        if labels is not None and PROBA in by_record:
            outputs = ModelOutputs(by_record[PROBA], membership, labels, **options)
        else:
            outputs = ModelOutputs.from_signals(
                by_record[SIGNAL],
                membership,
                signal_name=query.signal_name,
                **options,
            )
        return replaced(
            outputs,
            signals=self._with_exact_log_odds(outputs.signals),
            labels=labels,
            classes=query.classes,
            records=records,
        )

    def _with_exact_log_odds(self, signals: Array) -> Array:
        if LOG_ODDS not in self._arrays:
            return signals
        exact = allocate(signals.shape, "F")
        for model, is_given in enumerate(self._is_given[LOG_ODDS]):
            exact[:, model] = (self._arrays[LOG_ODDS] if is_given else signals.T)[model]
        return exact
