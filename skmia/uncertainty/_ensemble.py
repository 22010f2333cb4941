"""Several trainings of one recipe."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.neural_network import MLPClassifier
from sklearn.utils.validation import check_is_fitted

from .._estimators.batching import can_batch, fit_together
from .._estimators.delegation import copy_input_attributes, inherit_input_tags
from .._estimators.probabilities import predict_probabilities
from .._estimators.recipes import seeded_clone
from .._utils.labels import classification_labels
from .._utils.random import stream
from .._utils.tables import n_rows, take_rows
from .._utils.typing import Array, Estimator, Seed, Table
from .._utils.validation import check_count, check_option, check_same_length


class DeepEnsembleClassifier(ClassifierMixin, BaseEstimator):
    """Average clones of an estimator that differ in their seeds. It needs no torch.

    Parameters
    ----------
    estimator : classifier, optional
        The recipe; scikit-learn's `MLPClassifier` by default.
    n_estimators : int, default=5
        How many clones to train.
    bootstrap : bool or "auto", default="auto"
        Whether each clone trains on rows redrawn within their class. "auto" does
        so only for a recipe whose seed changes nothing, whose clones would
        otherwise claim no epistemic uncertainty at all.
    random_state : int, RandomState or Generator, optional
        The seed of the clones and of the redrawn rows.

    Attributes
    ----------
    estimators_ : list of classifier
        The fitted clones.
    bootstrap_ : bool
        Whether rows were redrawn.
    classes_ : ndarray of shape (n_classes,)
        The class of each column.

    References
    ----------
    Lakshminarayanan, Pritzel and Blundell (2017), "Simple and Scalable Predictive
    Uncertainty Estimation using Deep Ensembles".
    """

    def __init__(
        self,
        estimator: Estimator = None,
        *,
        n_estimators: int = 5,
        bootstrap: bool | str = "auto",
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.bootstrap = bootstrap
        self.random_state = random_state

    def fit(self, X: Table, y: ArrayLike) -> Self:
        """Train the clones on rows X with labels y."""
        self._fit_together([self], [X], [y])
        if self.bootstrap == "auto" and self._clones_agree(X):
            fit_together(*zip(*self._plan(X, y, bootstrap=True), strict=True))
        return self

    def sample_proba(self, X: Table) -> Array:
        """Return each clone's probabilities: (n_estimators, n_records, n_classes)."""
        check_is_fitted(self)
        return np.stack(
            [predict_probabilities(m, X, self.classes_) for m in self.estimators_]
        )

    def predict_proba(self, X: Table) -> Array:
        """Return the clones' mean probabilities."""
        return self.sample_proba(X).mean(axis=0)

    def predict(self, X: Table) -> Array:
        """Return the most probable class."""
        columns = self.predict_proba(X).argmax(axis=1)
        return self.classes_[columns]

    def _can_batch(self) -> bool:
        return can_batch(self.estimator)

    @staticmethod
    def _fit_together(
        models: Sequence[Any], tables: Sequence[Table], labels: Sequence[Any]
    ) -> None:
        plans = [
            plan
            for model, X, y in zip(models, tables, labels, strict=True)
            for plan in model._plan(X, y, bootstrap=model.bootstrap not in (0, "auto"))
        ]
        fit_together(*zip(*plans, strict=True))
        for model in models:
            copy_input_attributes(model, model.estimators_[0])

    def _plan(
        self, X: Table, y: ArrayLike, *, bootstrap: bool
    ) -> list[tuple[Estimator, Table, Array]]:
        """Make the clones, and return each with the rows that it is to train on."""
        check_option(self.bootstrap, "bootstrap", (True, False, "auto"))
        if isinstance(self.estimator, FrozenEstimator):
            raise ValueError("A frozen estimator cannot be trained again. Unfreeze it.")
        y, self.classes_ = classification_labels(y)
        check_same_length(X=n_rows(X), y=len(y))
        rng = stream(self.random_state)
        recipe = MLPClassifier() if self.estimator is None else self.estimator
        n_estimators = check_count(self.n_estimators, "n_estimators", 2)
        self.estimators_ = [seeded_clone(recipe, rng) for _ in range(n_estimators)]
        self.bootstrap_ = bootstrap
        if not bootstrap:
            return [(model, X, y) for model in self.estimators_]
        by_class = [np.flatnonzero(y == label) for label in self.classes_]
        plans = []
        for model in self.estimators_:
            drawn = np.concatenate([rng.choice(rows, len(rows)) for rows in by_class])
            rng.shuffle(drawn)
            plans.append((model, take_rows(X, drawn), y[drawn]))
        return plans

    def _clones_agree(self, X: Table) -> bool:
        samples = self.sample_proba(take_rows(X, np.arange(min(n_rows(X), 500))))
        return bool(np.ptp(samples, axis=0).max() < 1e-9)

    def __sklearn_tags__(self) -> Any:
        recipe = MLPClassifier() if self.estimator is None else self.estimator
        return inherit_input_tags(super().__sklearn_tags__(), recipe)
