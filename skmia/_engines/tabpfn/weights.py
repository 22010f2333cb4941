"""Build a network from a checkpoint, as `fit` would. Needs tabpfn."""

from collections.abc import Sequence
from typing import Any

import torch
from tabpfn import ModelSpecs
from tabpfn.base import determine_precision, initialize_tabpfn_model


def load_specs(
    path: Any, kind: str, devices: Sequence[torch.device], precision: Any
) -> ModelSpecs:
    """Return the network on the first device, with the checkpoint's own settings."""
    _, dtype, _ = determine_precision(precision, devices)
    (network,), (config,), criterion, inference_config = initialize_tabpfn_model(
        path, kind, devices=devices, force_inference_dtype=dtype
    )
    network.to(devices[0])
    if dtype is not None:
        network.type(dtype)
    return ModelSpecs(network, config, inference_config, criterion)
