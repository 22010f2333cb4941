"""The same files, beside SACRO-ML's LiRA and its structural checks.

Run it in a throwaway environment that has skmia, sacroml==2.0.1 and xgboost. Each model
trains on 1,000 of Adult's first 2,000 rows. Times are processor seconds on one core.
"""

import logging
import tempfile
import time

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sacroml.attacks.likelihood_attack import LIRAAttack
from sacroml.attacks.structural_attack import StructuralAttack
from sacroml.attacks.target import Target
from sklearn.ensemble import RandomForestClassifier
from xgboost import XGBClassifier

import skmia
from skmia.metrics import tpr_at_fpr

from common import adult, ordinal

LIMIT = 0.1
MODELS = {
    "LightGBM": LGBMClassifier(
        num_leaves=5, min_child_samples=40, verbose=-1, n_jobs=1
    ),
    "XGBoost": XGBClassifier(
        n_estimators=100, max_depth=3, min_child_weight=5, learning_rate=0.1, n_jobs=1
    ),
    "forest": RandomForestClassifier(min_samples_leaf=20, random_state=0),
}


def lira(model, split, folder):
    attack = LIRAAttack(
        folder, write_report=False, n_shadow_models=64, report_individual=True
    )
    attack.attack(Target(model=model, **split))
    scores = attack.attack_metrics[-1]["individual"]["member_prob"]
    tpr = tpr_at_fpr(np.arange(len(scores)) < len(split["y_train"]), scores)
    return {"tpr": tpr, "verdict": "over" if tpr > LIMIT else "within"}


def structure(model, split, folder):
    attack = StructuralAttack(folder, write_report=False)
    attack.attack(Target(model=model, **split))
    results = vars(attack.results) if attack.results else {}
    risks = [
        name for name, value in results.items() if name.endswith("_risk") and value
    ]
    return {"verdict": ", ".join(risks) or ("no risk" if results else "not supported")}


def ours(model, split, folder):
    report = skmia.audit_model(model, **split, access="model", random_state=0)
    return {"tpr": report.headline.tpr, "verdict": report.verdict(LIMIT).status}


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    X, y = adult(2000, ordinal)
    split = {"X_train": X[:1000], "y_train": y[:1000]}
    split |= {"X_test": X[1000:], "y_test": y[1000:]}
    rows = []
    for name, model in MODELS.items():
        model.fit(X[:1000], y[:1000])
        for check in (lira, structure, ours):
            start = time.process_time()
            with tempfile.TemporaryDirectory() as folder:
                found = check(model, split, folder)
            seconds = time.process_time() - start
            rows.append({"model": name, "check": check.__name__, "s": seconds} | found)
    print(pd.DataFrame(rows).round(3).to_string())
