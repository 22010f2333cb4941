"""Variational layers, and single networks drawn from a trained one. Needs torch."""

import copy
import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from .._utils.random import MAX_SEED, stream
from ..neural._loop import make_mlp


def dropout_layers(network: Any) -> list[Any]:
    return [m for m in network.modules() if isinstance(m, nn.Dropout) and m.p > 0]


def thin(network: Any, rng: np.random.Generator) -> Any:
    """Copy the network, with one dropout mask that all rows share."""
    network = copy.deepcopy(network)
    for layer in dropout_layers(network):
        layer.register_forward_hook(partial(_mask, int(rng.integers(MAX_SEED))))
    return network


def _mask(seed: int, layer: Any, _: Any, values: Any) -> Any:
    kept = stream(seed).random(values.shape[1:]) >= layer.p
    return values * torch.tensor(kept / (1 - layer.p)).to(values)


class VariationalLinear(nn.Module):
    """A linear layer with independent Gaussian weights; the last row is the bias."""

    def __init__(self, n_in: int, n_out: int, prior_scale: float) -> None:
        super().__init__()
        self.prior_sd = prior_scale / math.sqrt(n_in)
        shape = (n_in + 1, n_out)
        self.mean = nn.Parameter(torch.randn(shape) * 0.5 / math.sqrt(n_in))
        self.log_sd = nn.Parameter(torch.full(shape, math.log(0.2 * self.prior_sd)))

    def forward(self, inputs: Any) -> Any:
        mean = torch.addmm(self.mean[-1], inputs, self.mean[:-1])
        if not self.training:
            return mean
        # Sampling the outputs instead of the weights gives each row its own noise.
        variance = (2 * self.log_sd).exp()
        spread = torch.addmm(variance[-1], inputs**2, variance[:-1]).sqrt()
        return mean + spread * torch.randn_like(mean)

    def divergence(self) -> Any:
        """Return the Kullback-Leibler divergence of the posterior from the prior."""
        squares = ((2 * self.log_sd).exp() + self.mean**2) / self.prior_sd**2
        return (math.log(self.prior_sd) - self.log_sd + (squares - 1) / 2).sum()


def make_variational_mlp(sizes: Sequence[int], prior_scale: float) -> Any:
    return make_mlp(sizes, 0.0, partial(VariationalLinear, prior_scale=prior_scale))


def _variational_layers(network: Any) -> list[Any]:
    return [layer for layer in network if isinstance(layer, VariationalLinear)]


def divergence(network: Any) -> Any:
    return sum(layer.divergence() for layer in _variational_layers(network))


def draw_weights(network: Any, rng: np.random.Generator) -> Any:
    """Copy the network, with one draw from the posterior in place of the means."""
    network = copy.deepcopy(network)
    with torch.no_grad():
        for layer in _variational_layers(network):
            noise = torch.tensor(rng.standard_normal(tuple(layer.mean.shape)))
            layer.mean += layer.log_sd.exp() * noise
    return network
