"""ShadowModels against TabPFN's stock loop, on German Credit.

    python benchmarks/tabpfn_speed.py --checkpoint FILE [--device cuda]

Without a checkpoint it downloads the v2 weights.
"""

import argparse
from functools import partial

import numpy as np
import torch
from tabpfn import TabPFNClassifier
from tabpfn.constants import ModelVersion

from skmia import ShadowModels
from skmia._shadow._design import Design
from skmia.datasets import fetch_german_credit

from common import in_turns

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


def stock_loop():
    for model in range(arguments.n_models):
        rows = design.training_rows(model)
        fitted = design.untrained(recipe, model).fit(X.iloc[rows], y.iloc[rows])
        stock[model] = fitted.predict_proba(X)


cases = {
    name: ShadowModels(recipe, n_models=arguments.n_models, random_state=0, **options)
    for name, options in {
        "default": {},
        "a tenth of the rows": {"records": range(100)},
        "batches of 4": {"batch_size": 4},
    }.items()
}
baseline, *times = in_turns(
    stock_loop, *(partial(shadows.fit, X, y) for shadows in cases.values()), repeats=4
)
print(f"stock loop: {baseline / arguments.n_models:.2f} s a model")
for (name, shadows), elapsed in zip(cases.items(), times, strict=True):
    expected = np.stack(list(stock.values()), axis=1)[shadows.outputs_.records]
    difference = np.abs(shadows.outputs_.proba - expected).max()
    print(f"{name}: {baseline / elapsed:.2f} times as fast; off by {difference:.1g}")
