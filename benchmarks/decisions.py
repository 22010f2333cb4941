"""Whether verdicts, comparisons and intervals by person keep their promises.

python benchmarks/decisions.py PART [--runs N] [--n-jobs N]

All but "protect" are simulations, in which the truth is the mean of many runs.
"""

import argparse
import time

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

import skmia
from skmia import AuditReport, ModelOutputs
from skmia.attacks import StackedAttack

from common import MODELS, adult, credit

N_RECORDS, N_MODELS = 400, 12
# A limit this far under the true TPR, as a share of it, must hardly ever be passed.
JUST_UNDER = 0.99


def simulate(seed, effect=1.0, design=0, units=None):
    """Each record has an effect of its own. The seed draws records and noise."""
    owner = np.arange(N_RECORDS) if units is None else units
    sides = np.random.default_rng([seed, design]).random((owner.max() + 1, N_MODELS))
    membership = (sides < 0.5)[owner]
    membership[:, 1::2] = ~membership[:, 0::2]
    own_effect = np.random.default_rng(seed).exponential(size=(owner.max() + 1, 1))
    rng = np.random.default_rng([seed, design, int(100 * effect)])
    noise = rng.normal(size=membership.shape) + 0.2 * rng.normal(size=N_MODELS)
    if units is not None:  # a person's rows err together
        noise += rng.normal(size=sides.shape)[owner]
    signals = noise + effect * own_effect[owner] * membership
    return ModelOutputs.from_signals(signals, membership, paired=True, units=units)


def verdicts(each):
    groups = np.arange(N_RECORDS) % 2

    def run(seed):
        report = AuditReport(simulate(seed), groups=groups)
        return report, report.headline.tpr, report.by_group["group"]["tpr"].mean()

    reports, overall, by_group = zip(*each(run), strict=True)
    limit, group_limit = (JUST_UNDER * np.mean(t) for t in (overall, by_group))
    verdict = np.mean([r.verdict(limit).status == "pass" for r in reports])
    group = np.mean(
        [r.verdict(1, max_group_tpr=group_limit).status == "pass" for r in reports]
    )
    print(f"True TPR {np.mean(overall):.3f}. Passes: {verdict:.3f}, groups {group:.3f}")


def comparisons(each):
    def run(seed, design):
        reports = AuditReport(simulate(seed)), AuditReport(simulate(seed, 0.8, design))
        widths = [r.headline.tpr_high - r.headline.tpr_low for r in reports]
        return *skmia.compare(*reports).loc["tpr"], np.hypot(*widths)

    for design, name in enumerate(["one seed", "two seeds"]):
        runs = each(lambda seed, design=design: run(seed, design))
        difference, low, high, apart = np.transpose(runs)
        covers = np.mean((low <= difference.mean()) & (difference.mean() <= high))
        width = np.mean((high - low) / apart)
        print(f"{name}: covers {covers:.3f}, at {width:.2f} of two audits' width")


def people(each):
    def run(seed):
        sizes = np.random.default_rng(seed).integers(1, 6, size=300)
        outputs = simulate(seed, units=np.arange(300).repeat(sizes))
        one = outputs.first_models(10).with_target(
            outputs.signals[:, -1], outputs.membership[:, -1]
        )
        results = (StackedAttack().evaluate(o) for o in (outputs, one))
        return [
            (r.tpr(fpr), *r.tpr_interval(fpr))
            for r, fpr in zip(results, (0.01, 0.05), strict=True)
        ]

    for name, (tpr, low, high) in zip(
        ["a recipe", "one model, at 5% FPR"],
        np.transpose(each(run), (1, 2, 0)),
        strict=True,
    ):
        covers = np.mean((low <= tpr.mean()) & (tpr.mean() <= high))
        print(f"By person, {name}: covers {covers:.3f}")


class Leaky(ClassifierMixin, BaseEstimator):
    """Its log-odds are noise, plus 1 for a member. `variant` changes the noise."""

    def __init__(self, variant=0, random_state=None):
        self.variant = variant
        self.random_state = random_state

    def fit(self, X, y):
        self.classes_, self.members_ = np.arange(2), X[:, 0]
        return self

    def decision_function(self, X):
        noise = np.random.default_rng([self.random_state, self.variant]).normal(
            size=len(X)
        )
        return (noise + np.isin(X[:, 0], self.members_)) * (2 * (X[:, 0] % 2) - 1)

    def predict(self, X):
        return (self.decision_function(X) > 0).astype(int)


def winners(each):
    """Eight candidates all leak just more than the limit; the luckiest must not win."""
    X = np.arange(N_RECORDS)[:, None]
    y, options = X[:, 0] % 2, {"n_models": N_MODELS}

    def tpr(seed):
        return skmia.audit(
            Leaky(), X, y, random_state=10**6 + seed, **options
        ).headline.tpr

    truth = np.mean(each(tpr))

    def passes(seed):
        search = skmia.LeakageSearchCV(
            Leaky(random_state=0),
            {"variant": range(8)},
            max_tpr=JUST_UNDER * truth,
            random_state=seed,
            **options,
        )
        try:
            return bool(search.fit(X, y).best_estimator_)
        except ValueError:
            return False

    print(f"True TPR {truth:.3f}. Searches with a winner: {np.mean(each(passes)):.3f}")


def protect(_):
    """Default models, a limit of 5%, and ROC AUC on rows that the search never saw."""
    X, y = adult(13_000)
    splits = {
        "Adult": (X[:3000], X[3000:], y[:3000], y[3000:]),
        "Credit": train_test_split(*credit(), test_size=0.25, random_state=0),
    }
    models = {
        "forest": MODELS["forest"],
        "LightGBM": LGBMClassifier(verbose=-1, n_jobs=1),
    }
    rows = {}
    for table, (X, X_new, y, y_new) in splits.items():
        for name, model in models.items():
            model = clone(model).set_params(random_state=0)
            start = time.process_time()
            before = skmia.audit(model, X, y, random_state=0)
            middle = time.process_time()
            search = skmia.LeakageSearchCV(
                model, max_tpr=0.05, scoring="roc_auc", random_state=0
            )
            try:
                search.fit(X, y)
            except ValueError as failure:
                print(table, name, failure)
                continue
            cost = (time.process_time() - middle) / (middle - start)
            auc = [
                roc_auc_score(y_new, m.predict_proba(X_new)[:, 1])
                for m in (model.fit(X, y), search)
            ]
            rows[table, name] = {
                "TPR before": before.headline.tpr,
                "TPR after": search.report_.headline.tpr,
                "AUC before": auc[0],
                "AUC after": auc[1],
                "audits' cost": cost,
                "settings": search.best_params_,
            }
    print(pd.DataFrame(rows.values(), index=list(rows)).round(4).to_string())


if __name__ == "__main__":
    parts = {p.__name__: p for p in (verdicts, comparisons, people, winners, protect)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--n-jobs", type=int, default=1)
    arguments = parser.parse_args()
    parts[arguments.part](
        lambda run: Parallel(arguments.n_jobs)(map(delayed(run), range(arguments.runs)))
    )
