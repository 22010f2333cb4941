"""Helpers that look into, copy, fit and ask users' estimators."""
