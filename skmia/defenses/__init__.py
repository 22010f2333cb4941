"""Defences as classifiers, and their comparison against an attacker who knows them."""

from ._adversarial import AdversarialRegularizationClassifier
from ._boosting import PrivateBoostingClassifier, PrivateBoostingRegressor
from ._compare import compare_defenses
from ._conformal import ConformalClassifier
from ._dpsgd import DPSGDClassifier
from ._entropy import EntropyThresholder, SelectiveClassifier
from ._filter import RiskFilter
from ._masker import ConfidenceMasker
from ._monitor import EntropyMonitor

__all__ = [
    "AdversarialRegularizationClassifier",
    "ConfidenceMasker",
    "ConformalClassifier",
    "DPSGDClassifier",
    "EntropyMonitor",
    "EntropyThresholder",
    "PrivateBoostingClassifier",
    "PrivateBoostingRegressor",
    "RiskFilter",
    "SelectiveClassifier",
    "compare_defenses",
]
