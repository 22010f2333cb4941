"""What the solver and the chosen questions find, and what they cost. TPRs at 1% FPR.

PYTHONPATH=. python benchmarks/solving.py PART [--seeds N] [--n-jobs N]

The solver was tuned on Adult's rows from 25,000 on. These figures are on its first
rows, with categories as integers, and on synthetic tables.
"""

import argparse
import resource
import time
from contextlib import contextmanager

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

import skmia
from skmia._audit import summary_of
from skmia._audit._looking import Inspector
from tests.contents.cases import tpr
from tests.solver import answers

from common import MODELS, adult, ordinal

ONE_CORE = {"verbose": -1, "n_jobs": 1}
XGBOOST = {"max_depth": 3, "min_child_weight": 5, "learning_rate": 0.1, "n_jobs": 1}
QUIET = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
FILES = {
    "LightGBM, 5 leaves": LGBMClassifier(
        num_leaves=5, min_child_samples=40, **ONE_CORE
    ),
    "LightGBM, 3 leaves": LGBMClassifier(num_leaves=3, **ONE_CORE),
    "XGBoost": XGBClassifier(**XGBOOST),
    "XGBoost, subsample": XGBClassifier(**XGBOOST, subsample=0.8),
    "histogram boosting": HistGradientBoostingClassifier(
        max_leaf_nodes=5, min_samples_leaf=40
    ),
    "gradient boosting": GradientBoostingClassifier(),
    "CatBoost": CatBoostClassifier(
        iterations=200, depth=4, learning_rate=0.05, **QUIET
    ),
    "extra trees": ExtraTreesClassifier(50, min_samples_leaf=40),
    "forest, leaves of 20": RandomForestClassifier(min_samples_leaf=20),
}


def wide(seed, n=1200):
    rng = np.random.default_rng(100 + seed)
    X = rng.normal(size=(n, 500))
    return X, (X[:, :5].sum(axis=1) + rng.normal(size=n) > 0).astype(int)


def halves(X, y):
    middle = len(y) // 2
    return X[:middle], y[:middle], X[middle:], y[middle:]


def figures(report):
    lacking = getattr(summary_of(report), "lacking", {})
    return {
        "stacked": report.summary().loc["stacked", "tpr"],
        "headline": report.headline.tpr,
    } | {f"lacking {share}": rate.tpr for share, rate in lacking.items()}


def files(seed):
    """2,000 candidates and 16 models; 1,000 for the network, and 1,200 wide rows."""
    options = {"n_models": 16, "random_state": seed}
    for name, recipe in FILES.items():
        report = skmia.audit(recipe, *adult(2000, ordinal), access="model", **options)
        yield name, figures(report)
    network = make_pipeline(StandardScaler(), MODELS["mlp"])
    yield "MLP", figures(skmia.audit(network, *adult(1000), access="model", **options))
    report = skmia.audit(LogisticRegression(C=0.01), *wide(seed), **options)
    yield "wide logistic, answers", figures(report)


@contextmanager
def solving_time():
    """Count the checks and the refits too."""
    spent, original = [], Inspector.look_inside

    def timed(*arguments):
        start = time.process_time()
        run = original(*arguments)
        spent.append(time.process_time() - start)
        return run

    Inspector.look_inside = timed
    yield spent
    Inspector.look_inside = original


def timed_audit(work, *arguments, **options):
    start = time.process_time()
    with solving_time() as spent:
        report = work(*arguments, access="model", **options)
    rest = time.process_time() - start - spent[0]
    return figures(report) | {"solving": spent[0], "the rest": rest}


def large(seed):
    """The default audits of a default LightGBM's file, on 20,000 candidates."""
    recipe, table = LGBMClassifier(**ONE_CORE), adult(20_000, ordinal)
    yield "recipe", timed_audit(skmia.audit, recipe, *table, random_state=seed)
    model = clone(recipe).fit(*halves(*table)[:2])
    call = skmia.audit_model, model, *halves(*table)
    yield "trained model", timed_audit(*call, random_state=seed)


