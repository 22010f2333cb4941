"""A statsmodels result as an estimator, which can also fit its model again."""

import inspect
import re
import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from ..._utils.tables import as_frame, n_rows
from ..._utils.typing import Array, Table
from ..base import is_a

TARGET = "skmia_target"


class Statsmodel(BaseEstimator):
    """`columns` names the column of X behind each setting with an entry a row."""

    def __init__(
        self,
        kind: type,
        formula: str | None,
        settings: dict[str, Any],
        options: dict[str, Any],
        columns: dict[str, str],
        weights: str | None = None,
        classifies: bool = False,
        constant_at: int | None = None,
    ) -> None:
        self.kind = kind
        self.formula = formula
        self.settings = settings
        self.options = options
        self.columns = columns
        self.weights = weights
        self.classifies = classifies
        self.constant_at = constant_at

    def fit(self, X: Table, y: Array, sample_weight: Array | None = None) -> Self:
        codes = np.unique(y, return_inverse=True)[1] if self.classifies else y
        settings = self.settings | {
            k: np.asarray(X[n]) for k, n in self.columns.items()
        }
        if self.weights is not None:
            settings[self.weights] = sample_weight
        kind: Any = self.kind
        # Formulas are evaluated here, where they find np and pd.
        if self.formula is None:
            model = kind(codes, self.as_it_takes(X), **settings)
        else:
            table = as_frame(X).assign(**{TARGET: codes})
            model = kind.from_formula(
                f"{TARGET} ~ {self.formula}", data=table, **settings
            )
        is_loud = "disp" in inspect.signature(model.fit).parameters
        # On half of the rows a rare category can separate, as it might in use.
        with warnings.catch_warnings(action="ignore"):
            result = model.fit(**self.options, **({"disp": 0} if is_loud else {}))
        return self.adopt(result, X, y)

    def adopt(self, result: Any, X: Table, y: Array) -> Self:
        self.result_, self.levels_ = result, _levels(self.formula, X)
        self.ranges_ = {n: (X[n].min(), X[n].max()) for n in _splined(self.formula, X)}
        if self.classifies:
            self.classes_, self.is_flipped_ = np.unique(y), False
            # A formula counts the first of two texts as the success.
            answers = self._answers(X)
            first, last = (answers[y == c].mean() for c in self.classes_[[0, -1]])
            self.is_flipped_ = y.dtype.kind in "OU" and first > last
        return self

    def predict(self, X: Table) -> Array:
        if self.classifies:
            return self.classes_[self.predict_proba(X).argmax(axis=1)]
        return self._answers(X)

    @available_if(lambda self: self.classifies)
    def predict_proba(self, X: Table) -> Array:
        if (proba := self._answers(X)).ndim == 2:
            return proba
        return np.c_[proba, 1 - proba] if self.is_flipped_ else np.c_[1 - proba, proba]

    def as_it_takes(self, X: Table) -> Table:
        """Add a constant that X lacks, and bring in what a formula would refuse."""
        if self.constant_at is not None:
            return np.insert(np.asarray(X, float), self.constant_at, 1, axis=1)
        if self.formula is None:
            return X
        X = as_frame(X).reset_index(drop=True)
        for name, seen in self.levels_.items():
            X[name] = X[name].where(X[name].isin(seen), seen[0])
        for name, ends in self.ranges_.items():
            X[name] = X[name].clip(*ends)
        return X

    def _answers(self, X: Table) -> Array:
        shifts = self.columns.keys() & {"offset", "exposure"}
        shifted = {key: np.asarray(X[self.columns[key]]) for key in shifts}
        if is_a(self.result_.model, "GenericZeroInflated"):
            shifted["exog_infl"] = np.ones((n_rows(X), 1))
        with warnings.catch_warnings(action="ignore"):
            answers = self.result_.predict(self.as_it_takes(X), **shifted)
        if (is_blank := np.isnan(answers := np.asarray(answers, float))).any():
            raise ValueError(
                f"The result gives no answer for {is_blank.sum():,} rows. statsmodels "
                "leaves out rows with a missing value, so drop those here too."
            )
        return answers

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "classifier" if self.classifies else "regressor"
        return tags


def _levels(formula: str | None, X: Table) -> dict[str, list[Any]]:
    levels = {}
    for name, column in as_frame(X).items() if formula else ():
        word = re.escape(str(name))
        is_text = column.dtype.kind == "O" and re.search(rf"\b{word}\b", str(formula))
        if is_text or re.search(rf"\bC\(\s*{word}\b", str(formula)):
            levels[str(name)] = sorted(column.dropna().unique().tolist())
    return levels


def _splined(formula: str | None, X: Table) -> list[str]:
    names = re.findall(r"\bbs\(\s*(\w+)\s*[,)]", formula or "")
    return [name for name in names if name in X.columns]
