"""Train without the records that are most exposed."""

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from .._estimators.delegation import DelegatingClassifier
from .._outputs import with_records
from .._shadow import Pool, Settings, check_recipe, run_shadows
from .._utils.labels import classification_labels
from .._utils.random import resolve_seed
from .._utils.tables import check_positions, n_rows, take_rows
from .._utils.typing import Array, Estimator, Seed, Table
from .._utils.validation import check_count, check_fraction, check_same_length
from ..exceptions import ShadowFitError
from ..risk import privacy_risk_scores


class RiskFilter(DelegatingClassifier):
    """Audit, drop the riskiest records, and fit from scratch on the rest.

    That is exact unlearning of the dropped rows. But removal exposes the next
    ones, so it audits again. The riskiest records are often of the rare class:
    check its accuracy. Release `estimator_`, which is free of the risk tables.

    Parameters
    ----------
    estimator : classifier
        The recipe.
    share : float, default=0.05
        The share of rows to drop, rounded down; the last row of a class stays. If
        that is no row, nothing is audited.
    drop : array-like of int, optional
        Positions of rows to drop in any case. They go first, and influence nothing.
    n_models : int, default=16
        How many shadow models each audit trains.
    fpr : float, default=0.01
        The false-positive rate of the risk tables.
    audit_again : bool, default=True
        Whether to audit the remaining rows.
    n_jobs : int, optional
        How many shadow models train at once.
    random_state : int, RandomState or Generator, optional
        The seed of the audits.

    Attributes
    ----------
    estimator_ : classifier
        The model fitted on the remaining rows.
    dropped_ : ndarray
        Positions of all dropped rows.
    risk_before_, risk_after_ : DataFrame or None
        `privacy_risk_scores` of each audit, indexed by position in X.
    """

    def __init__(
        self,
        estimator: Estimator,
        *,
        share: float = 0.05,
        drop: ArrayLike | None = None,
        n_models: int = 16,
        fpr: float = 0.01,
        audit_again: bool = True,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.share = share
        self.drop = drop
        self.n_models = n_models
        self.fpr = fpr
        self.audit_again = audit_again
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Table, y: ArrayLike) -> Self:
        """Choose the rows to drop from X and y, and fit on the others."""
        check_fraction(self.share, "share", closed=self.share != 1)
        check_count(self.n_models, "n_models", 6)
        check_recipe(self.estimator)
        y, _ = classification_labels(y)
        check_same_length(X=n_rows(X), y=len(y))
        seed, kept = resolve_seed(self.random_state), np.arange(len(y))
        if self.drop is not None and np.size(self.drop):
            kept = np.delete(kept, check_positions(self.drop, len(y), "drop"))

        self.risk_before_ = self.risk_after_ = None
        if n_dropped := int(self.share * len(kept) + 1e-9):
            self.risk_before_ = self._audit(X, y, kept, seed)
            safest_first = kept[np.argsort(self.risk_before_["posterior"].to_numpy())]
            safest_of_class = np.unique(y[safest_first], return_index=True)[1]
            spare = np.delete(safest_first, safest_of_class)
            kept = np.setdiff1d(kept, spare[-n_dropped:])
            if self.audit_again:
                self.risk_after_ = self._audit(X, y, kept, seed + 1)
        self.dropped_ = np.setdiff1d(np.arange(len(y)), kept)
        model = clone(self.estimator)
        model.fit(take_rows(X, kept), y[kept])
        return self._adopt(model)

    def _audit(self, X: Table, y: Array, rows: Array, seed: int) -> pd.DataFrame:
        settings = Settings(
            n_models=self.n_models,
            n_jobs=self.n_jobs,
            random_state=seed,
        )
        try:
            outputs = run_shadows(
                self.estimator, Pool(X, y).take(rows), settings
            ).outputs
        except ShadowFitError as error:
            # scikit-learn promises a TypeError for cells of the wrong type.
            if isinstance(error.__cause__, TypeError):
                raise TypeError(str(error)) from error
            raise
        return privacy_risk_scores(with_records(outputs, rows), fpr=self.fpr)
