"""Verdicts on the very model: with few test rows, after a refit, and stopped early.

python benchmarks/sign_off.py PART [--n-jobs N] [--cache-dir DIR]

A model's true TPR is the default audit's with as many rows kept back as it trained
on. One such audit is noisy, so the truth is the mean over the seeds.
"""

import argparse
import tempfile
import time
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from decisions import JUST_UNDER, N_RECORDS, Leaky
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier
from scipy.special import ndtr, ndtri
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neural_network import MLPClassifier
from xgboost import XGBClassifier

import skmia
from skmia import AuditReport, ModelOutputs

from common import adult, credit, ordinal

# The margins of an audit without test rows were set on other seeds than these.
SEEDS, N_FEW, N_SIMULATIONS = range(5, 10), 150, 40
ACCUSATION = "trained on the test rows"


def lightgbm(**options):
    return LGBMClassifier(verbose=-1, n_jobs=1, **options)


def forest(leaves, n_trees=30):
    return RandomForestClassifier(n_trees, min_samples_leaf=leaves)


# Each with its table, of which it trains on 1,000 rows or, of Credit, on 500.
MODELS = {
    "forest": (forest(1), "Credit"),
    "forest, leaves of 5": (forest(5), "Adult"),
    "forest, leaves of 25": (forest(25), "Adult"),
    "LightGBM, 50 trees": (lightgbm(n_estimators=50), "Adult"),
    "LightGBM, leaves of 150": (lightgbm(min_child_samples=150), "Adult"),
    "XGBoost, depth 2": (
        XGBClassifier(max_depth=2, n_estimators=30, n_jobs=1),
        "Credit",
    ),
    "MLP, 100 epochs": (MLPClassifier((32,), max_iter=100), "Credit"),
    "MLP, 25 epochs": (MLPClassifier((32,), max_iter=25), "Adult"),
    "logistic, C=0.1": (LogisticRegression(C=0.1, max_iter=300), "Adult"),
    "ridge": (RidgeClassifier(), "Credit"),
}


def draw(name, seed):
    """Return the recipe, its training rows, and as many that are kept back."""
    recipe, table = MODELS[name]
    (X, y), n = (adult(20_000), 1000) if table == "Adult" else (credit(), 500)
    rows = np.random.default_rng(seed).permutation(len(y))[: 2 * n]
    recipe = clone(recipe).set_params(random_state=seed)
    return recipe, (X[rows[:n]], y[rows[:n]]), (X[rows[n:]], y[rows[n:]])


def quietly(run, *case):
    with warnings.catch_warnings(action="ignore"):
        return run(*case)


def is_accused(report):
    return any(ACCUSATION in caveat for caveat in report.headline.caveats)


def truths(each, options):
    def run(name, seed):
        recipe, train, test = draw(name, seed)
        model = recipe.fit(*train)
        report = skmia.audit_model(model, *train, *test, random_state=seed, **options)
        return {
            "model": name,
            "true": report.headline.tpr,
            "accused": is_accused(report),
        }

    runs = pd.DataFrame(each(run, MODELS, SEEDS))
    print(f"Accused, with equal sets: {runs['accused'].sum()} of {len(runs)}")
    return runs.groupby("model")["true"].mean()


def show(runs, by):
    table = pd.DataFrame(runs).groupby(by, sort=False).mean(numeric_only=True)
    print((100 * table).round(1).to_string(), end="\n\n", flush=True)


def few_rows(each, options):
    truth = truths(each, options)

    def run(name, n_test, seed):
        recipe, train, test = draw(name, seed)
        test = [side[:n_test] for side in test]
        model, true = recipe.fit(*train), truth[name]
        report = skmia.audit_model(model, *train, *test, random_state=seed, **options)
        figure = report.headline

        def status(factor):
            return report.verdict(min(1, factor * true)).status

        return {
            **{"model": name, "test rows": n_test, "true": true, "TPR": figure.tpr},
            **{"low": figure.tpr_low, "high": figure.tpr_high},
            "false pass": status(JUST_UNDER) == "pass",
            "false fail": status(1 / JUST_UNDER) == "fail",
            **{f"pass at {f}x": status(f) == "pass" for f in (2, 3)},
            **{f"fail at 1/{f}": status(1 / f) == "fail" for f in (2, 3)},
            "accused": is_accused(report),
        }

    runs = each(run, MODELS, (0, N_FEW), SEEDS)
    show(runs, ["model", "test rows"])
    show(runs, "test rows")


def refits(each, options):
    """The model trained on all of `train`, of which some rows pose as test rows."""
    truth = truths(each, options)

    def run(name, share, seed):
        recipe, (X, y), _ = draw(name, seed)
        n = round(len(y) * (1 - share))
        split = X[:n], y[:n], X[n:], y[n:]
        report = skmia.audit_model(
            recipe.fit(X, y), *split, n_models=16, random_state=seed, **options
        )
        passes = bool(report.verdict(JUST_UNDER * truth[name] / 2))
        return {
            "model": name,
            "share": share,
            "passes": passes,
            "named": is_accused(report),
        }

    runs = each(run, MODELS, (0.5, 0.15), SEEDS)
    show(runs, ["model", "share"])
    show(runs, "share")


