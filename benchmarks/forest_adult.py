"""TPR at 1% FPR against 100-tree forests on Adult's first 10,000 rows."""

import numpy as np

from skmia import LiRAAttack, ModelOutputs, RMIAAttack, ShadowModels

from common import MODELS, adult, ordinal

shadows = ShadowModels(MODELS["forest"], n_models=64, n_jobs=-1, random_state=0)
outputs = shadows.fit_transform(*adult(10_000, ordinal))
for attack in (LiRAAttack(statistic="ratio"), LiRAAttack()):
    result = attack.evaluate(outputs)
    low, high = result.tpr_interval()
    print(f"{attack}, 64 models: {result.tpr():.3f} ({low:.3f} to {high:.3f})")

tprs = [
    RMIAAttack().score(ModelOutputs(proba, membership, outputs.labels, paired=True))
    for proba, membership in zip(
        np.split(outputs.proba, 8, axis=1),
        np.split(outputs.membership, 8, axis=1),
        strict=True,
    )
]
print(
    f"RMIAAttack(), 8 runs of 8 models: mean {np.mean(tprs):.3f} of {np.round(tprs, 3)}"
)
