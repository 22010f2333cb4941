"""Public benchmark tables, downloaded once and checked."""

from ._uci import fetch_adult, fetch_german_credit

__all__ = ["fetch_adult", "fetch_german_credit"]
