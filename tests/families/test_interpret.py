"""A family takes one module and one line."""

from pathlib import Path

import pytest

import skmia
from skmia._selection._candidates import list_candidates
from tests.contents.cases import NUMBERS, people

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def machine():
    kind = pytest.importorskip("interpret.glassbox").ExplainableBoostingClassifier
    return kind(
        max_rounds=5, smoothing_rounds=0, outer_bags=1, interactions=0, n_jobs=1
    )


def test_no_other_module_knows_it():
    root = Path(skmia.__file__).parent
    lines = [
        path.relative_to(root).as_posix()
        for path in root.rglob("*.py")
        for line in path.read_text("utf-8").splitlines()
        if path.stem != "interpret" and ("interpret," in line or "EBM" in line)
    ]
    assert lines == ["_families/__init__.py"]


def test_its_file_is_read_and_its_levers_lead_to_one_that_names_nobody(machine):
    X, y = people(1200)
    options = {"access": "model", "n_models": 6, "probes": (), "random_state": 0}
    report = skmia.audit(machine, X[NUMBERS], y, **options)
    assert report.headline.tpr > 0.9
    assert "bins_ names" in str(report.verdict(0.1))
    needed = report.contents["needed"]
    assert needed["term_scores_"]
    assert not needed["histogram_weights_"]
    fewest = {"max_bins": 8}
    assert fewest in list_candidates(machine, "auto")
    coarse = skmia.audit(machine.set_params(**fewest), X[NUMBERS], y, **options)
    assert coarse.headline.tpr < 0.15


def test_what_is_called_not_needed_is_not(machine):
    X, y = people(200)
    report = skmia.audit(machine, X[NUMBERS], y, access="model", n_models=6, probes=())
    before = machine.fit(X[NUMBERS], y).predict_proba(X[NUMBERS])
    for name in report.contents.query("not needed").index:
        delattr(machine, name)
    assert (machine.predict_proba(X[NUMBERS]) == before).all()
