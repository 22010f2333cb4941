"""Warnings and errors that skmia raises."""

__all__ = ["ReliabilityWarning", "ShadowFitError"]


class ReliabilityWarning(UserWarning):
    """The data cannot support the figure that was asked for."""


class ShadowFitError(ValueError):
    """A shadow model could not be trained or queried."""
