"""The audits, their report, and the decision that rests on it."""

from ._brief import Brief
from ._compare import compare
from ._predictions import audit_predictions
from ._records import write_records
from ._report import AuditReport, restate, summary_of
from ._run import audit, audit_model
from ._text import fill

__all__ = [
    "AuditReport",
    "Brief",
    "audit",
    "audit_model",
    "audit_predictions",
    "compare",
    "fill",
    "restate",
    "summary_of",
    "write_records",
]
