"""Programs written against a release keep working, and what it stored keeps opening."""

import json
import pickle
import shutil
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skmia import AuditReport, ModelOutputs, ShadowModels
from skmia._shadow._design import Design
from tests.recipes import FIXTURES
from tests.released import surface

RELEASE = FIXTURES / "release-0.1"
PROMISED = json.loads((RELEASE / "surface.json").read_text())
NUMBERS = dict(np.load(RELEASE / "numbers.npz"))
with zipfile.ZipFile(RELEASE / "pickles.zip") as archive:
    PICKLES = {name: archive.read(name) for name in archive.namelist()}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def is_older(library):
    found, then = (
        v[library].split(".") for v in (surface.versions(), PROMISED["versions"])
    )
    return [*map(int, found[:2])] < [*map(int, then[:2])]


def test_every_call_that_bound_still_binds_and_means_the_same():
    today = surface.signatures()
    assert PROMISED["signatures"].keys() <= today.keys()
    for name, parameters in PROMISED["signatures"].items():
        if parameters is None:
            continue
        positional = [p for p in parameters if p[1].startswith("POSITIONAL")]
        assert today[name][: len(positional)] == positional, name
        assert all(p in today[name] for p in parameters), name
        added = [p for p in today[name] if p not in parameters]
        assert all(default or "VAR" in kind for _, kind, default in added), name


def test_every_flag_keeps_its_default_and_its_choices():
    today = surface.flags()
    for name, flag in PROMISED["flags"].items():
        assert set(flag["choices"] or []) <= set(today[name]["choices"] or []), name
        assert today[name] | {"choices": 0} == flag | {"choices": 0}, name
    commands = {name.split()[0] for name in PROMISED["flags"]}
    added = today.keys() - PROMISED["flags"].keys()
    assert not [n for n in added if today[n]["required"] and n.split()[0] in commands]


@pytest.mark.parametrize("name", PICKLES)
def test_pickles_open_and_answer_as_they_did(name):
    if name.startswith("torch"):
        pytest.importorskip("opacus")
    if is_older("pandas") and b"pandas" in PICKLES[name]:
        pytest.skip("pandas does not read its later pickles")
    pytest.importorskip("numpy._core", reason="numpy 1.26.0 reads no later pickles")
    value = pickle.loads(PICKLES[name])
    for copy in (value, pickle.loads(pickle.dumps(value))):
        assert repr(copy)
        assert_allclose(surface.answers(copy), NUMBERS[name], atol=1e-6)


@pytest.mark.parametrize("name", surface.ATTACKS)
def test_attacks_score_as_they_did(name):
    outputs = ModelOutputs.load(RELEASE / "outputs-forest.npz")
    target = outputs.first_models(6).with_target(
        outputs.proba[:, 7], outputs.membership[:, 7]
    )
    scores = [surface.ATTACKS[name].transform(o) for o in (outputs, target)]
    assert_allclose(np.hstack(scores), NUMBERS[f"scores-{name}"], atol=1e-6)


def test_a_seed_trains_the_models_that_it_did():
    shadows = ShadowModels(surface.FOREST, n_models=8, random_state=0)
    found = shadows.fit_transform(*surface.small_table())
    stored = ModelOutputs.load(RELEASE / "outputs-forest.npz")
    assert_array_equal(found.membership, stored.membership)
    if not is_older("scikit-learn"):
        assert_allclose(found.proba, stored.proba)


def keys(value, prefix=""):
    if isinstance(value, list):
        return {key for item in value for key in keys(item, prefix)} | {prefix}
    if not isinstance(value, dict):
        return {prefix}
    return {key for k, item in value.items() for key in keys(item, f"{prefix}/{k}")}


def test_stored_outputs_give_the_stored_report(tmp_path):
    report = AuditReport(ModelOutputs.load(RELEASE / "outputs-doubtful.npz"), fpr=0.2)
    report.to_json(tmp_path / "report.json")
    found, stored = (
        json.loads(path.read_text())
        for path in (tmp_path / "report.json", RELEASE / "report-trained.json")
    )
    assert keys(stored) <= keys(found)
    assert set(stored["caveats"]) <= set(found["caveats"])
    assert found["provenance"]["seed"] == stored["provenance"]["seed"]
    for name, figure in stored["attacks"].items():
        for key in ("tpr", "tpr_low", "tpr_high", "auc", "reliable"):
            assert found["attacks"][name][key] == pytest.approx(figure[key])


def test_a_stored_cache_is_resumed(tmp_path, monkeypatch):
    X, y = surface.small_table()
    (stored,) = (RELEASE / "cache" / "v1").iterdir()
    # The key holds the libraries' versions, so only with these is it the stored one.
    ShadowModels(surface.FOREST, n_models=2, cache_dir=tmp_path / "new").fit(X, y)
    (key,) = (path.name for path in tmp_path.glob("new/*/*"))
    if surface.versions() == PROMISED["versions"]:
        assert key == stored.name
    shutil.copytree(stored, tmp_path / "old" / "v1" / key)
    monkeypatch.delattr(Design, "untrained")
    shadows = ShadowModels(surface.FOREST, n_models=2, cache_dir=tmp_path / "old")
    outputs = shadows.fit_transform(X, y)
    answer = np.load(stored / str(shadows.seed_) / "1.npz")["answer"]
    assert_array_equal(outputs.proba[:, 1], answer)
