"""The label-only radius against guessing "member if correct", on an Adult forest."""

import numpy as np
from scipy import stats
from sklearn.base import clone

from skmia import LiRAAttack, ShadowModels
from skmia.attacks import StackedAttack, ThresholdAttack
from skmia.datasets import fetch_adult
from skmia.metrics import prediction_entropy
from skmia.signals import RobustnessRadius

from common import MODELS, ordinal, seconds

N_ROWS, N_MODELS = 1000, 8
ATTACKS = {"threshold": ThresholdAttack(), "LiRA": LiRAAttack(statistic="ratio")}
ATTACKS["stacked"] = StackedAttack()

table, labels = fetch_adult(return_X_y=True)
table, labels = ordinal(table), np.asarray(labels == ">50K")
aucs = {}
for seed in range(10):
    rows = np.random.default_rng(seed).permutation(len(labels))[:N_ROWS]
    X, y = table[rows], labels[rows]
    radius = ShadowModels(
        MODELS["forest"],
        n_models=N_MODELS,
        signal=RobustnessRadius(),
        n_jobs=-1,
        random_state=seed,
    ).fit_transform(X, y)
    correct = type(radius).from_signals(
        radius.signals > 0, radius.membership, paired=True, signal_name="correct"
    )
    for name, attack in ATTACKS.items():
        aucs.setdefault(f"{name} on radius", []).append(attack.evaluate(radius).auc)
        aucs.setdefault(f"{name} on correct", []).append(attack.evaluate(correct).auc)

baseline = aucs.pop("threshold on correct")
print(f"member if correct: AUC {np.mean(baseline):.3f}")
for name, values in aucs.items():
    low, high = stats.ttest_rel(values, baseline).confidence_interval()
    print(f"{name}: AUC {np.mean(values):.3f}, gain {low:+.3f} to {high:+.3f}")

forest = (
    clone(MODELS["forest"]).set_params(random_state=0).fit(table[:5000], labels[:5000])
)
X, y = table[4500:5500], labels[4500:5500]
elapsed = seconds(lambda: RobustnessRadius()(forest, X, y), repeats=3)
entropy = prediction_entropy(forest.predict_proba(X))
rho = stats.spearmanr(np.abs(RobustnessRadius()(forest, X, y)), entropy).statistic
print(f"{1000 * elapsed / len(y):.2f} ms a record; Spearman with entropy {rho:.2f}")
