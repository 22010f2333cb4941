"""Models that say how unsure they are, and why."""

from ._decomposition import Uncertainty, decompose_uncertainty
from ._ensemble import DeepEnsembleClassifier
from ._networks import BayesianClassifier, MCDropoutClassifier

__all__ = [
    "BayesianClassifier",
    "DeepEnsembleClassifier",
    "MCDropoutClassifier",
    "Uncertainty",
    "decompose_uncertainty",
]
