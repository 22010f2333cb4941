"""What shadow models can be asked, besides their probabilities.

A signal takes the place of the probabilities: `signal(model, X, y)` gives one number
per record, higher for members, and can be passed by name. A probe comes on top:
`probe(model, X, y)` gives a dict of such arrays, in any direction.
"""

from ._neighbours import Neighbours
from ._radius import RobustnessRadius
from ._simple import disagreement, entropy, residual
from ._splits import TreeSplits

__all__ = [
    "Neighbours",
    "RobustnessRadius",
    "TreeSplits",
    "disagreement",
    "entropy",
    "residual",
]
