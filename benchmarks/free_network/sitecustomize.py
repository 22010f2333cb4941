"""A network that costs nothing, to time all that is around it.

Even with no layers, v2 spends tens of milliseconds on its input. Python runs a file of
this name at its start, which is how a holder comes to know this architecture.
"""

from dataclasses import asdict
from types import SimpleNamespace

import torch
from tabpfn.architectures import ARCHITECTURES, interface, tabpfn_v2
from tabpfn.constants import ModelVersion
from tabpfn.inference_config import InferenceConfig


class FreeNetwork(interface.Architecture):
    embedding_dim = 1

    def __init__(self, config=None):
        super().__init__()
        self.logits = torch.nn.Parameter(torch.zeros(10))

    def forward(self, x, y, **options):
        return self.logits.repeat(len(x) - len(y), x.shape[1], 1)


def save(folder):
    """Return the path of a checkpoint with v2's preprocessing and ensemble."""
    path = f"{folder}/free.ckpt"
    settings = InferenceConfig.get_default("multiclass", ModelVersion.V2)
    checkpoint = {
        "architecture_name": "free",
        "state_dict": FreeNetwork().state_dict(),
        "config": {"max_num_classes": 10},
        "inference_config": asdict(settings),
    }
    torch.save(checkpoint, path)
    return path


ARCHITECTURES["free"] = SimpleNamespace(
    parse_config=tabpfn_v2.parse_config, get_architecture=FreeNetwork
)
