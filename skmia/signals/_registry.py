"""Signals by name."""

from .._utils.typing import Signal
from ._radius import RobustnessRadius
from ._simple import disagreement, entropy, residual

_BY_NAME: dict[str, Signal] = {
    "disagreement": disagreement,
    "entropy": entropy,
    "residual": residual,
    "robustness_radius": RobustnessRadius(),
}


def find_signal(signal: str | Signal | None) -> Signal | None:
    if signal is None or callable(signal):
        return signal
    if signal not in _BY_NAME:
        raise ValueError(
            f"signal must be a callable signal(model, X, y) or one of "
            f"{sorted(_BY_NAME)}; got {signal!r}."
        )
    return _BY_NAME[signal]


def name_of(signal: object) -> str:
    return getattr(signal, "__name__", type(signal).__name__)
