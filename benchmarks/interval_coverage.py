"""How often 95% intervals hold the expected TPR, and how wide they are.

Signals are Gaussian noise, plus an exponentially distributed effect per record
for members, plus one shift per model. Width is relative to the narrowest
interval around each estimate that would cover 95% of the time.
"""

from itertools import product

import numpy as np
from joblib import Parallel, delayed

from skmia import LiRAAttack, ModelOutputs

N_RECORDS = 1000


def simulate(seed, n_models, shift):
    rng = np.random.default_rng(seed)
    membership = rng.random((N_RECORDS, n_models)) < 0.5
    membership[:, 1::2] = ~membership[:, 0::2]
    signals = rng.normal(size=membership.shape) + shift * rng.normal(size=n_models)
    signals += rng.exponential(size=(N_RECORDS, 1)) * membership
    outputs = ModelOutputs.from_signals(signals, membership, paired=True)
    return LiRAAttack().evaluate(outputs)


def measure(n_models, shift):
    tprs = [simulate(seed, n_models, shift).tpr() for seed in range(10_000, 10_600)]
    truth = np.mean(tprs)
    runs = (simulate(seed, n_models, shift) for seed in range(5000, 5200))
    low, high = np.transpose([result.tpr_interval() for result in runs])
    coverage = np.mean((low <= truth) & (truth <= high))
    width = np.mean(high - low) / (2 * np.quantile(np.abs(tprs - truth), 0.95))
    return (
        f"{n_models} models, shift {shift}: coverage {coverage:.3f}, width {width:.2f}"
    )


if __name__ == "__main__":
    cases = product([8, 16, 64], [0, 0.5, 2])
    print(*Parallel(-1)(delayed(measure)(*case) for case in cases), sep="\n")
