"""The epsilon bound where the answer is known, and DP-SGD's accuracy on Adult."""

import math

import numpy as np
from scipy.special import expit
from sklearn.datasets import make_classification

from skmia.datasets import fetch_adult
from skmia.defenses import DPSGDClassifier
from skmia.risk import audit_epsilon, epsilon_lower_bound

from common import adult

rng = np.random.default_rng(0)
for epsilon in (1, 0):
    flips = rng.random((400, 5000)) < 0.5
    answers = flips == (rng.random(flips.shape) < expit(epsilon))
    bounds = np.array(list(map(epsilon_lower_bound, flips, answers)))
    print(
        f"randomized response, epsilon {epsilon}: median {np.median(bounds):.2f}, "
        f"above the truth in {np.mean(bounds > epsilon):.1%} of runs"
    )

X, y = make_classification(300, 6, flip_y=0.3, random_state=0)
for epsilon in (1, math.inf):
    model = DPSGDClassifier(epsilon)
    found = [audit_epsilon(model, X, y, delta=1e-5, random_state=s) for s in range(5)]
    print(f"canaries against DP-SGD, epsilon {epsilon}: {np.round(found, 2)}")

(X, y), is_test = adult(), fetch_adult().is_test
models = (DPSGDClassifier(1, 1e-5, random_state=seed) for seed in range(3))
scores = [m.fit(X[~is_test], y[~is_test]).score(X[is_test], y[is_test]) for m in models]
print(f"DP-SGD on Adult's test file, epsilon 1: accuracy {np.round(scores, 3)}")
