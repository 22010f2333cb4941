"""Refuse modules that DP-SGD's guarantee does not cover. Needs torch and opacus.

Noise is added to the gradients alone. So nothing else in a module may learn from the
rows, and no row may affect another's gradient. opacus checks for this by a layer's
type, and only in layers with trainable parameters.
"""

import copy
import hashlib
from collections.abc import Mapping
from typing import Any

import joblib
import numpy as np
import torch
from opacus.validators import ModuleValidator
from torch import nn

from .._inventory import walk
from .._utils.random import stream
from ..neural._loop import Task, seeded

N_TRIAL_ROWS = 8
# Hooks, the training flag, and the containers of parameters, buffers and layers.
_TORCH_ATTRIBUTES = frozenset(vars(nn.Module()))


def check_private_module(task: Task) -> None:
    """Try a copy of the network on random rows, so that the real ones play no part."""
    problems = ModuleValidator.validate(task.network, strict=False)
    if problems:
        raise ValueError(f"The module cannot be trained privately: {problems[0]}")
    rows = stream(0).random((N_TRIAL_ROWS, task.X.shape[1]))
    others_changed = np.r_[rows[:1], rows[1:] / 2]
    answers = []
    for batch in (rows, others_changed):
        network = copy.deepcopy(task.network)
        before = _state(network, skipped=set())
        with seeded(stream(0), task.device), torch.no_grad():
            logits = network(torch.tensor(batch, device=task.device).float())
        check_unchanged(before, _state(network, skipped=set()))
        answers.append(logits[0])
    if not torch.allclose(answers[0], answers[1], atol=1e-6, equal_nan=True):
        raise ValueError(
            "The module cannot be trained privately: its answer for one row depends on "
            "the other rows of the batch, as with BatchNorm, so clipping cannot bound "
            "a row's influence. Use LayerNorm or GroupNorm instead."
        )


def untrained_state(network: Any) -> dict[str, bytes]:
    """Digest all that a network holds, except the parameters that DP-SGD trains."""
    return _state(network, {id(p) for p in network.parameters() if p.requires_grad})


def check_unchanged(before: Mapping[str, bytes], after: Mapping[str, bytes]) -> None:
    changed = [name for name in after if after[name] != before.get(name)]
    if changed:
        raise ValueError(
            f"The module cannot be trained privately: {changed[0]!r} changes as rows "
            "pass through it, without noise, so it could give them away. Remove that "
            "state; in place of BatchNorm, use LayerNorm or GroupNorm."
        )


def _state(network: Any, skipped: set[int]) -> dict[str, bytes]:
    state = {}
    for path, layer in network.named_modules():
        held = {k: v for k, v in vars(layer).items() if k not in _TORCH_ATTRIBUTES}
        held |= dict(layer.named_buffers(recurse=False))
        held |= dict(layer.named_parameters(recurse=False))
        for name, value in held.items():
            state[f"{path}.{name}".lstrip(".")] = _digest(value, skipped)
    return state


def _digest(value: Any, skipped: set[int]) -> bytes:
    """Hash every number and text that `value` reaches."""
    digest = hashlib.sha256()
    for held in (node.value for node in walk(value, as_file=False) if node.is_leaf):
        if isinstance(held, torch.Tensor):
            if id(held) not in skipped:
                digest.update(held.detach().cpu().to_dense().double().numpy().tobytes())
        else:
            digest.update(joblib.hash(held).encode())
    return digest.digest()
