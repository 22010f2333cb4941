"""scikit-learn's networks, and our own."""

from .base import Family, Lever
from .linear import LARGER_ALPHA

_OUR_LEVERS = (
    Lever("weight_decay", 0.0, (1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3)),
    Lever("n_epochs", 100, (100, 50, 25, 12, 6)),
)


class Perceptrons(Family):
    library, classes, n_queries = "sklearn", ("BaseMultilayerPerceptron",), 48
    levers = LARGER_ALPHA, Lever("max_iter", 200, (200, 100, 50, 25, 12))
    by_products = ("_optimizer", "_best_*", "loss_*", "best_*", "validation_scores_")


class SamplingNetworks(Family):
    library, classes = "skmia", ("MCDropoutClassifier", "BayesianClassifier")
    levers, is_slow_to_ask = _OUR_LEVERS, True


class Networks(Family):
    library, classes, levers = "skmia", ("BaseNetwork",), _OUR_LEVERS
