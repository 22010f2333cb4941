"""Without --trust, only a skops with no known holes may vouch for a file."""

import tomllib
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression

from skmia._cli import _model_files

skops_io = pytest.importorskip("skops.io")


@pytest.fixture
def saved(tmp_path, table):
    model = LogisticRegression().fit(*table)
    skops_io.dump(model, tmp_path / "model.skops")
    return tmp_path / "model.skops", model


@pytest.mark.parametrize("version", ["0.9.0", "0.11.0", "0.14.0", "0.15.dev0"])
def test_an_old_skops_needs_trust(saved, monkeypatch, version):
    monkeypatch.setattr("skops.__version__", version)
    with pytest.raises(ValueError, match=f"skops {version} .*skops>=0.15.*--trust"):
        _model_files.load_model(saved[0], trust=False)
    assert_array_equal(_model_files.load_model(saved[0], True).coef_, saved[1].coef_)


@pytest.mark.parametrize("version", ["0.15.0", "0.100.0", "1.0.0"])
def test_a_mended_skops_needs_none(saved, monkeypatch, version):
    monkeypatch.setattr("skops.__version__", version)
    assert_array_equal(_model_files.load_model(saved[0], False).coef_, saved[1].coef_)


def test_the_extra_installs_a_mended_skops():
    text = (Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8")
    extra = tomllib.loads(text)["project"]["optional-dependencies"]["files"]
    assert f"skops>={_model_files.MENDED_SKOPS}" in extra
