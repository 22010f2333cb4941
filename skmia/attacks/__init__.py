"""Membership inference attacks. A higher score means "member"."""

from ._base import BaseAttack
from ._function import FunctionAttack
from ._learned import LearnedAttack
from ._lira import LiRAAttack
from ._metric import ModifiedEntropyAttack, ThresholdAttack
from ._prediction import ConfidenceAttack, EntropyAttack
from ._quantile import QuantileAttack
from ._result import AttackResult
from ._rmia import RMIAAttack
from ._stacked import StackedAttack

__all__ = [
    "AttackResult",
    "BaseAttack",
    "ConfidenceAttack",
    "EntropyAttack",
    "FunctionAttack",
    "LearnedAttack",
    "LiRAAttack",
    "ModifiedEntropyAttack",
    "QuantileAttack",
    "RMIAAttack",
    "StackedAttack",
    "ThresholdAttack",
]
