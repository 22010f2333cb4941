"""Other tasks, other libraries' objects, updates and synthetic tables.

python benchmarks/other_releases.py tasks chance onnx updates synthetic published growth
"""

import subprocess
import sys
import time
import warnings
from resource import RUSAGE_SELF, getrusage

import generators
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    IsolationForest,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import pairwise_distances_argmin_min, roc_curve
from sklearn.mixture import GaussianMixture
from sklearn.multioutput import MultiOutputClassifier
from sklearn.neighbors import KernelDensity, LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import skmia
from skmia._estimators.recipes import seeded_clone
from skmia.attacks import AttackResult
from skmia.datasets import fetch_adult

from common import adult, one_hot, ordinal

OPTIONS = {"n_models": 16, "random_state": 0}
N_CHANCE_SEEDS, N_UPDATE_SEEDS = 20, 10


def show(name, report, *more):
    figure = report.headline
    span = f"({100 * figure.tpr_low:.1f} to {100 * figure.tpr_high:.1f})"
    status = report.verdict(0.05).status
    print(f"{name:48} {100 * figure.tpr:5.1f} {span:16} {status:13}", *more, flush=True)


def tpr(scores, is_member):
    false, true, _ = roc_curve(is_member, scores, drop_intermediate=False)
    return true[false <= 0.01].max()


def adult_tasks(n_rows):
    """Yield each task's rows and y, with a model that memorizes and a smooth one."""
    table = fetch_adult().frame[:n_rows]
    X = scale(
        generators.codes(
            table.drop(columns=["age", "hours-per-week", "sex"]).iloc[:, :-1]
        )
    )
    labels = np.c_[
        table["sex"] == "Male", table.iloc[:, -1] == ">50K", table["age"] > 40
    ]
    numbers = table[["age", "hours-per-week"]].to_numpy(float)
    smooth = MultiOutputClassifier(LogisticRegression())
    yield "labels", X, labels, RandomForestClassifier(30), smooth
    yield "numbers", X, numbers, RandomForestRegressor(30), Ridge()
    X = scale(table[["age", "fnlwgt", "education-num", "hours-per-week"]].astype(float))
    yield "density", X, None, KernelDensity(bandwidth=0.3), GaussianMixture()
    yield "clusters", X, None, KMeans(200), KMeans(4)
    yield "anomalies", X, None, LocalOutlierFactor(novelty=True), IsolationForest()
    yield "components", scale(one_hot(table.iloc[:, :-1])), None, PCA(10), None
    yield "components", X, None, None, PCA(2)


def gbsg2():
    from sksurv.datasets import load_gbsg2

    X, y = load_gbsg2()
    return pd.get_dummies(X, drop_first=True, dtype=float), y


def tasks():
    for name, X, y, *models in adult_tasks(2000):
        for model in (model for model in models if model is not None):
            show(f"{name}, {model!r:.34}", skmia.audit(model, X, y, **OPTIONS))
    from lifelines import WeibullAFTFitter
    from sksurv.ensemble import RandomSurvivalForest
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    X, y = gbsg2()
    print(f"{len(y)} patients, {1 - y['cens'].mean():.0%} censored")
    forest, cox = (
        RandomSurvivalForest(30, min_samples_leaf=1, min_samples_split=2),
        CoxPHSurvivalAnalysis(1),
    )
    for name, model in ("forest", forest), ("Cox", cox):
        show(
            f"{name}, risk scores", skmia.audit(model, X, y, access="labels", **OPTIONS)
        )
    for days in (1, 30, 365):
        rounded = np.c_[y["cens"], np.ceil(y["time"] / days)]
        report = skmia.audit(cox, X, rounded, **OPTIONS)
        show(f"Cox, curves by {days} days", report, report.verdict(0.05))
    table = X[["age", "pnodes", "tsize"]].assign(days=y["time"], relapse=y["cens"])
    for name, timeline in ("default", None), ("own", np.arange(0.5, 2600, 365)):
        fitter = WeibullAFTFitter().fit(table, "days", "relapse", timeline=timeline)
        show(f"Weibull, {name} timeline", skmia.audit_model(fitter, table, **OPTIONS))


def chance():
    """The target trained on other rows, and membership is drawn at random."""
    from sksurv.datasets import load_flchain
    from sksurv.tree import SurvivalTree

    patients, deaths = load_flchain()
    patients = patients[["age", "kappa", "lambda"]].to_numpy(float)
    cases = [case[:4] for case in adult_tasks(8000) if case[3] is not None]
    for name, X, y, recipe in [
        *cases,
        ("survival", patients, deaths, SurvivalTree(max_depth=6)),
    ]:
        figures = []
        for seed in range(N_CHANCE_SEEDS):
            rows = np.random.default_rng(seed).permutation(len(X))[:1800].reshape(3, -1)
            own, train, test = ((X[r], None if y is None else y[r]) for r in rows)
            options = {"n_models": 6, "random_state": seed, "probes": ()}
            model = seeded_clone(recipe, np.random.default_rng(seed)).fit(*own)
            figures.append(skmia.audit_model(model, *train, *test, **options).headline)
        show_chance(name, figures)
    real, figures = (
        fetch_adult().frame[["age", "fnlwgt", "education", "occupation"]],
        [],
    )
    for seed in range(N_CHANCE_SEEDS):
        own, train, test = (
            np.random.default_rng(seed).permutation(len(real))[:1800].reshape(3, -1)
        )
        options = {
            "synthetic": generators.trees(real.iloc[own], seed),
            "X_test": real.iloc[test],
        }
        report = skmia.audit_synthetic(
            generators.trees, real.iloc[train], **options, n_models=6, random_state=seed
        )
        figures.append(report.headline)
    show_chance("synthetic", figures)
    rng, is_member = np.random.default_rng(0), np.arange(1200)[:, None] < 600
    noise = (AttackResult(rng.normal(size=(1200, 1)), is_member) for _ in range(400))
    n_above = sum(result.tpr_interval(0.01)[0] > 0.01 for result in noise)
    print(f"one attack on pure noise: {n_above} of 400 intervals lie above 1")


