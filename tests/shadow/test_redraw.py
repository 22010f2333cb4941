"""References redrawn around one trained model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin

import skmia
from skmia._shadow import Pool, Settings, Split, run_around
from skmia.attacks import StackedAttack

pytestmark = pytest.mark.filterwarnings("ignore::skmia.exceptions.ReliabilityWarning")
N = 600
X, y = np.arange(N)[:, None], np.arange(N) % 2
# How training on each record moves the signal of every other.
SPILL = np.random.default_rng(0).normal(size=(N, N)) / np.sqrt(N)


class Entangled(ClassifierMixin, BaseEstimator):
    """All of a signal's noise comes from which other records were trained on."""

    def fit(self, X, y):
        self.classes_, is_member = np.arange(2), np.isin(np.arange(N), X[:, 0])
        self.signals_ = 1.2 * is_member + SPILL @ (2 * is_member - 1) * 0.8
        return self

    def decision_function(self, X):
        return self.signals_[X[:, 0]] * (2 * (X[:, 0] % 2) - 1)


def audit(**options):
    train, test = np.split(np.random.default_rng(0).permutation(N), 2)
    split = X[train], y[train], X[test], y[test]
    options = {"probes": (), "fpr": 0.05, "random_state": 0} | options
    return skmia.audit_model(Entangled().fit(*split[:2]), *split, **options)


def test_it_finds_more_with_as_many_models_and_the_outputs_repeat_it(tmp_path):
    blind, redrawn = audit(rounds=0), audit()
    assert redrawn.headline.auc > blind.headline.auc + 0.01
    assert (redrawn.outputs.shape, redrawn.outputs.redrawn.shape) == ((N, 16), (N, 16))
    assert "64 shadow models" in str(redrawn)
    redrawn.outputs.save(tmp_path / "run")
    again = skmia.AuditReport(skmia.ModelOutputs.load(tmp_path / "run"), fpr=0.05)
    assert again.headline == redrawn.headline


def test_it_never_reads_the_true_membership():
    is_member = np.arange(N) < N // 2
    model, pool = Entangled().fit(X[is_member], None), Pool.of(X, y)
    settings = Settings(n_models=44, rounds=2, random_state=0)
    true, false = (
        run_around(model, Split(pool, members), settings).outputs
        for members in (is_member, np.random.default_rng(0).permutation(is_member))
    )
    assert_array_equal(true.redrawn.signals, false.redrawn.signals)
    assert_allclose(StackedAttack().transform(true), StackedAttack().transform(false))


def test_the_budget(table):
    assert audit(n_models=30).outputs.redrawn is None
    with pytest.raises(ValueError, match="rounds=1 needs n_models of at least 24"):
        audit(n_models=16, rounds=1)
    with pytest.raises(ValueError, match="rounds"):
        audit(rounds=-1)
