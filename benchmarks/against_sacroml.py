"""Time to a TPR against SACRO-ML's LiRA: a forest on Adult's first 10,000 rows.

Run it in a throwaway environment that has skmia and sacroml==2.0.1. Both attack
the same trained model, with members and non-members of 5,000 rows each.
"""

import logging
import tempfile

import numpy as np
from sacroml.attacks.likelihood_attack import LIRAAttack
from sacroml.attacks.target import Target
from sklearn.base import clone

from skmia import LiRAAttack, RMIAAttack, ShadowModels
from skmia.metrics import tpr_at_fpr

from common import MODELS, adult, ordinal, seconds


def main():
    logging.disable(logging.WARNING)
    X, y = adult(10_000, ordinal)
    is_member, found = np.arange(10_000) < 5000, {}
    model = clone(MODELS["forest"]).set_params(random_state=0).fit(X[:5000], y[:5000])

    def theirs():
        split = {"X_train": X[:5000], "y_train": y[:5000]}
        target = Target(model=model, X_test=X[5000:], y_test=y[5000:], **split)
        with tempfile.TemporaryDirectory() as folder:
            attack = LIRAAttack(
                folder, write_report=False, n_shadow_models=64, report_individual=True
            )
            attack.attack(target)
        scores = attack.attack_metrics[-1]["individual"]["member_prob"]
        found["tpr"] = tpr_at_fpr(is_member, scores)

    def ours(attack, n_models, n_jobs):
        shadows = ShadowModels(model, n_models=n_models, n_jobs=n_jobs, random_state=0)
        outputs = shadows.fit_transform(X, y)
        found["tpr"] = attack.score(
            outputs.with_target(model.predict_proba(X), is_member)
        )

    baseline = seconds(theirs)
    # Start the workers, since imports are not timed on either side.
    ours(RMIAAttack(), 4, 2)
    print(f"SACRO-ML, 64 models: TPR {found['tpr']:.3f} in {baseline:.1f} s")
    for case in [
        (LiRAAttack(statistic="ratio"), 64, 2),
        (RMIAAttack(), 8, 2),
        (RMIAAttack(), 8, 1),
        (LiRAAttack(statistic="ratio"), 64, 1),
    ]:
        ratio = baseline / seconds(lambda case=case: ours(*case))
        print("{}, {} models, {} jobs:".format(*case), end=" ")
        print(f"TPR {found['tpr']:.3f}, {ratio:.1f} times faster")


if __name__ == "__main__":
    main()
