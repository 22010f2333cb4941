"""Peak memory on all of Adult by 4,096 models, and growth at ten times the size.

Each case runs in a process of its own. Naive Bayes keeps training cheap. Linux only.
"""

import multiprocessing
import resource

import numpy as np
from sklearn.naive_bayes import BernoulliNB, GaussianNB

from skmia import EntropyAttack, LiRAAttack, ShadowModels

from common import adult, ordinal, seconds


def peak_gb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def all_of_adult():
    outputs = ShadowModels(GaussianNB(), n_models=4096, random_state=0).fit_transform(
        *adult(None, ordinal)
    )
    for attack in (LiRAAttack(), EntropyAttack()):
        elapsed = seconds(lambda a=attack: a.evaluate(outputs).tpr_interval())
        print(f"48,842 by 4,096, {attack}: {elapsed:.0f} s, peak {peak_gb():.1f} GB")


def growth(n_records, n_models, n_classes):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n_records, 10)), rng.integers(n_classes, size=n_records)
    shadows = ShadowModels(BernoulliNB(), n_models=n_models, random_state=0)
    before = peak_gb()
    elapsed = seconds(lambda: LiRAAttack().score(shadows.fit_transform(X, y)))
    print(
        f"{n_records:,} records, {n_models:,} models, {n_classes} classes: "
        f"{elapsed:.1f} s, {peak_gb() - before:.2f} GB"
    )


if __name__ == "__main__":
    sizes = [(10_000, 256, 2), (100_000, 256, 2), (10_000, 2560, 2), (10_000, 256, 100)]
    cases = [*((growth, size) for size in sizes), (all_of_adult, ())]
    for case, arguments in cases:
        process = multiprocessing.get_context("spawn").Process(
            target=case, args=arguments
        )
        process.start()
        process.join()
