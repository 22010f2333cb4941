"""TPR at 1% FPR against 100-tree forests on Adult's first 10,000 rows."""

from skmia import LiRAAttack, RMIAAttack, ShadowModels

from common import MODELS, adult, ordinal

shadows = ShadowModels(MODELS["forest"], n_models=64, n_jobs=-1, random_state=0)
outputs = shadows.fit_transform(*adult(10_000, ordinal))
for attack, n_models, goal in [
    (LiRAAttack(statistic="ratio"), 64, 0.30),
    (LiRAAttack(), 64, 0.28),
    (RMIAAttack(), 8, 0.27),
]:
    result = attack.evaluate(outputs.first_models(n_models))
    low, high = result.tpr_interval()
    print(
        f"{attack}, {n_models} models: {result.tpr():.3f} ({low:.3f} to {high:.3f}), "
        f"goal {goal}"
    )