def show_chance(name, figures):
    n_holding = sum(f.tpr_low <= 0.01 <= f.tpr_high for f in figures)
    mean = 100 * np.mean([figure.tpr for figure in figures])
    n_above = sum(figure.tpr_low > 0.01 for figure in figures)
    name = f"{name} ({n_above} above)"
    print(
        f"{name:22} mean {mean:.2f}; {n_holding} of {len(figures)} hold 1", flush=True
    )


def onnx():
    from skl2onnx import to_onnx

    X, y = adult(2000, ordinal)
    rows = X[:1000], y[:1000], X[1000:], y[1000:]
    forest = RandomForestClassifier(random_state=0).fit(*rows[:2])
    graph = to_onnx(forest, X[:1].astype("f4"))
    for access in ("probabilities", "model"):
        for name, model in ("scikit-learn", forest), ("ONNX", graph):
            report = skmia.audit_model(
                model, *rows, shadow_estimator=forest, access=access, **OPTIONS
            )
            show(f"{name}, {access}", report)
    print(report.contents)


def updates():
    """A logistic regression of 2,000 rows gains 50."""
    X, y = adult(None, ordinal)
    recipe, known = (
        make_pipeline(StandardScaler(), LogisticRegression()),
        np.arange(2050) < 2000,
    )
    results = []
    for seed in range(N_UPDATE_SEEDS):
        rows, test = np.split(
            np.random.default_rng(seed).permutation(len(y))[:4050], [2050]
        )
        old, new = (clone(recipe).fit(X[r], y[r]) for r in (rows[:2000], rows))
        asked = np.r_[rows[2000:], test]
        before, after = (
            m.predict_proba(X[asked])[range(2050), y[asked]] for m in (old, new)
        )
        gains = np.log(after / before)
        results.append(
            ("the difference of answers", tpr(gains, np.arange(2050) < 50), "")
        )
        train, seeded = (X[rows], y[rows]), {"random_state": seed}
        reports = {
            "without known": skmia.audit_model(new, *train, X[test], y[test], **seeded),
            "recipe": skmia.audit(recipe, *train, known=known, **seeded),
            "no test rows": skmia.audit_model(new, *train, known=known, **seeded),
            "test rows": skmia.audit_model(
                new, *train, X[test], y[test], known=known, **seeded
            ),
        }
        results += [
            (k, r.headline.tpr, r.verdict(0.05).status) for k, r in reports.items()
        ]
    table = pd.DataFrame(results, columns=["audit", "tpr", "verdict"]).groupby(
        "audit", sort=False
    )
    print(
        table["tpr"].mean().mul(100).round(1), table["verdict"].value_counts(), sep="\n"
    )


def closest_record(generate, X, n_tables=8):
    """The usual check, on scaled numbers and one-hot categories."""
    scores, membership = [], []
    for seed in range(n_tables):
        is_member = np.random.default_rng(seed).permutation(len(X)) < len(X) / 2
        both = pd.concat([X, generate(X[is_member], seed)], ignore_index=True)
        numbers = X.select_dtypes("number")
        both[numbers.columns] = (both[numbers.columns] - numbers.mean()) / numbers.std()
        real, made = np.split(pd.get_dummies(both).to_numpy(float), [len(X)])
        scores.append(-pairwise_distances_argmin_min(real, made)[1])
        membership.append(is_member)
    scores, membership = np.concatenate(scores), np.concatenate(membership)
    print(f"{np.mean(scores[~membership] > -1e-6):.1%} of strangers match exactly")
    return tpr(scores, membership)


def show_generator(generate, X):
    report = skmia.audit_synthetic(generate, X, **OPTIONS)
    own = report.results["threshold"].tpr(0.01)
    usual = f"closest record {100 * closest_record(generate, X):.1f},"
    show(generate.__name__, report, usual, f"by ranks {100 * own:.1f}")


def synthetic():
    for name in ("trees", "noisy_trees", "copula", "interpolation"):
        show_generator(getattr(generators, name), fetch_adult().frame[:2000])


def published():
    columns = ["age", "education", "occupation", "sex", "hours-per-week", "workclass"]
    show_generator(generators.bayesian_network, fetch_adult().frame[columns][:2000])


def growth():
    for n_rows in (2000, 20000):
        subprocess.run([sys.executable, __file__, f"measure:{n_rows}"], check=True)


def measure(n_rows):
    X = fetch_adult().frame[: int(n_rows)]
    before, start = getrusage(RUSAGE_SELF).ru_maxrss, time.perf_counter()
    report = skmia.audit_synthetic(generators.trees, X, **OPTIONS)
    gained = (getrusage(RUSAGE_SELF).ru_maxrss - before) / 1e6
    show(
        f"{n_rows} rows",
        report,
        f"{time.perf_counter() - start:.0f} s, {gained:.2f} GB more",
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", DeprecationWarning)
    for part in sys.argv[1:]:
        name, *arguments = part.split(":")
        globals()[name](*arguments)
