"""The plain network."""

from collections.abc import Callable, Sequence
from typing import Any

from .._utils.typing import Seed
from ._base import BaseNetwork


class NeuralClassifier(BaseNetwork):
    """A network trained with Adam on exactly the rows given, none held out.

    It needs the `torch` extra. `ShadowModels` and `DeepEnsembleClassifier` train
    many of the default network at once, as one stacked network.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int, default=(64,)
        The widths of the default network, a ReLU perceptron.
    module : callable, optional
        `module(n_features, n_classes)` makes a new `torch.nn.Module` that returns
        logits, in place of the default network.
    dropout : float, default=0.0
        The share of the default network's hidden units dropped in training.
    n_epochs : int, default=50
        How many passes are made over the rows.
    batch_size : int, default=32
        How many rows make one step.
    learning_rate : float, default=0.003
        Adam's step size.
    weight_decay : float, default=0.0
        The L2 penalty.
    device : str, default="auto"
        "cpu", "cuda", or "auto" for a GPU if there is one.
    random_state : int, RandomState or Generator, optional
        The seed of the initial weights, the batches and the dropout.

    Attributes
    ----------
    module_ : torch.nn.Module
        The trained network. It rests on the CPU, so that a pickle opens anywhere,
        and in float64, so that a row's prediction does not depend on its batch.
    classes_ : ndarray of shape (n_classes,)
        The class of each column.

    See Also
    --------
    skmia.uncertainty.MCDropoutClassifier : The same, with uncertainty.
    skmia.defenses.DPSGDClassifier : The same, with differential privacy.

    Notes
    -----
    Read more in the :doc:`guide </guide/recipe>`.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(200, random_state=0)
    >>> NeuralClassifier(n_epochs=10, random_state=0).fit(X, y).score(X, y) > 0.8
    True
    """

    def __init__(
        self,
        *,
        hidden_layer_sizes: Sequence[int] = (64,),
        module: Callable[[int, int], Any] | None = None,
        dropout: float = 0.0,
        n_epochs: int = 50,
        batch_size: int = 32,
        learning_rate: float = 0.003,
        weight_decay: float = 0.0,
        device: str = "auto",
        random_state: Seed = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.module = module
        self.dropout = dropout
        self.n_epochs = n_epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.device = device
        self.random_state = random_state

    def _is_stackable(self) -> bool:
        return self.module is None