def memory(seed):
    """The whole process's peak, for one LightGBM on 200,000 jittered Adult rows."""
    rng, (X, y) = np.random.default_rng(seed), adult(None, ordinal)
    rows = rng.integers(len(y), size=200_000)
    split = halves(X[rows] + rng.normal(0, 0.3, (len(rows), X.shape[1])), y[rows])
    model = LGBMClassifier(**ONE_CORE).fit(*split[:2])
    options = {"n_models": 6, "probes": (), "random_state": seed}
    found = timed_audit(skmia.audit_model, model, *split, **options)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    yield "200,000 candidates", found | {"GB": peak}


def questions(seed):
    """The default audit of 2,000 candidates. The simple test is on one model."""
    for name, make in answers.CASES.items():
        recipe, X, y, simple, _, access = make(2000)
        model = clone(recipe).fit(*halves(X, y)[:2])
        start = time.process_time()
        report = skmia.audit(recipe, X, y, access=access, random_state=seed)
        yield (
            name,
            {
                "seconds": time.process_time() - start,
                "headline": report.headline.tpr,
                "simple": tpr(np.arange(2000) < 1000, simple(model, X, y)),
            },
        )


def unseen(seed):
    """Models of other rows, whose references train on the pool: the TPR is 1%."""
    X, y = adult(None, ordinal)
    rows = np.random.default_rng(seed).permutation(len(y))[:3000]
    code = answers.code(3000)
    order = np.random.default_rng(seed).permutation(3000)
    small = LGBMClassifier(n_estimators=30, num_leaves=5, **ONE_CORE)
    cases = {
        "a booster's file": (small, X[rows], y[rows], "model"),
        "a linear model's answers": (
            LogisticRegression(C=0.01),
            wide(seed, 3000)[0][:, :200],
            wide(seed, 3000)[1],
            "probabilities",
        ),
        "a code column's answers": (
            *(code.recipe, code.X.iloc[order], code.y[order]),
            "probabilities",
        ),
    }
    for name, (recipe, X, y, access) in cases.items():
        model = clone(recipe).fit(X[2000:], y[2000:])
        options = {"access": access, "n_models": 6, "random_state": seed}
        report = skmia.audit_model(model, *halves(X[:2000], y[:2000]), **options)
        table, found = report.summary(), {}
        covers = (table["tpr_low"] <= 0.01) & (table["tpr_high"] >= 0.01)
        attacks = {"stacked": "stacked", "solved": "solved"}
        for shown, attack in (attacks | {"headline": report.headline.attack}).items():
            if attack in table.index:
                found[shown] = table.loc[attack, "tpr"]
                found[f"{shown} covers"] = float(covers[attack])
        yield name, found


def coverage(seed):
    """3,000 candidates get the fewest solved models, 4. Their mean is the truth."""
    recipe = LGBMClassifier(n_estimators=40, num_leaves=4, **ONE_CORE)
    options = {"access": "model", "n_models": 6, "probes": (), "random_state": seed}
    solved = (
        skmia.audit(recipe, *adult(3000, ordinal), **options).summary().loc["solved"]
    )
    yield "recipe", solved[["tpr", "tpr_low", "tpr_high"]].astype(float).to_dict()


def rows_of(part, seed):
    return [{"case": name} | row for name, row in part(seed)]


if __name__ == "__main__":
    n_seeds = {files: 3, large: 2, memory: 1, questions: 3, unseen: 20, coverage: 40}
    parts = {part.__name__: part for part in n_seeds}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--n-jobs", type=int, default=1)
    arguments = parser.parse_args()
    part = parts[arguments.part]
    runs = Parallel(arguments.n_jobs)(
        delayed(rows_of)(part, seed) for seed in range(arguments.seeds or n_seeds[part])
    )
    table = pd.DataFrame([row for run in runs for row in run])
    if part is coverage:
        truth = table["tpr"].mean()
        table["covers"] = (table["tpr_low"] <= truth) & (truth <= table["tpr_high"])
    print(table.groupby("case", sort=False).mean().round(4).to_string())
