"""On signals that ignore membership, the TPR at 1% FPR must be about 1%."""

import warnings
from itertools import product

import numpy as np
import pytest

from skmia import FPCCorrector, ModelOutputs, attacks
from skmia.exceptions import ReliabilityWarning
from tests.simulate import draw_membership, gaussian_outputs

# Records times models, on which the precision of a TPR depends.
N_CELLS = 320_000
ON_SIGNALS = [
    *(
        attacks.LiRAAttack(statistic=statistic, variance=variance, online=online)
        for statistic, variance, online in product(
            ["standardized", "ratio"], ["moderated", "record", "global"], [True, False]
        )
    ),
    attacks.RMIAAttack(),
    attacks.RMIAAttack(online=False),
    attacks.ThresholdAttack(),
]
ON_PROBABILITIES = [
    attacks.EntropyAttack(),
    attacks.ConfidenceAttack(),
    attacks.ModifiedEntropyAttack(per_class=True),
]
LEARNED = [attacks.StackedAttack(n_folds=2), attacks.LearnedAttack(n_folds=2)]


@pytest.mark.filterwarnings("ignore:.*records have fewer than")
@pytest.mark.parametrize(("n_models", "paired"), list(product([16, 64], [True, False])))
def test_continuous_signals(n_models, paired):
    outputs = gaussian_outputs(N_CELLS // n_models, n_models, effect=0, paired=paired)
    for attack in ON_SIGNALS + ON_PROBABILITIES:
        assert 0.007 <= attack.score(outputs) <= 0.013, attack
    for method in ("paper", "pairs") if paired else ("paper",):
        corrected = FPCCorrector(method=method).fit_transform(outputs)
        for attack in ON_SIGNALS:
            assert 0.006 <= attack.score(corrected) <= 0.013, attack


@pytest.mark.filterwarnings("ignore:.*records have fewer than")
@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize("attack", LEARNED, ids=repr)
def test_attacks_that_learn(attack, paired):
    outputs = gaussian_outputs(N_CELLS // 16, 16, effect=0, paired=paired)
    assert 0.007 <= attack.score(outputs) <= 0.013


SHAPES = {
    "continuous": lambda noise: noise,
    "two values": lambda noise: (noise > -0.5) * 0.7,
    "six values": lambda noise: np.clip(np.round(noise), -2, 3) * 0.3,
    "mostly one value": lambda noise: np.minimum(noise, -0.5),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n_models", [16, 64])
@pytest.mark.parametrize(("train_size", "paired"), [(0.5, True), (0.8, False)])
def test_ties_and_uneven_designs_are_right_or_warn(shape, n_models, train_size, paired):
    rng, n_records = np.random.default_rng(0), N_CELLS // n_models
    membership = draw_membership(rng, n_records, n_models, paired, train_size)
    noise = rng.normal(size=membership.shape) + rng.normal(size=(n_records, 1))
    outputs = ModelOutputs.from_signals(SHAPES[shape](noise), membership, paired=paired)
    with warnings.catch_warnings(record=True) as from_correction:
        warnings.simplefilter("always", ReliabilityWarning)
        corrected = FPCCorrector().fit_transform(outputs)
    for attack in ON_SIGNALS:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ReliabilityWarning)
            assert attack.score(outputs) <= 0.013 or caught, attack
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ReliabilityWarning)
            assert attack.score(corrected) <= 0.013 or caught or from_correction, attack
