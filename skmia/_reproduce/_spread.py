"""How a finite pool narrows the signals, against the correction's prediction."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.stats import chi2

from .._outputs import ModelOutputs
from .._utils.typing import Array

# N/N+: the training set's share of the pool.
FRACTIONS = (0.1, 0.3, 0.5, 0.7, 0.9)


def sd_table(runs: Sequence[ModelOutputs], seed: int) -> pd.DataFrame:
    """Compare one run for each of `FRACTIONS`, all with the same N and records.

    A real model has no analytic sd. The widest pool, corrected, stands in for it.
    """
    sds = np.array([_median_unbiased_sd(run) for run in runs])
    fresh = np.where(sds[0] > 0, sds[0], np.nan) / np.sqrt(1 - FRACTIONS[0])
    rng = np.random.default_rng(seed)
    columns = {
        "sqrt(FPC)": np.sqrt(1 - np.array(FRACTIONS)),
        "mean model": [_mean_model_ratio(fraction, rng) for fraction in FRACTIONS],
        "this model": pd.DataFrame(sds / fresh).median(axis=1).to_numpy(),
    }
    return pd.DataFrame(columns, index=pd.Index(FRACTIONS, name="N/N+"))


def _out_sd(signals: Array, membership: Array) -> Array:
    return pd.DataFrame(signals).mask(membership).std(axis=1).to_numpy()


def _median_unbiased_sd(run: ModelOutputs) -> Array:
    """A narrow pool leaves few non-member signals, whose sd is mostly too small."""
    dof = (~run.membership).sum(axis=1) - 1.0
    dof[dof < 1] = np.nan
    return _out_sd(run.signals, run.membership) / np.sqrt(chi2.median(dof) / dof)


def _mean_model_ratio(fraction: float, rng: np.random.Generator) -> float:
    """The paper's check: the "model" is a mean, whose analytic sd is |x| / sqrt(N)."""
    X, n_train = rng.normal(size=(1000, 500)), round(1000 * fraction)
    membership = rng.random((1000, 1024)).argsort(axis=0) < n_train
    empirical = _out_sd(X @ (X.T @ membership) / n_train, membership)
    return float(np.mean(empirical / (np.linalg.norm(X, axis=1) / np.sqrt(n_train))))
