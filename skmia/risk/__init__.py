"""Which records and groups are exposed, and whether a claimed epsilon can hold."""

from ._canaries import audit_epsilon
from ._epsilon import epsilon_lower_bound
from ._groups import leakage_by_group, most_exposed
from ._records import privacy_risk_scores

__all__ = [
    "audit_epsilon",
    "epsilon_lower_bound",
    "leakage_by_group",
    "most_exposed",
    "privacy_risk_scores",
]
