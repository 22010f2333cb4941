"""Release less than the full probabilities."""

import numpy as np
from scipy.special import ndtri

from .._utils.typing import Array, Estimator, Seed, Table
from .._utils.validation import check_count, check_number, check_option
from ._base import OutputDefense


class ConfidenceMasker(OutputDefense):
    """Release only the label, the top classes, or rounded or noisy probabilities.

    Whether a prediction is right still leaks: judge it with `compare_defenses`.

    Parameters
    ----------
    estimator : classifier
        The model to defend; a trained one goes in `FrozenEstimator`.
    method : {"label", "top_k", "round", "noise"}, default="label"
        What is released. Rows are scaled to sum to 1 again.
    k : int, default=2
        For "top_k", how many classes keep their probability. With as many as there
        are classes, nothing is masked.
    decimals : int, default=1
        For "round", how many decimals are kept.
    noise_scale : float, default=0.1
        For "noise", the standard deviation added to each probability. The label is
        kept. A repeated query gets the same noise, but a slightly changed one gets
        new noise, which a patient attacker can average away.
    random_state : int, RandomState or Generator, optional
        The key of the noise. Keep it secret.

    Attributes
    ----------
    estimator_ : classifier
        The fitted, undefended model. Serve this wrapper, not that.
    classes_ : ndarray of shape (n_classes,)
        The class of each column.
    """

    def __init__(
        self,
        estimator: Estimator,
        *,
        method: str = "label",
        k: int = 2,
        decimals: int = 1,
        noise_scale: float = 0.1,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.k = k
        self.decimals = decimals
        self.noise_scale = noise_scale
        self.random_state = random_state

    def _check_parameters(self) -> None:
        check_option(self.method, "method", ("label", "top_k", "round", "noise"))
        check_count(self.k, "k")
        check_count(self.decimals, "decimals", 0)
        check_number(self.noise_scale, "noise_scale")

    def _release(self, proba: Array, X: Table) -> Array:
        rows, top = np.arange(len(proba)), proba.argmax(axis=1)
        if self.method == "round":
            masked = proba.round(self.decimals)
            # With many classes, all may round to 0.
            masked[rows, top] = np.maximum(masked[rows, top], 10.0**-self.decimals)
        elif self.method == "noise":
            noise = ndtri(self._uniforms(X, proba.shape[1]))
            masked = np.abs(proba + self.noise_scale * noise)
            rival = masked.argmax(axis=1)
            masked[rows, top], masked[rows, rival] = (
                masked[rows, rival],
                masked[rows, top],
            )
        else:
            place = np.argsort(np.argsort(-proba, kind="stable"))
            masked = proba * (place < (1 if self.method == "label" else self.k))
        return masked / masked.sum(axis=1, keepdims=True)
