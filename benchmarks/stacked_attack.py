"""StackedAttack against the best single attack, on Adult's first 1,000 rows.

Figures are TPRs at 1% FPR, averaged over seeds. The last column is classic LiRA,
with each record's own variances, at 256 models.
"""

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from skmia import ShadowModels, attacks

from common import MODELS, adult

CLASSIC = attacks.LiRAAttack(statistic="ratio", variance="record")
SINGLE = {
    "ratio": attacks.LiRAAttack(statistic="ratio"),
    "classic": CLASSIC,
    "global": attacks.LiRAAttack(statistic="ratio", variance="global"),
    "standardized": attacks.LiRAAttack(),
    "rmia": attacks.RMIAAttack(),
    "rmia offline": attacks.RMIAAttack(online=False),
    "loss": attacks.ThresholdAttack(per_class=True),
    "entropy": attacks.EntropyAttack(),
}
N_SEEDS = {8: 5, 16: 5, 64: 1, 256: 1}


def measure(name, seed):
    sizes = [n for n, n_seeds in N_SEEDS.items() if seed < n_seeds]
    shadows = ShadowModels(MODELS[name], n_models=max(sizes), random_state=seed)
    outputs = shadows.fit_transform(*adult(1000))
    every = SINGLE | {"stacked": attacks.StackedAttack()}
    return [
        {"model": name, "n_models": n}
        | {key: attack.score(outputs.first_models(n)) for key, attack in every.items()}
        for n in sizes
    ]


if __name__ == "__main__":
    runs = Parallel(-1)(delayed(measure)(m, s) for s in range(5) for m in MODELS)
    means = (
        pd.DataFrame(list(np.concatenate(runs))).groupby(["model", "n_models"]).mean()
    )
    single = means[list(SINGLE)]
    table = pd.DataFrame(
        {
            "best single": single.idxmax(axis=1),
            "its tpr": single.max(axis=1),
            "stacked": means["stacked"],
            "ratio": means["stacked"] / single.max(axis=1),
            "of classic at 256": means["stacked"].div(
                means["classic"].xs(256, level="n_models"), level="model"
            ),
        }
    )
    print(table.round(4).to_string())
