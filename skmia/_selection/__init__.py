from ._audited import AuditedClassifier
from ._scoring import best_under_leakage, make_leakage_scorer
from ._search import LeakageSearchCV, NonePasses, search_pool
from ._split import WholePool

__all__ = [
    "AuditedClassifier",
    "LeakageSearchCV",
    "NonePasses",
    "WholePool",
    "best_under_leakage",
    "make_leakage_scorer",
    "search_pool",
]
