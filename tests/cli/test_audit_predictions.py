import json
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import ExtraTreesClassifier

from skmia import ModelOutputs

COMMAND = "audit-predictions --train train.csv --test test.csv --target Outcome"
FEATURES = ["--drop", "Age", "Net income", "City", "Joined"]


@pytest.fixture
def proba(skmia, people):
    X = people[["Age", "Net income"]].fillna(0)
    model = ExtraTreesClassifier(50, random_state=0).fit(
        X[:120], people["Outcome"][:120]
    )
    proba = model.predict_proba(X)
    rows = people.assign(p_yes=proba[:, 1], p_no=proba[:, 0])
    rows[:120].to_csv("train.csv", index=False)
    rows[120:].to_csv("test.csv", index=False)
    return proba


def test_with_features_a_recipe_is_guessed(skmia, proba):
    result = skmia(f"{COMMAND} --proba p_yes p_no --limit 0.2 --out out")
    assert result.status == 1, result.err
    assert "recipe is not known" in result.out
    outputs = ModelOutputs.load("out/outputs.npz")
    assert outputs.shape == (240, 6)
    assert_allclose(outputs.target.proba[:, 0], proba, atol=1e-12)


def test_answers_alone_can_fail_a_gate_and_never_pass_one(skmia, proba):
    line = f"{COMMAND} --proba p_no,p_yes --fpr 0.3"
    assert skmia(f"{line} --limit 0.4", *FEATURES).status == 1
    assert skmia(f"{line} --fail-above 1", *FEATURES).status == 1
    assert skmia(f"{line} --limit 1 --out out --group-by City", *FEATURES).status == 3
    report = json.loads(Path("out/report.json").read_text())
    assert (report["n_models"], list(report["by_group"])) == (0, ["City"])
    assert len(pd.read_csv("out/records.csv")) == 240
    assert skmia("score out --fpr 0.3 --limit 1").status == 3


def test_a_column_of_answers_that_is_left_among_the_features(skmia, proba):
    result = skmia(f"{COMMAND} --proba p_yes --shadow-model logistic --limit 1")
    assert result.status == 3
    assert "'p_no' repeats the model's answers" in " ".join(result.out.split())


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--proba", "Age"], "must be probabilities"),
        (["--proba", "City"], "--proba: 'City' holds"),
        (["--proba", "p_no,p_yes", "--shadow-model", "mlp", *FEATURES], "have none"),
    ],
)
def test_mistakes_are_named(skmia, proba, more, message):
    result = skmia(COMMAND, *more)
    assert result.status == 2
    assert message in result.err