# How far membership moves each person's signal, from their place among all.
EFFECTS = {
    "nothing leaks": lambda place: 0 * place,
    "all alike": lambda place: 1 + 0 * place,
    "a hundredth stands out": lambda place: np.where(place < 0.01, 1.5, 0.1),
    "a long tail": lambda place: -0.35 * np.log(place),
}


def tail(each, _):
    def run(kind, shape, seed):
        rng, (n, n_models) = np.random.default_rng(seed), shape
        effects = EFFECTS[kind]((np.arange(n) + 0.5) / n)
        membership = rng.random(shape) < 0.5
        membership[:, 1::2] = ~membership[:, 0::2]
        signals = rng.normal(size=shape) + effects[:, None] * membership
        outputs = ModelOutputs.from_signals(signals, membership, paired=True)
        found = AuditReport(outputs[rng.permutation(n)]).tail
        true = ndtr(ndtri(0.01) + effects[: n // 100]).mean()
        return {
            **{
                "case": kind,
                "size": f"{n} by {n_models}",
                "true": true,
                "TPR": found.tpr,
            },
            **{"low": found.tpr_low, "high": found.tpr_high},
            "covers": found.tpr_low <= true <= found.tpr_high,
        }

    runs = each(run, EFFECTS, [(1000, 16), (3000, 64)], range(N_SIMULATIONS))
    show(runs, ["case", "size"])


def stopping(each, options):
    """Limits just under what the default audit finds, which must not be passed."""
    truth = truths(each, options)

    def real(name, seed):
        recipe, train, test = draw(name, seed)
        limit, model = JUST_UNDER * truth[name], recipe.fit(*train)
        stopped, whole = (
            skmia.audit_model(
                model, *train, *test, max_tpr=own, random_state=seed, **options
            ).verdict(limit)
            for own in (limit, None)
        )
        return {"case": "real", "with max_tpr": bool(stopped), "without": bool(whole)}

    X = np.arange(N_RECORDS)[:, None]

    def simulated(limit, seed):
        return skmia.audit(
            Leaky(), X, X[:, 0] % 2, max_tpr=limit, probes=(), random_state=seed
        )

    whole = each(simulated, [None], range(100))
    limit = JUST_UNDER * np.mean([report.headline.tpr for report in whole])
    runs = [
        {
            "case": "simulated",
            "with max_tpr": bool(stopped.verdict(limit)),
            "without": bool(report.verdict(limit)),
        }
        for stopped, report in zip(
            each(simulated, [limit], range(100)), whole, strict=True
        )
    ]
    show(runs + each(real, MODELS, SEEDS), "case")


def timed(work, *arguments, **options):
    start = time.process_time()
    return work(*arguments, **options), time.process_time() - start


def speed(each, _):
    """Each call is timed with its verdict at a limit of 5%, on 10,000 Adult rows."""
    recipes = {
        "forest": forest(1, 100),
        "LightGBM": lightgbm(),
        "forest, leaves of 50": forest(50, 100),
        "LightGBM, 3 leaves": lightgbm(num_leaves=3),
        "logistic": LogisticRegression(max_iter=300),
    }

    def run(name, call):
        X, y = adult(10_000) if name == "logistic" else adult(10_000, ordinal)
        recipe = clone(recipes[name]).set_params(random_state=0)
        arguments = recipe, X, y
        if call == "audit_model":
            train = X[:5000], y[:5000]
            arguments = recipe.fit(*train), *train, X[5000:], y[5000:]

        def decide(**options):
            report = getattr(skmia, call)(*arguments, random_state=0, **options)
            return (
                report.verdict(0.05).status,
                report.headline.tpr,
                report.outputs.shape[1],
            )

        (whole, slow), (stopped, quick) = timed(decide), timed(decide, max_tpr=0.05)
        return name, call, *whole[:2], slow, *stopped, quick / slow

    columns = "model call verdict TPR seconds stopped its_TPR models share_of_time"
    runs = each(run, recipes, ("audit", "audit_model"))
    print(pd.DataFrame(runs, columns=columns.split()).round(3).to_string(index=False))


def page(*_):
    X, y = adult(None, ordinal)
    rng = np.random.default_rng(0)
    rows = rng.integers(len(y), size=200_000)
    X, y = X[rows] + rng.normal(0, 0.01, (len(rows), X.shape[1])), y[rows]
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    recipe = LogisticRegression()
    calls = {
        "audit": (recipe, X, y),
        "audit_model": (
            clone(recipe).fit(X[::2], y[::2]),
            X[::2],
            y[::2],
            X[1::2],
            y[1::2],
        ),
    }
    for call, arguments in calls.items():
        report, audit = timed(getattr(skmia, call), *arguments, random_state=0)
        with tempfile.TemporaryDirectory() as folder:
            _, writing = timed(report.to_html, Path(folder, "page.html"))
        print(f"{call}: {audit:.1f} s, the page {writing:.1f} s: {writing / audit:.2f}")


if __name__ == "__main__":
    parts = {p.__name__: p for p in (few_rows, refits, tail, stopping, speed, page)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--n-jobs", type=int, default=1)
    parser.add_argument("--cache-dir", help="to share models between the parts")
    arguments = parser.parse_args()
    parts[arguments.part](
        lambda run, *axes: Parallel(arguments.n_jobs)(
            delayed(quietly)(run, *case) for case in product(*axes)
        ),
        {"cache_dir": arguments.cache_dir},
    )
