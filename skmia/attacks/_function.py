"""An attack from a function."""

from collections.abc import Callable

from numpy.typing import ArrayLike

from .._outputs import ModelOutputs
from ._base import BaseAttack


class FunctionAttack(BaseAttack):
    """Make an attack of a function that scores outputs.

    Parameters
    ----------
    func : callable
        `func(outputs)` gives scores of shape (n_records, n_targets), higher for
        members; see `BaseAttack.score_records`.
    fpr : float, default=0.01
        The false-positive rate for `fit` and `score`.

    Attributes
    ----------
    threshold_ : float
        Scores above it are guessed to be members.

    See Also
    --------
    BaseAttack : For an attack with parameters of its own.

    Notes
    -----
    Read more in the :doc:`guide </guide/extend>`.

    Examples
    --------
    >>> from skmia import ModelOutputs
    >>> outputs = ModelOutputs.from_signals([[3, 1], [5, 6]], [[1, 0], [0, 1]])
    >>> FunctionAttack(lambda outputs: outputs.targets.signals).evaluate(outputs).auc
    0.75
    """

    def __init__(
        self, func: Callable[[ModelOutputs], ArrayLike], *, fpr: float = 0.01
    ) -> None:
        self.func = func
        self.fpr = fpr

    def score_records(self, outputs: ModelOutputs) -> ArrayLike:
        """Call `func` on the outputs."""
        return self.func(outputs)
