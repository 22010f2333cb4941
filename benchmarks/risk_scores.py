"""Do risk scores predict who is found in fresh models, and are posteriors calibrated?

Adult's first 1,000 rows, 20 of them with flipped labels. Records are ranked on 64
models and attacked in 64 others.
"""

import numpy as np
from scipy import stats

from skmia import LiRAAttack, ShadowModels
from skmia.metrics import expected_calibration_error
from skmia.risk import privacy_risk_scores

from common import MODELS, adult

X, y = adult(1000)
y[:20] = 1 - y[:20]
for name, model in MODELS.items():
    first, fresh = (
        ShadowModels(model, n_jobs=-1, random_state=seed).fit_transform(X, y)
        for seed in (0, 1)
    )
    risk, found = privacy_risk_scores(first), LiRAAttack().evaluate(fresh).record_tpr()
    top = risk["rank"].to_numpy() <= 100
    trained = [
        privacy_risk_scores(
            first.with_target(fresh.proba[:, m], fresh.membership[:, m])
        )
        for m in range(6)
    ]
    ece = expected_calibration_error(
        np.concatenate([table["is_member"] for table in trained]),
        np.concatenate([table["posterior"] for table in trained]),
        n_bins=10,
        kind="positive",
    )
    print(
        f"{name}: fresh TPR {found[top].mean():.3f} in the top tenth, "
        f"{found[~top].mean():.3f} in the rest; Spearman "
        f"{stats.spearmanr(risk['posterior'], found).statistic:.2f}; median rank of "
        f"flipped labels {risk['rank'][:20].median():.0f}; ECE of posteriors {ece:.3f}"
    )
