"""Plots, as displays that hold computed arrays and can be drawn again."""

from ._calibration import MembershipHistogramDisplay, ReliabilityDisplay
from ._defenses import RiskCoverageDisplay, TradeOffDisplay
from ._effects import ColumnEffectsDisplay
from ._records import RecordFPRDisplay, RecordRiskDisplay
from ._roc import AttackROCDisplay, ModelCountDisplay

__all__ = [
    "AttackROCDisplay",
    "ColumnEffectsDisplay",
    "MembershipHistogramDisplay",
    "ModelCountDisplay",
    "RecordFPRDisplay",
    "RecordRiskDisplay",
    "ReliabilityDisplay",
    "RiskCoverageDisplay",
    "TradeOffDisplay",
]
