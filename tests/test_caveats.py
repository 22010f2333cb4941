"""A doubt is never lost, whichever way the figure is reached."""

import json
import pickle

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import skmia
from skmia import AuditReport, FPCCorrector, ModelOutputs, ShadowModels, attacks, risk
from skmia._cli import main
from skmia.exceptions import ReliabilityWarning
from skmia.metrics import make_tpr_scorer
from tests.recipes import FIXTURES
from tests.simulate import gaussian_outputs

quiet = pytest.mark.filterwarnings("ignore::skmia.exceptions.ReliabilityWarning")
ATTACKS = [
    attacks.LiRAAttack(),
    attacks.RMIAAttack(),
    attacks.ThresholdAttack(),
    attacks.FunctionAttack(lambda outputs: outputs.targets.signals),
]


@pytest.fixture
def copied(table):
    return np.tile(table[0][:80], (4, 1)), np.tile(table[1][:80], 4)


@pytest.fixture
def doubtful(copied):
    with pytest.warns(ReliabilityWarning, match="copies"):
        return ShadowModels(GaussianNB(), n_models=12).fit_transform(*copied)


def take_step(outputs, rng, path):
    def saved():
        outputs.save(path)
        return ModelOutputs.load(path)

    steps = [
        saved,
        lambda: pickle.loads(pickle.dumps(outputs)),
        lambda: outputs[rng.permutation(len(outputs))[:-9]],
        lambda: outputs[3:],
        lambda: outputs.references,
    ]
    if not outputs.corrected:
        last = outputs.signals[:, -1], outputs.membership[:, -1]
        steps.append(lambda: outputs.first_models(max(6, outputs.shape[1] - 2)))
        steps.append(lambda: outputs.with_target(*last))
        steps.append(lambda: FPCCorrector().fit_transform(outputs.references))
    return steps[rng.integers(len(steps))]()


@quiet
@pytest.mark.parametrize("seed", range(12))
def test_any_chain_of_steps_keeps_the_caveats(doubtful, seed, tmp_path, capsys):
    (caveat,), rng, path = doubtful.caveats, np.random.default_rng(seed), tmp_path / "o"
    outputs = doubtful
    for _ in range(rng.integers(1, 7)):
        outputs = take_step(outputs, rng, path)
        assert [c.direction for c in outputs.caveats if c == caveat] == ["too low"]
    attack = ATTACKS[seed % len(ATTACKS)]
    result = pickle.loads(pickle.dumps(attack.evaluate(outputs)))
    assert caveat in result.caveats(0.1)
    table = risk.leakage_by_group(result, outputs.labels, fpr=0.1)
    assert caveat in table.attrs["caveats"]
    assert not table["reliable"].any()
    for score in (attack.score, lambda _: result.tpr(0.1)):
        with pytest.warns(ReliabilityWarning, match="copies"):
            score(outputs)
    if not outputs.corrected:
        outputs.save(path)
        line = ["score", str(path), "--fpr", "0.1"]
        assert main([*line, "--fail-above", "1"]) == 1
        assert "copies" in capsys.readouterr().out
        assert main([*line, "--limit", "1"]) == 3


@quiet
def test_every_route_gives_the_same_caveats(copied, doubtful, tmp_path):
    report = AuditReport(doubtful, fpr=0.1)
    direct = skmia.audit(GaussianNB(), *copied, n_models=6, fpr=0.1)
    assert report.headline.caveats == direct.headline.caveats == doubtful.caveats
    assert not report.summary()["reliable"].any()
    assert not report.most_exposed["reliable"].any()
    assert report.risk.attrs["caveats"] == doubtful.caveats
    report.to_json(tmp_path / "report.json")
    stored = json.loads((tmp_path / "report.json").read_text())
    assert stored["headline"]["caveats"] == list(doubtful.caveats)
    pipeline = make_pipeline(ShadowModels(GaussianNB(), n_models=6), ATTACKS[0])
    pipeline.fit(*copied)
    with pytest.warns(ReliabilityWarning, match="copies"):
        make_tpr_scorer(0.1)(pipeline, copied[0])


def test_an_audit_warns_of_each_caveat_once(copied):
    with pytest.warns(ReliabilityWarning) as caught:
        report = skmia.audit(GaussianNB(), *copied, n_models=6, fpr=0.1)
    assert [str(warning.message) for warning in caught] == report.caveats
    assert caught[0].filename == __file__


def test_outputs_stored_without_caveats_get_those_that_the_arrays_show():
    copies, plain = (
        ModelOutputs.load(FIXTURES / "release-0.1" / f"outputs-{name}.npz")
        for name in ("copies", "forest")
    )
    assert "look like copies" in copies.caveats[0]
    assert not AuditReport(copies, fpr=0.2).headline.reliable
    assert plain.caveats == ()


def test_a_target_s_caveats_end_with_that_target():
    outputs = gaussian_outputs(effect=2)
    proba, is_member = outputs.proba[:, -1], outputs.membership[:, -1]
    swapped = outputs.first_models(14).with_target(proba, ~is_member)
    assert "swapped" in swapped[:300].caveats[0]
    assert swapped.with_target(proba, is_member).caveats == ()


@pytest.mark.parametrize("n_members", [3, 60])
def test_a_few_members_are_no_reliable_audit(n_members):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(700, 3)), np.arange(700) % 2
    train, test = (X[:n_members], y[:n_members]), (X[n_members:], y[n_members:])
    model = RandomForestClassifier(3, random_state=0).fit(*train)
    with pytest.warns(ReliabilityWarning) as caught:
        report = skmia.audit_model(model, *train, *test, n_models=6, probes=())
    assert any(f"on {n_members} members" in str(w.message) for w in caught)
    assert report.verdict(1).status == "inconclusive"
