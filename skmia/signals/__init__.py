"""Signals for `ShadowModels(signal=...)`: one number per record, higher for members.

Each is a callable `signal(model, X, y)`, and can be passed by name.
"""

from ._neighbours import Neighbours
from ._radius import RobustnessRadius
from ._simple import disagreement, entropy, residual

__all__ = ["Neighbours", "RobustnessRadius", "disagreement", "entropy", "residual"]
