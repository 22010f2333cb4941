"""Measures of leakage, confidence and calibration."""

from ._calibration import expected_calibration_error
from ._confidence import confidence_gap, entropy_gap, prediction_entropy
from ._roc import tpr_at_fpr
from ._scorers import make_tpr_scorer, neg_ece_scorer

__all__ = [
    "confidence_gap",
    "entropy_gap",
    "expected_calibration_error",
    "make_tpr_scorer",
    "neg_ece_scorer",
    "prediction_entropy",
    "tpr_at_fpr",
]
