"""Release less than the full probabilities."""

import numpy as np
from scipy.special import ndtri

from .._utils.typing import Array, Estimator, Seed, Table
from .._utils.validation import check_count, check_number, check_option
from ._base import OutputDefense


class ConfidenceMasker(OutputDefense):
    """Release only the label, the top classes, or rounded or noisy probabilities.

    `predict` gives the estimator's own decisions, also with a threshold of its own.
    Whether a prediction is right still leaks: judge it with `compare_defenses`.

    Parameters
    ----------
    estimator : classifier
        The model to defend; a trained one goes in `FrozenEstimator`.
    method : {"label", "top_k", "round", "noise"}, default="label"
        What is released. Rows are scaled to sum to 1 again. The label is the class
        that the estimator decides on, and it is always among the top `k`.
    k : int, default=2
        For "top_k", how many classes keep their probability. With as many as there
        are classes, nothing is masked.
    decimals : int, default=1
        For "round", how many decimals are kept.
    noise_scale : float, default=0.1
        For "noise", the standard deviation added to each probability. The most
        probable class stays so. A repeated query gets the same noise, but a slightly
        changed one gets new noise, which a patient attacker can average away.
    random_state : int, RandomState or Generator, optional
        The key of the noise. Keep it secret.

    Attributes
    ----------
    estimator_ : classifier
        The fitted, undefended model. Serve this wrapper, not that.
    classes_ : ndarray of shape (n_classes,)
        The class of each column.

    See Also
    --------
    compare_defenses : Measures what a defence hides, and what it costs.
    ConformalClassifier : Releases a set of classes.

    Notes
    -----
    Read more in the :doc:`guide </guide/defend>`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_iris(return_X_y=True)
    >>> masker = ConfidenceMasker(GaussianNB(), method="round").fit(X, y)
    >>> masker.predict_proba(X[50:51])
    array([[0. , 0.8, 0.2]])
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
        if self.method == "round":
            masked = _rounded(proba, self.decimals)
        elif self.method == "noise":
            noise = self.noise_scale * ndtri(self._uniforms(X, proba.shape[1]))
            masked = _with_noise(proba, noise)
        else:
            k = 1 if self.method == "label" else self.k
            masked = _top_classes(proba, self._decided(X), k)
        return masked / masked.sum(axis=1, keepdims=True)


def _rounded(proba: Array, decimals: int) -> Array:
    rows, top = np.arange(len(proba)), proba.argmax(axis=1)
    rounded = proba.round(decimals)
    # With many classes, all may round to 0.
    rounded[rows, top] = np.maximum(rounded[rows, top], 10.0**-decimals)
    return rounded


def _with_noise(proba: Array, noise: Array) -> Array:
    """Add the noise, and swap the highest value back to the most probable class."""
    noisy = np.abs(proba + noise)
    rows, top, rival = np.arange(len(proba)), proba.argmax(axis=1), noisy.argmax(axis=1)
    noisy[rows, top], noisy[rows, rival] = noisy[rows, rival], noisy[rows, top]
    return noisy


def _top_classes(proba: Array, decided: Array, k: int) -> Array:
    """Keep the decided class, and the k - 1 most probable of the others."""
    is_decided = np.equal.outer(decided, np.arange(proba.shape[1]))
    if k == 1:
        return is_decided.astype(float)
    order = np.argsort(np.where(is_decided, -np.inf, -proba), kind="stable")
    return proba * (np.argsort(order) < k)
