"""Measures of leakage, confidence and calibration."""

from ._calibration import (
    expected_calibration_error,
    maximum_calibration_error,
    reliability_curve,
)
from ._confidence import confidence_gap, entropy_gap, prediction_entropy
from ._debiased import debiased_calibration_error
from ._roc import tpr_at_fpr
from ._scorers import make_calibration_scorer, make_tpr_scorer, neg_ece_scorer

__all__ = [
    "confidence_gap",
    "debiased_calibration_error",
    "entropy_gap",
    "expected_calibration_error",
    "make_calibration_scorer",
    "make_tpr_scorer",
    "maximum_calibration_error",
    "neg_ece_scorer",
    "prediction_entropy",
    "reliability_curve",
    "tpr_at_fpr",
]
