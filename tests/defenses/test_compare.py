import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator

from skmia import ShadowModels
from skmia.attacks import StackedAttack
from skmia.defenses import (
    ConfidenceMasker,
    ConformalClassifier,
    SelectiveClassifier,
    compare_defenses,
)
from skmia.defenses._views import AllViews
from skmia.exceptions import ReliabilityWarning
from skmia.plotting import RiskCoverageDisplay, TradeOffDisplay
from skmia.uncertainty import DeepEnsembleClassifier

FOREST = RandomForestClassifier(10)
X, y = make_classification(400, 6, flip_y=0.3, random_state=0)
OPTIONS = {"n_models": 8, "fpr": 0.05, "random_state": 0}


@pytest.fixture(scope="module")
def comparison():
    recipes = {
        "plain": FOREST,
        "labels": ConfidenceMasker(FOREST),
        "selective": SelectiveClassifier(FOREST, coverage=0.5),
        "conformal": ConformalClassifier(FOREST, alpha=0.2),
    }
    return compare_defenses(recipes, X, y, n_queries=10, **OPTIONS)


def test_figures_equal_those_of_a_plain_run(comparison):
    outputs = ShadowModels(FOREST, n_models=8, random_state=0).fit_transform(X, y)
    row = comparison.loc["plain"]
    assert row["attack"] == "probabilities"
    assert row["tpr"] == row["tpr_trained"] == StackedAttack(fpr=0.05).score(outputs)
    is_right = outputs.proba.argmax(axis=2) == y[:, None]
    assert row["accuracy"] == pytest.approx(
        is_right[~outputs.membership].mean(), abs=0.01
    )
    assert (row["coverage"], row["rank"]) == (1, 4)


def test_defences_are_not_flattered(comparison):
    assert comparison.loc["labels", "tpr_low"] > 3 * OPTIONS["fpr"]
    selective = comparison.loc["selective"]
    assert selective["coverage"] == pytest.approx(0.45, abs=0.1)
    assert selective["tpr_trained"] > selective["tpr"] > selective["tpr_low"] > 0.05
    assert 0.78 < comparison.loc["conformal", "set_coverage"] < 0.92


def test_a_tpr_of_zero_from_ties_is_marked_and_not_ranked():
    constant = {"constant": DummyClassifier(strategy="constant", constant=0)}
    with pytest.warns(ReliabilityWarning, match="constant: Tied scores"):
        table = compare_defenses(constant, X, y, n_queries=None, **OPTIONS)
    assert table.loc["constant", "tied"]
    assert pd.isna(table.loc["constant", "rank"])
    display = TradeOffDisplay.from_comparison(table, ax=Figure().subplots())
    assert "constant (ties: not safe)" in display.ax_.get_legend_handles_labels()[1]


def test_disagreement_is_tried_where_it_exists():
    views = AllViews.of(DeepEnsembleClassifier(FOREST), X, y, 10)
    assert list(dict(views.extras)) == ["labels", "disagreement"]
    with pytest.raises(ValueError, match="without FrozenEstimator"):
        compare_defenses({"a": ConfidenceMasker(FrozenEstimator(FOREST))}, X, y)


def test_plots(comparison):
    display = TradeOffDisplay.from_comparison(comparison, ax=Figure().subplots())
    points = [list(bar.lines[0].get_xydata()[0]) for bar in display.ax_.containers]
    assert points == comparison[["accuracy", "tpr"]].to_numpy().tolist()
    selective = SelectiveClassifier(FOREST).fit(X, y)
    display = RiskCoverageDisplay.from_estimator(selective, ax=Figure().subplots())
    assert (
        display.ax_.lines[0].get_ydata().tolist()
        == selective.risk_coverage_["risk"].tolist()
    )
