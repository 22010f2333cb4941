"""The one expensive step: train clones on subsets of a pool."""

from dataclasses import replace
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._estimators.delegation import inherit_input_tags
from .._outputs import ModelOutputs
from .._utils.labels import as_labels
from .._utils.random import resolve_seed
from .._utils.tables import fingerprint, n_rows
from .._utils.typing import Array, Estimator, FilePath, Seed, Signal, Table
from .._utils.validation import (
    check_count,
    check_fraction,
    check_number,
    check_same_length,
)
from ._auto import grow
from ._cache import Cache, run_key
from ._design import Design
from ._frozen import check_recipe
from ._job import Job
from ._pool import check_copies
from ._query import Query
from ._training import Trainer


class ShadowModels(TransformerMixin, BaseEstimator):
    """Train clones of an estimator on subsets of a pool, and record what they say.

    Each clone gets its own row order and its own seed on every nested
    `random_state`. Model m depends only on `random_state` and m, so a longer run
    begins with a shorter one. The fitted clones are not kept.

    Parameters
    ----------
    estimator : estimator
        The recipe: any classifier, regressor or Pipeline. It gets X as it came.
    n_models : int or "auto", default=64
        How many clones to train; even when `train_size` is 0.5. "auto" doubles them
        from 16 until `max_width` or `time_budget` is reached, up to 4,096.
    train_size : float, default=0.5
        The share of the pool that each clone trains on. At 0.5, models 2k and
        2k+1 split the pool; otherwise the subsets are independent.
    records : array-like of int, optional
        Positions of the rows to audit. Training still draws on all rows.
    signal : str or callable, optional
        `signal(model, X, y)`, one number per record and higher for members, in
        place of the probabilities; or the name of one in `skmia.signals`.
    batch_size : int, "auto" or None, default="auto"
        How many models are computed together where the estimator allows it.
        That is the default networks of skmia, and TabPFN: on a GPU by default,
        and on a CPU if a number is given. None forces the plain loop.
    n_jobs : int, optional
        How many clones train at once, through joblib. They share the cores, and
        their own `n_jobs` becomes 1. TabPFN gets a worker for each of its devices.
    cache_dir : path-like, optional
        A folder that keeps each finished model's outputs, so that the same call
        resumes instead of starting again, also without a `random_state`.
    verbose : int, default=0
        Above 0, a progress bar goes to standard error.
    random_state : int, RandomState or Generator, optional
        The seed of the subsets and of the clones.
    fpr : float, default=0.01
        For "auto": the false-positive rate at which LiRA's ratio is watched.
    max_width : float, default=0.02
        For "auto": the width of the TPR's 95% interval that is narrow enough.
    time_budget : float, default=300
        For "auto": the seconds within which further models must be expected to end.

    Attributes
    ----------
    outputs_ : ModelOutputs
        What each model said about each audited record.
    seed_ : int
        The seed used. Pass it as `random_state` to repeat the run.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_iris(return_X_y=True)
    >>> ShadowModels(GaussianNB(), n_models=8).fit_transform(X, y)
    <ModelOutputs: log_odds of 150 records by 8 models, paired>
    """

    def __init__(
        self,
        estimator: Estimator,
        *,
        n_models: int | str = 64,
        train_size: float = 0.5,
        records: ArrayLike | None = None,
        signal: str | Signal | None = None,
        batch_size: int | str | None = "auto",
        n_jobs: int | None = None,
        cache_dir: FilePath | None = None,
        verbose: int = 0,
        random_state: Seed = None,
        fpr: float = 0.01,
        max_width: float = 0.02,
        time_budget: float = 300,
    ) -> None:
        self.estimator = estimator
        self.n_models = n_models
        self.train_size = train_size
        self.records = records
        self.signal = signal
        self.batch_size = batch_size
        self.n_jobs = n_jobs
        self.cache_dir = cache_dir
        self.verbose = verbose
        self.random_state = random_state
        self.fpr = fpr
        self.max_width = max_width
        self.time_budget = time_budget

    def fit(self, X: Table, y: ArrayLike) -> Self:
        """Train the clones and set `outputs_`.

        Parameters
        ----------
        X : table
            The pool: a DataFrame, an array, a sparse matrix or a list.
        y : array-like of shape (n_pool,)
            Its labels.

        Returns
        -------
        self
        """
        y = as_labels(y)
        check_same_length(X=n_rows(X), y=len(y))
        design = self._design(len(y))
        recipe = check_recipe(self.estimator)
        query = Query.prepare(recipe, X, y, self.records, self.signal)
        check_copies(X, y)
        cache = None
        if self.cache_dir is not None:
            key = run_key(recipe, X, y, design.train_size, query)
            seed = None if self.random_state is None else design.seed
            cache = Cache(self.cache_dir, key, seed)
            design = replace(design, seed=cache.seed)
        job = Job(recipe, X, y, design, query, self.batch_size)
        trainer = Trainer(job, self.n_jobs, self.verbose, cache)

        def assemble(answers: Array) -> ModelOutputs:
            return query.outputs(answers, design)

        if self.n_models == "auto":
            self.outputs_ = grow(
                trainer, assemble, self.fpr, self.max_width, self.time_budget
            )
        else:
            self.outputs_ = assemble(trainer.answers(int(self.n_models)))
        self.seed_, self._pool = design.seed, fingerprint(X)
        return self

    def transform(self, X: Table) -> ModelOutputs:
        """Return the outputs for the pool.

        Parameters
        ----------
        X : table
            The rows that `fit` was given, in the same order.

        Returns
        -------
        ModelOutputs
        """
        check_is_fitted(self)
        if fingerprint(X) != self._pool:
            raise ValueError(
                f"These {n_rows(X)} rows are not the pool that ShadowModels was fitted "
                "on, and it has outputs for that pool only. To search over this "
                "pipeline, pass cv=WholePool(). To score leakage on held-out folds, "
                "use AuditedClassifier with make_leakage_scorer."
            )
        return self.outputs_

    def _design(self, n_pool: int) -> Design:
        train_size = check_fraction(self.train_size, "train_size", closed=False)
        design = Design(n_pool, train_size, resolve_seed(self.random_state))
        if self.n_models == "auto":
            check_fraction(self.fpr, "fpr", closed=False)
            check_fraction(self.max_width, "max_width", closed=False)
            check_number(self.time_budget, "time_budget")
        elif check_count(self.n_models, "n_models", 2) % 2 and design.paired:
            raise ValueError(
                "With train_size=0.5 models come in pairs, so n_models must be even; "
                f"got {self.n_models}."
            )
        if not 0 < design.n_train < n_pool:
            raise ValueError(
                f"train_size={train_size} takes {design.n_train} of {n_pool} rows. A "
                "model needs both members and non-members: add rows."
            )
        if self.batch_size not in ("auto", None):
            check_count(self.batch_size, "batch_size")
        return design

    def __sklearn_tags__(self) -> Any:
        tags = inherit_input_tags(super().__sklearn_tags__(), self.estimator)
        tags.target_tags.required = True
        return tags
