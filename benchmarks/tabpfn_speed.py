"""ShadowModels against TabPFN's stock loop, on German Credit.

    python benchmarks/tabpfn_speed.py --checkpoint FILE [--device cuda]

Without a checkpoint it downloads the v2 weights.
"""

import argparse

import numpy as np
import torch
from tabpfn import TabPFNClassifier
from tabpfn.constants import ModelVersion

from skmia import ShadowModels
from skmia._shadow._design import Design
from skmia.datasets import fetch_german_credit

from common import seconds

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--checkpoint")
parser.add_argument("--device", default="cpu")
parser.add_argument("--n-models", type=int, default=8)
arguments = parser.parse_args()
options = {"device": arguments.device, "inference_precision": torch.float32}
if arguments.checkpoint:
    recipe = TabPFNClassifier(model_path=arguments.checkpoint, **options)
else:
    recipe = TabPFNClassifier.create_default_for_version(ModelVersion.V2, **options)
X, y = fetch_german_credit(return_X_y=True)
design, stock = Design(len(y), 0.5, seed=0), {}


def stock_loop(n_models):
    for model in range(n_models):
        rows = design.training_rows(model)
        fitted = design.untrained(recipe, model).fit(X.iloc[rows], y.iloc[rows])
        stock[model] = fitted.predict_proba(X)


def compare(name, baseline, **options):
    shadows = ShadowModels(recipe, n_models=len(stock), random_state=0, **options)
    elapsed = seconds(lambda: shadows.fit(X, y), repeats=2)
    expected = np.stack(list(stock.values()), axis=1)[shadows.outputs_.records]
    difference = np.abs(shadows.outputs_.proba - expected).max()
    print(f"{name}: {baseline / elapsed:.2f} times as fast; off by {difference:.1g}")


stock_loop(1)  # warm-up
baseline = seconds(lambda: stock_loop(arguments.n_models), repeats=2)
print(f"stock loop: {baseline / arguments.n_models:.2f} s a model")
compare("default", baseline)
compare("a tenth of the rows", baseline, records=range(100))
compare("batches of 4", baseline, batch_size=4)
