from ._report import AuditReport
from ._run import audit, audit_model

__all__ = ["AuditReport", "audit", "audit_model"]
