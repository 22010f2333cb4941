"""An audit with a limit stops once its verdict is settled."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import stats
from sklearn.ensemble import RandomForestClassifier

import skmia
from skmia import AuditReport, ModelOutputs
from tests.recipes import Shifted

X, y = np.arange(1200)[:, None], np.arange(1200) % 2
PLAIN = {"probes": (), "random_state": 0}


def tpr_at(effect):
    return stats.norm.sf(stats.norm.isf(0.01) - effect)


@pytest.fixture
def fits(monkeypatch):
    sizes, fit = [], Shifted.fit
    monkeypatch.setattr(
        Shifted, "fit", lambda self, X, y: sizes.append(len(X)) or fit(self, X, y)
    )
    return sizes


def test_a_clear_fail_takes_six_models_and_can_never_pass(fits, tmp_path):
    report = skmia.audit(Shifted(3), X, y, max_tpr=0.05, **PLAIN)
    assert fits == [600] * 6
    assert report.verdict(0.05).status == "fail"
    assert "stopped after 6 models" in " ".join(str(report).split())
    report.outputs.save(tmp_path / "outputs")
    for own in (report, AuditReport(ModelOutputs.load(tmp_path / "outputs"))):
        assert "without max_tpr" in str(own.verdict(0.95))


def test_a_clear_pass_trains_no_model_twice_and_allows_for_the_full_attack(fits):
    report = skmia.audit(Shifted(0.4), X, y, max_tpr=0.1, **PLAIN)
    assert sorted(fits) == [600] * 12 + [1200]
    assert report.verdict(0.1)
    assert report.headline.tpr_high > tpr_at(0.4)
    assert report.headline.tpr_high > 1.3 * report.results["stacked"].tpr_interval()[1]
    names = {"skmia": skmia, "estimator": Shifted(0.4), "X": X, "y": y}
    assert eval(report.outputs.provenance["command"], names).headline == report.headline


def test_a_close_call_is_the_audit_without_a_limit():
    whole = skmia.audit(Shifted(1), X, y, n_models=24, **PLAIN)
    limit = whole.headline.tpr
    limited = skmia.audit(Shifted(1), X, y, n_models=24, max_tpr=limit, **PLAIN)
    assert limited.headline == whole.headline


def test_an_early_look_s_upper_end_is_above_the_best_attack_s_tpr():
    for seed, effect in enumerate([0.5, 1, 1.5, 2]):
        options = PLAIN | {"random_state": seed}
        report = skmia.audit(Shifted(effect), X[:600], y[:600], max_tpr=0.95, **options)
        assert report.outputs.shape[1] == 12
        assert report.headline.tpr_high > tpr_at(effect)


@pytest.mark.filterwarnings("ignore::skmia.exceptions.ReliabilityWarning")
def test_the_first_look_asks_once_and_the_last_is_redrawn(table):
    X, y = table
    model = RandomForestClassifier(5, random_state=0).fit(X[:150], y[:150])
    split, options = (
        (X[:150], y[:150], X[150:], y[150:]),
        {"fpr": 0.1, "random_state": 0},
    )
    first = skmia.audit_model(model, *split, max_tpr=0.11, **options)
    assert (first.outputs.shape[1], first.outputs.provenance["probes"]) == (6, [])
    whole = skmia.audit_model(model, *split, n_models=32, **options)
    last = skmia.audit_model(
        model, *split, n_models=32, max_tpr=whole.headline.tpr, **options
    )
    assert_array_equal(last.outputs.redrawn.signals, whole.outputs.redrawn.signals)


def test_a_limit_in_percent_is_refused_before_training(fits):
    with pytest.raises(ValueError, match="max_tpr.*0.01 means 1%"):
        skmia.audit(Shifted(), X, y, max_tpr=5)
    assert not fits
