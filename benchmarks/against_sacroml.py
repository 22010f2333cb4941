"""TPR against time, beside SACRO-ML's LiRA: a forest on Adult's first 10,000 rows.

Run it in a throwaway environment that has skmia and sacroml==2.0.1. Both attack the
same trained model, with members and non-members of 5,000 rows each. Each side's whole
call is timed, in processor seconds on one core. Our TPRs are means of three seeds.
"""

import logging
import tempfile
import time

import numpy as np
from sacroml.attacks.likelihood_attack import LIRAAttack
from sacroml.attacks.target import Target
from sklearn.base import clone

import skmia
from skmia.metrics import tpr_at_fpr

from common import MODELS, adult, ordinal

CURVE = [
    {"n_models": 6, "probes": ()},
    {"n_models": 8, "probes": ()},
    {"n_models": 16, "probes": ()},
    {"n_models": 24, "probes": (), "rounds": 1},
    {"n_models": 6},
    {"n_models": 8},
    {"n_models": 16},
    {"n_models": 32},
    {"n_models": 64},
    {"max_tpr": 0.05},
]


def theirs(model, split):
    with tempfile.TemporaryDirectory() as folder:
        attack = LIRAAttack(
            folder, write_report=False, n_shadow_models=64, report_individual=True
        )
        attack.attack(Target(model=model, **split))
    scores = attack.attack_metrics[-1]["individual"]["member_prob"]
    return tpr_at_fpr(np.arange(len(scores)) < len(split["y_train"]), scores)


def ours(model, split, **options):
    report = skmia.audit_model(model, **split, **options)
    assert report.verdict(0.05).status == "fail"
    return report.headline.tpr


def timed(work, *arguments, **options):
    start = time.process_time()
    return work(*arguments, **options), time.process_time() - start


def main():
    logging.disable(logging.WARNING)
    X, y = adult(10_000, ordinal)
    model = clone(MODELS["forest"]).set_params(random_state=0).fit(X[:5000], y[:5000])
    split = {"X_train": X[:5000], "y_train": y[:5000]}
    split |= {"X_test": X[5000:], "y_test": y[5000:]}
    their_tpr, their_time = timed(theirs, model, split)
    print(f"SACRO-ML, 64 models: TPR {their_tpr:.3f} in {their_time:.1f} s")
    for options in CURVE:
        runs = [timed(ours, model, split, **options, random_state=s) for s in range(3)]
        tpr, seconds = np.mean(runs, axis=0)
        print(
            f"{options}: TPR {tpr:.3f} in {seconds:.1f} s; {tpr / their_tpr:.2f} "
            f"times the TPR in {seconds / their_time:.2f} of the time",
            flush=True,
        )


if __name__ == "__main__":
    main()
