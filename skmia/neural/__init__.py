"""The torch network that the uncertainty models and the training defences share."""

from ._classifier import NeuralClassifier

__all__ = ["NeuralClassifier"]
