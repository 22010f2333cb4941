"""Every defence on Adult and German Credit (1,000 rows each), at 1% FPR."""

import sys
from pathlib import Path

import pandas as pd

from skmia import TemperatureScaler, defenses, uncertainty
from skmia.datasets import fetch_german_credit
from skmia.neural import NeuralClassifier
from skmia.plotting import TradeOffDisplay

from common import adult, one_hot

NET = NeuralClassifier()
RECIPES = {
    "plain network": NET,
    "temperature scaling": TemperatureScaler(NET),
    "MC dropout": uncertainty.MCDropoutClassifier(),
    "deep ensemble": uncertainty.DeepEnsembleClassifier(NET),
    "Bayesian network": uncertainty.BayesianClassifier(),
    "label only": defenses.ConfidenceMasker(NET),
    "rounded": defenses.ConfidenceMasker(NET, method="round"),
    "noisy": defenses.ConfidenceMasker(NET, method="noise"),
    "entropy floor": defenses.EntropyThresholder(NET),
    "refuse confident": defenses.SelectiveClassifier(NET),
    "refuse uncertain": defenses.SelectiveClassifier(NET, reject="uncertain"),
    "conformal sets": defenses.ConformalClassifier(NET),
    "entropy monitor": defenses.EntropyMonitor(NET),
    "risk filter": defenses.RiskFilter(NET, n_models=8, audit_again=False),
    "adversarial": defenses.AdversarialRegularizationClassifier(),
    "entropy-gap penalty": defenses.AdversarialRegularizationClassifier(
        penalty="entropy_gap"
    ),
    "DP-SGD, epsilon 8": defenses.DPSGDClassifier(8),
    "DP-SGD, epsilon 1": defenses.DPSGDClassifier(1),
}

if __name__ == "__main__":
    credit = fetch_german_credit()
    data = {"adult": adult(1000), "credit": (one_hot(credit.data), credit.target)}
    for name, (X, y) in data.items():
        table = defenses.compare_defenses(RECIPES, X, y, n_jobs=-1, random_state=0)
        majority = pd.Series(y).value_counts(normalize=True).max()
        print(f"{name} (majority class: {majority:.3f})\n{table.round(3).to_string()}")
        if len(sys.argv) > 1:  # a folder for the plots
            figure = TradeOffDisplay.from_comparison(table).figure_
            figure.savefig(Path(sys.argv[1], f"defenses-{name}.png"))
