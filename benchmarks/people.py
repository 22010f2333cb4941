"""People with several rows: the RAND health panel, at an FPR of 1%.

700 people are drawn for each seed. The label is a stay in hospital in that year, and
the features are what was known before it. The panel comes with statsmodels.
"""

import pandas as pd
from lightgbm import LGBMClassifier

import skmia

from common import rand_panel

OPTIONS = {"class_weight": "balanced", "verbose": -1, "n_jobs": 1}
RECIPES = {
    "100 trees": LGBMClassifier(**OPTIONS),
    "15 small trees": LGBMClassifier(n_estimators=15, num_leaves=4, **OPTIONS),
}


def measure(name, seed):
    X, y, person = rand_panel(700, seed)
    call, options = (RECIPES[name], X, y), {"n_models": 16, "random_state": seed}
    reports = {
        "by row, one query": skmia.audit(*call, probes=(), **options),
        "by person, one query": skmia.audit(*call, units=person, probes=(), **options),
        "by person": skmia.audit(*call, units=person, **options),
    }
    figures = {key: report.headline.tpr for key, report in reports.items()}
    is_marked = not reports["by row, one query"].headline.reliable
    return {"recipe": name, **figures, "by row is marked": is_marked}


if __name__ == "__main__":
    table = pd.DataFrame(measure(name, seed) for name in RECIPES for seed in range(3))
    print(table.groupby("recipe").mean().round(3).to_string())
