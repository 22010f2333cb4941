"""What each of the attacker's means adds, and what it costs. TPRs are at 1% FPR.

python benchmarks/strongest_attacker.py PART [--seeds N] [--n-jobs N]

The probes and the learner were chosen on Adult's rows from 20,000 on and on a
synthetic table. These figures are on its first rows, and on German Credit.
"""

import argparse
import time
import tracemalloc

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import skmia
from skmia.datasets import fetch_adult
from skmia.risk import attribute_inference

from common import MODELS, adult, credit, encoded, ordinal

TABLES = {"Adult": lambda: adult(1000), "Credit": credit}
LIGHTGBM = LGBMClassifier(verbose=-1, n_jobs=1)
RECIPES = MODELS | {
    "LightGBM": LIGHTGBM,
    "nearest neighbours": KNeighborsClassifier(15),
}


def timed(work, *arguments, **options):
    start = time.process_time()
    report = work(*arguments, **options)
    return report.headline.tpr, time.process_time() - start


def halves(X, y, seed):
    train, test = np.array_split(np.random.default_rng(seed).permutation(len(y)), 2)
    return X[train], y[train], X[test], y[test]


def neighbours(seed):
    """The default audit against one query a record, with 16 models."""
    for table, load in TABLES.items():
        for name, recipe in RECIPES.items():
            call = (skmia.audit, recipe, *load())
            once, before = timed(*call, n_models=16, probes=(), random_state=seed)
            default, after = timed(*call, n_models=16, random_state=seed)
            yield (
                (table, name),
                {"once": once, "default": default, "time": after / before},
            )


def redrawn(seed):
    """One trained LightGBM, with 64 references in all."""
    for table, load in TABLES.items():
        split = halves(*load(), seed)
        call = (skmia.audit_model, clone(LIGHTGBM).fit(*split[:2]), *split)
        blind, before = timed(*call, probes=(), rounds=0, random_state=seed)
        redrawn, _ = timed(*call, probes=(), random_state=seed)
        default, after = timed(*call, random_state=seed)
        figures = {"blind": blind, "redrawn": redrawn, "default": default}
        yield (table,), figures | {"time": after / before}


def file(seed):
    """The answers against the file, on 2,000 Adult rows with 16 models."""
    recipes = {
        f"forest, leaves of {size}": RandomForestClassifier(min_samples_leaf=size)
        for size in (1, 5, 20)
    }
    recipes["50 neighbours"] = make_pipeline(StandardScaler(), KNeighborsClassifier(50))
    recipes |= {"SVM": SVC(), "logistic": MODELS["logistic"]}
    for name, recipe in recipes.items():
        call = (skmia.audit, recipe, *adult(2000))
        yield (
            (name,),
            {
                access: timed(*call, n_models=16, access=access, random_state=seed)[0]
                for access in ("probabilities", "model")
            },
        )


def secret(seed):
    """Occupation, on 2,000 Adult rows."""
    X, y = (part[:2000] for part in fetch_adult(return_X_y=True))
    for name in ("forest", "logistic"):
        recipe = encoded(MODELS[name])
        table = attribute_inference(recipe, X, y, "occupation", random_state=seed)
        yield (name,), table["rate"].to_dict()


class Elsewhere(RandomForestClassifier):
    """Trains on a sample of other rows, whatever it is given."""

    others = None

    def fit(self, X, y):
        rng = np.random.default_rng(self.random_state)
        rows = rng.permutation(len(self.others[1]))[:500]
        return super().fit(self.others[0][rows], self.others[1][rows])


def unseen(seed):
    """Models that never saw the pool: the TPR is 1%, and intervals must hold it."""
    X, y = adult()
    rows = np.random.default_rng(seed).permutation(len(y))
    pool, recipe = (X[rows[:1000]], y[rows[:1000]]), Elsewhere(30)
    Elsewhere.others = X[rows[1000:3000]], y[rows[1000:3000]]
    split = halves(*pool, seed)
    model = clone(recipe).set_params(random_state=seed).fit(None, None)
    reports = {
        "recipe": skmia.audit(recipe, *pool, n_models=16, random_state=seed),
        "trained": skmia.audit_model(
            model,
            *split,
            shadow_estimator=RandomForestClassifier(30),
            n_models=32,
            random_state=seed,
        ),
    }
    for name, report in reports.items():
        figure = report.headline
        covers = figure.tpr_low <= 0.01 <= figure.tpr_high
        stacked = report.results["stacked"].tpr()
        yield (name,), {"tpr": figure.tpr, "covers": covers, "stacked": stacked}


def growth(seed):
    """A default audit of a forest with 8 models, at ten times the rows."""
    for n_rows in (3000, 30_000):
        call = (skmia.audit, RandomForestClassifier(30), *adult(n_rows, ordinal))
        _, seconds = timed(*call, n_models=8, random_state=seed)
        tracemalloc.start()
        timed(*call, n_models=8, random_state=seed)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield (n_rows,), {"seconds": seconds, "MB": peak / 1e6}


def rows_of(part, seed):
    return [{"case": ", ".join(map(str, key))} | row for key, row in part(seed)]


if __name__ == "__main__":
    parts = {p.__name__: p for p in (neighbours, redrawn, file, secret, unseen, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--n-jobs", type=int, default=1)
    arguments = parser.parse_args()
    runs = Parallel(arguments.n_jobs)(
        delayed(rows_of)(parts[arguments.part], seed) for seed in range(arguments.seeds)
    )
    table = pd.DataFrame([row for run in runs for row in run])
    print(table.groupby("case", sort=False).mean().round(4).to_string())
