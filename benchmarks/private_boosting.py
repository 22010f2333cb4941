"""The private booster's accuracy, time and worst case, at a TPR of 5% at 1% FPR.

python benchmarks/private_boosting.py {tuned,untuned,time,canaries}

The rule was chosen on Adult, German Credit, digits, diabetes and simulations, with
seeds below 1000. The untuned tables were named first, and run only afterwards.
"""

import argparse
import math
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from interpret import privacy
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.optimize import brentq
from scipy.stats import binomtest, norm
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import r2_score, roc_auc_score
from statsmodels.datasets import fair, randhie

from skmia.datasets import fetch_adult, fetch_german_credit
from skmia.defenses import PrivateBoostingClassifier, PrivateBoostingRegressor
from skmia.defenses._ledger import epsilon_at, mu_for

from common import in_turns

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.defenses import canaries

MU, DELTA, FIRST_SEED = mu_for(0.05, 0.01), 1e-5, 1000


def tuned():
    """Return each table's X, y, training rows and seeds. A y of floats is a number."""
    adult, income = fetch_adult(return_X_y=True)
    for name in adult.select_dtypes("category"):  # DP-EBM refuses gaps
        adult[name] = adult[name].cat.add_categories("?").fillna("?")
    credit, risk = fetch_german_credit(return_X_y=True)
    return {
        "Adult, 26,000": (adult, income == ">50K", 26_000, 10),
        "Adult, 3,000": (adult, income == ">50K", 3000, 20),
        "Credit, 750": (credit, risk == "bad", 750, 50),
    }


def untuned():
    affairs, visits = fair.load_pandas(), randhie.load_pandas()
    tumours, kind = load_breast_cancer(return_X_y=True, as_frame=True)
    return {
        "Fair's affairs, 4,750": (affairs.exog, affairs.endog > 0, 4750, 20),
        "breast cancer, 425": (tumours, kind == 1, 425, 50),
        "RAND visits, 15,000 (R²)": (
            visits.exog,
            visits.endog.astype(float),
            15_000,
            10,
        ),
    }


def equal_epsilon():
    """Return the epsilon at which DP-EBM's two parts together spend our mu.

    It adds their epsilons, so our own epsilon would leave it with less.
    """

    def mu_of(epsilon):
        return brentq(lambda mu: epsilon_at(mu, DELTA / 2) - epsilon, 1e-3, 10)

    return brentq(lambda e: math.hypot(mu_of(0.1 * e), mu_of(0.9 * e)) - MU, 1, 10)


def models(X, y, seed):
    """DP-EBM is given the true bounds and categories, free of charge."""
    numbers = X.select_dtypes("number")
    ebm = {
        "feature_types": ["continuous" if c in numbers else "nominal" for c in X],
        "privacy_bounds": {c: (v.min(), v.max()) for c, v in numbers.items()},
        "epsilon": equal_epsilon(),
        "delta": DELTA,
    }
    kinds = PrivateBoostingClassifier, LGBMClassifier
    rival = privacy.DPExplainableBoostingClassifier
    if y.dtype == float:
        kinds = PrivateBoostingRegressor, LGBMRegressor
        rival = privacy.DPExplainableBoostingRegressor
        ebm |= {"privacy_target_min": y.min(), "privacy_target_max": y.max()}
    return {
        "private": kinds[0](random_state=seed),
        "LightGBM": kinds[1](n_jobs=1, verbose=-1, random_state=seed),
        "DP-EBM": rival(n_jobs=1, random_state=seed, **ebm),
    }


def scores(X, y, n_rows, seed):
    train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [n_rows])
    found = {}
    for name, model in models(X, y, seed).items():
        model.fit(X.iloc[train], y.iloc[train])
        if y.dtype == float:
            found[name] = r2_score(y.iloc[test], model.predict(X.iloc[test]))
        else:
            proba = model.predict_proba(X.iloc[test])[:, 1]
            found[name] = roc_auc_score(y.iloc[test], proba)
    return found


def accuracy(tables):
    print(f"Mean (deviation) over seeds. DP-EBM's epsilon is {equal_epsilon():.2f}.")
    for name, (X, y, n_rows, n_seeds) in tables().items():
        seeds = range(FIRST_SEED, FIRST_SEED + n_seeds)
        table = pd.DataFrame(scores(X, y, n_rows, seed) for seed in seeds)
        cells = [f"{c} {v.mean():.4f} ({v.std():.4f})" for c, v in table.items()]
        wins = f"beats DP-EBM in {(table['private'] > table['DP-EBM']).sum()}/{n_seeds}"
        print(name, *cells, f"worst {table['private'].min():.4f}", wins, sep=" | ")


def time():
    tables = {name: table[:3] for name, table in (tuned() | untuned()).items()}
    X, y, _ = tables["Adult, 3,000"]
    tables |= {f"Adult, {n:,}": (X, y, n) for n in (100, 300)}
    for n_rows in (100_000, 200_000, 400_000, 800_000):
        rows = np.random.default_rng(0).integers(len(y), size=n_rows)
        tables[f"Adult, redrawn to {n_rows:,}"] = X.iloc[rows], y.iloc[rows], n_rows
    for name, (X, y, n_rows) in tables.items():
        rows = np.random.default_rng(0).permutation(len(y))[:n_rows]
        pair = list(models(X, y, FIRST_SEED).values())[:2]
        fits = [partial(model.fit, X.iloc[rows], y.iloc[rows]) for model in pair]
        ours, theirs = in_turns(*fits, repeats=5 if n_rows < 1e5 else 2)
        print(f"{name} | {ours:.3f} s | LightGBM {theirs:.3f} s | {ours / theirs:.2f}")


def worst_case(n_fits=1000):
    print(f"{n_fits} fits with the canary. TPR at 1% FPR, its 95% interval, and mu.")
    for case in canaries.CASES:
        for fault in (None, *canaries.FAULTS):
            with pytest.MonkeyPatch.context() as patch:
                n = n_fits // 10 if fault else n_fits
                noise = canaries.FAULTS[fault](patch) if fault else 1.0
                seeds = range(FIRST_SEED, FIRST_SEED + n)
                found = [canaries.attack(case, seed, noise) for seed in seeds]
            evidence, mus = np.array(found).T
            hits = binomtest(int((evidence > norm.isf(0.01)).sum()), n)
            low, high = hits.proportion_ci()
            rate = f"{hits.statistic:.1%} ({low:.1%} to {high:.1%}) of {n}"
            print(case, fault or "sound", rate, f"{mus.max():.3f}", sep=" | ")


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    parts = {
        "tuned": partial(accuracy, tuned),
        "untuned": partial(accuracy, untuned),
        "time": time,
        "canaries": worst_case,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
