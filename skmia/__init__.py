"""Measure how much a trained model gives away about who was in its training data."""

from . import attacks, datasets, exceptions, metrics, risk, signals
from ._audit import (
    AuditReport,
    audit,
    audit_model,
    audit_predictions,
    audit_synthetic,
    compare,
)
from ._fpc import FPCCorrector
from ._function import FunctionClassifier
from ._outputs import ModelOutputs
from ._pipeline import evaluate
from ._selection import (
    AuditedClassifier,
    LeakageSearchCV,
    WholePool,
    best_under_leakage,
    make_leakage_scorer,
)
from ._shadow import ShadowModels
from ._stripping import strip
from ._temperature import TemperatureScaler
from ._version import __version__
from .attacks import (
    AttackResult,
    ConfidenceAttack,
    EntropyAttack,
    LiRAAttack,
    RMIAAttack,
)

__all__ = [
    "AttackResult",
    "AuditReport",
    "AuditedClassifier",
    "ConfidenceAttack",
    "EntropyAttack",
    "FPCCorrector",
    "FunctionClassifier",
    "LeakageSearchCV",
    "LiRAAttack",
    "ModelOutputs",
    "RMIAAttack",
    "ShadowModels",
    "TemperatureScaler",
    "WholePool",
    "__version__",
    "attacks",
    "audit",
    "audit_model",
    "audit_predictions",
    "audit_synthetic",
    "best_under_leakage",
    "compare",
    "datasets",
    "evaluate",
    "exceptions",
    "make_leakage_scorer",
    "metrics",
    "risk",
    "signals",
    "strip",
]
