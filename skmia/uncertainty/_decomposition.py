"""Split uncertainty into what lies in the data and what lies in the model."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._utils.typing import Array
from .._utils.validation import check_probabilities
from ..metrics import prediction_entropy


@dataclass(frozen=True)
class Uncertainty:
    """Each record's uncertainty; entropies are in nats.

    Parameters
    ----------
    total : ndarray of shape (n_records,)
        The entropy of the mean prediction.
    aleatoric : ndarray of shape (n_records,)
        The mean entropy of the samples: noise that more data would not remove.
    epistemic : ndarray of shape (n_records,)
        Their difference: how much the samples disagree.
    variance : ndarray of shape (n_records,)
        The variance of the probabilities across samples, averaged over classes.

    See Also
    --------
    decompose_uncertainty : Returns it.

    Notes
    -----
    Read more in the :doc:`guide </guide/uncertainty>`.

    Examples
    --------
    >>> two_opposite_samples = [[[1, 0]], [[0, 1]]]
    >>> parts = decompose_uncertainty(two_opposite_samples)
    >>> parts.total.round(2), parts.variance
    (array([0.69]), array([0.25]))
    """

    total: Array
    aleatoric: Array
    epistemic: Array
    variance: Array


def decompose_uncertainty(samples: ArrayLike) -> Uncertainty:
    """Split predictive entropy into its aleatoric and its epistemic part.

    Parameters
    ----------
    samples : array-like of shape (n_samples, n_records, n_classes)
        Probabilities from several passes or members, as `sample_proba` gives them.

    Returns
    -------
    Uncertainty

    See Also
    --------
    DeepEnsembleClassifier, MCDropoutClassifier, BayesianClassifier : Give samples.

    Notes
    -----
    Read more in the :doc:`guide </guide/uncertainty>`.

    Examples
    --------
    >>> parts = decompose_uncertainty([[[1, 0], [0.5, 0.5]], [[0, 1], [0.5, 0.5]]])
    >>> parts.epistemic.round(2), parts.aleatoric.round(2)
    (array([0.69, 0.  ]), array([0.  , 0.69]))
    """
    samples = check_probabilities(samples, "samples")
    if samples.ndim != 3:
        raise ValueError(
            "samples must have shape (n_samples, n_records, n_classes); got "
            f"{samples.shape}. Use sample_proba, not predict_proba."
        )
    total = prediction_entropy(samples.mean(axis=0))
    aleatoric = np.minimum(prediction_entropy(samples).mean(axis=0), total)
    return Uncertainty(total, aleatoric, total - aleatoric, samples.var(0).mean(axis=1))
