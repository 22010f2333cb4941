"""Outputs with a known answer."""

import numpy as np
from scipy.special import expit

from skmia import ModelOutputs


def draw_membership(rng, n_records, n_models, paired=True, train_size=0.5):
    membership = rng.random((n_records, n_models)) < train_size
    if paired:
        membership[:, 1::2] = ~membership[:, 0::2]
    return membership


def from_log_odds(signals, membership, paired=True, labels=None):
    """Build two-class outputs whose true class has the given log-odds."""
    labels = np.arange(len(signals)) % 2 if labels is None else labels
    second = np.where(labels[:, None] == 1, signals, -signals)
    proba = np.stack([expit(-second), expit(second)], axis=-1)
    return ModelOutputs(proba, membership, labels, paired=paired)


def gaussian_outputs(
    n_records=600,
    n_models=16,
    *,
    effect=1.0,
    model_shift=0.0,
    paired=True,
    train_size=0.5,
    seed=0,
):
    """Each record has its own mean and spread; membership adds `effect` spreads."""
    rng = np.random.default_rng(seed)
    membership = draw_membership(rng, n_records, n_models, paired, train_size)
    noise = rng.normal(size=membership.shape) + model_shift * rng.normal(size=n_models)
    mean = rng.normal(1, 1, size=(n_records, 1))
    spread = rng.uniform(0.5, 1.5, size=(n_records, 1))
    signals = mean + spread * (noise + effect * membership)
    return from_log_odds(signals, membership, paired)
