"""Membership inference attacks. A higher score means "member"."""

from ._lira import LiRAAttack
from ._metric import ConfidenceAttack, EntropyAttack, ThresholdAttack
from ._result import AttackResult
from ._rmia import RMIAAttack

__all__ = [
    "AttackResult",
    "ConfidenceAttack",
    "EntropyAttack",
    "LiRAAttack",
    "RMIAAttack",
    "ThresholdAttack",
]
