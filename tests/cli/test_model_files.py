"""The boosters' own files, which need no trust, and formats that are not read."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skmia import ModelOutputs
from tests.real_training import boosters

FILES = "--train train.csv --test test.csv --target Outcome --no-cache"


@pytest.fixture
def rows(skmia, people):
    people = people.drop(columns="Joined").fillna({"City": "Köln"})
    people["Outcome"] = (people["Outcome"] == "yes").astype(int)
    shuffled = people[["Outcome", "City", "Age", "Net income"]]
    shuffled[:120].to_csv("train.csv", index=False)
    shuffled[120:].to_csv("test.csv", index=False)
    return people.drop(columns="Outcome").astype({"City": "category"}), people[
        "Outcome"
    ]


def save(name, X, y):
    if name.startswith("xgboost"):
        model = boosters.xgboost(
            n_estimators=50, early_stopping_rounds=2, enable_categorical=True
        )
        model.fit(X[:120], y[:120], eval_set=[(X[120:], y[120:])], verbose=False)
        model.save_model(name)
    elif name.startswith("lightgbm"):
        model = boosters.lightgbm(n_estimators=5).fit(X[:120], y[:120])
        model.booster_.save_model(name)
    else:
        model = boosters.catboost(iterations=5)
        model.fit(X[:120], y[:120], cat_features=["City"])
        model.save_model(name, format=name.rpartition(".")[2])
    return model


@pytest.mark.parametrize(
    "name", ["xgboost.json", "xgboost.ubj", "lightgbm.txt", "catboost.cbm"]
)
def test_a_booster_s_file_needs_no_trust(skmia, rows, name, tmp_path):
    model = save(name, *rows)
    (tmp_path / name).rename("model.bin")
    result = skmia(f"audit-model model.bin {FILES} --out out")
    assert result.status == 0, result.err
    outputs = ModelOutputs.load("out/outputs.npz")
    assert_allclose(outputs.target.proba[:, 0], model.predict_proba(rows[0]), atol=1e-6)
    assert not outputs.caveats


@pytest.mark.parametrize("name", ["xgboost.json", "lightgbm.txt", "catboost.cbm"])
def test_a_file_that_is_cut_short(skmia, rows, name, tmp_path):
    save(name, *rows)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:700])
    result = skmia(f"audit-model {name} {FILES}")
    assert result.status == 2
    assert f"could not be loaded by {name.partition('.')[0]}" in result.err


def test_other_formats_are_named_with_the_way_out(skmia, rows, tmp_path):
    X = rows[0][["Age"]]
    model = boosters.catboost(iterations=2).fit(X, rows[1])
    model.save_model("exported", format="onnx")
    model.save_model("markup", format="pmml")
    boosters.xgboost(n_estimators=2).fit(X, rows[1]).get_booster().dump_model("dump")
    pd.Series(np.arange(3)).to_json("settings.json")
    (tmp_path / "fit.rds").write_bytes(b"\x1f\x8b")
    with zipfile.ZipFile("net.pt", "w") as archive:
        archive.writestr("net/data.pkl", "")
    for name, kind in {
        "exported": "an ONNX model",
        "markup": "a PMML model",
        "dump": "a booster's dump",
        "settings.json": "JSON, but no model",
        "fit.rds": "an R object",
        "net.pt": "a PyTorch file",
    }.items():
        result = skmia(f"audit-model {name} {FILES} --trust")
        assert result.status == 2
        assert f"{name} is {kind}" in result.err
        assert "skmia audit-predictions" in result.err
