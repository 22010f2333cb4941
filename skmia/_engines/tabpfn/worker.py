"""Run the user's recipe around stand-ins. Needs tabpfn."""

import copy
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from sklearn.base import clone
from tabpfn import ModelSpecs
from tabpfn.inference_config import InferenceConfig
from tabpfn.model_loading import resolve_model_path, resolve_model_version

from ..._utils.typing import Answers, Estimator
from ..base import Engine, EngineFault, Shadow
from .channel import FAULT, NEEDS_REAL_NETWORK, Channel
from .network import Source
from .processes import NO_HOLDER, running_holders
from .recipe import checkpoints, is_gpu, parts_with_files, replace_checkpoints
from .stand_in import stand_in_specs
from .weights import load_specs


@dataclass(frozen=True)
class StandInWorker(Engine):
    channel: Channel
    specs: dict[tuple[Any, ...], ModelSpecs]
    holders_on_gpu: bool

    def answer(self, shadows: Sequence[Shadow]) -> list[Answers]:
        return [self._answer(shadow) for shadow in shadows]

    def _answer(self, shadow: Shadow) -> Answers:
        if not self.channel.folder.exists():
            raise EngineFault(
                "This worker cannot reach the holder of TabPFN's network, which needs "
                f"them on one machine. Use Dask for a cluster. {NO_HOLDER}"
            )
        reason = self.channel.note(NEEDS_REAL_NETWORK)
        if reason is None:
            try:
                model = self._with_stand_ins(shadow.model)
                (answers,) = super().answer([replace(shadow, model=model)])
            except Exception as error:
                reason = f"a stand-in gave {type(error).__name__}: {error}"
            if fault := self.channel.note(FAULT):
                raise EngineFault(fault)
            reason = self.channel.note(NEEDS_REAL_NETWORK) or reason
            if reason is None:
                return answers
        return self._answer_with_real_network(shadow, reason)

    def _answer_with_real_network(self, shadow: Shadow, reason: str) -> Answers:
        """A fault of the recipe itself is raised again here, in its own words."""
        # There are too many workers for each to have the weights on the device.
        with self.channel.one_at_a_time():
            model = clone(shadow.model)
            (answers,) = super().answer([replace(shadow, model=model)])
            del model
            torch.cuda.empty_cache()
        self.channel.leave_note(NEEDS_REAL_NETWORK, reason)
        if self.channel.leave_note("warned", ""):
            warnings.warn(
                f"This recipe or its signal needs TabPFN's real network ({reason}), so "
                f"it runs in the stock loop, one model at a time. {NO_HOLDER}",
                stacklevel=1,
            )
        return answers

    def _with_stand_ins(self, recipe: Estimator) -> Estimator:
        model = clone(recipe)
        for part in parts_with_files(model):
            replace_checkpoints(part, partial(self._specs_for, part))
            part.set_params(device="cpu")
            if part.inference_precision == "autocast":  # which not every CPU has
                part.set_params(inference_precision="auto")
            if self.holders_on_gpu:
                config = _without_cpu_limit(part.inference_config)
                part.set_params(inference_config=config)
        return model

    def _specs_for(self, part: Estimator, path: Any) -> ModelSpecs:
        return copy.deepcopy(self.specs[_key(part, path)])


@contextmanager
def served_worker(
    recipe: Estimator, devices: Sequence[str], max_tables: int | None
) -> Iterator[StandInWorker]:
    """Start the holders of the recipe's networks, and yield the workers' engine."""
    sources = {
        _key(part, path): Source(_file(path), *_key(part, path)[1:])
        for part in parts_with_files(recipe)
        for path in checkpoints(part)
    }
    torch.cuda.empty_cache()  # what the target's fit left cached, a holder cannot use
    with running_holders(devices, list(set(sources.values())), max_tables) as channel:
        specs = {
            key: stand_in_specs(_on_cpu(source), source, channel)
            for key, source in sources.items()
        }
        yield StandInWorker(channel, specs, is_gpu(devices[0]))


def _without_cpu_limit(config: Any) -> Any:
    """A worker believes that it is on a CPU. The model's own row limit stays."""
    if isinstance(config, InferenceConfig):
        return replace(config, MAX_CPU_SAMPLES=sys.maxsize)
    return (config or {}) | {"MAX_CPU_SAMPLES": sys.maxsize}


def _key(part: Estimator, path: Any) -> tuple[Any, ...]:
    return path, part.inference_precision, part.memory_saving_mode


def _file(path: Any) -> Any:
    """Find the file here, since a holder lacks any settings made in this process."""
    path = None if path == "auto" else path
    version = resolve_model_version(path).value
    (file,), *_ = resolve_model_path(path, "classifier", version)
    return file.absolute()


def _on_cpu(source: Source) -> ModelSpecs:
    return load_specs(source.path, "classifier", [torch.device("cpu")], "auto")
