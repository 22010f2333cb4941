"""What a worker's TabPFN has in place of its network. Needs tabpfn."""

from collections.abc import Iterator
from typing import Any, NoReturn, Self

import torch
from tabpfn import ModelSpecs
from tabpfn.architectures.interface import (
    Architecture,
    EstimatorBatchBudget,
    PerformanceOptions,
)

from ..base import EngineFault
from .channel import FAULT, NEEDS_REAL_NETWORK, Channel
from .network import Call, Source
from .processes import WAY_OUT

# Exact in every precision, and changed by whatever scales, rounds or trains weights.
_UNTOUCHED = 0.375


class StandIn(Architecture):
    """Sends its input to a holder, and refuses whatever needs the real weights."""

    def __init__(self, real: Architecture, source: Source, channel: Channel) -> None:
        super().__init__()
        self.source, self.channel = source, channel
        # tabpfn reads a network's device from its first parameter.
        self.weight = torch.nn.Parameter(torch.full((1, 1), _UNTOUCHED))
        self.width = real.embedding_dim
        self.options = real.get_default_performance_options()
        # Stacks other than tabpfn's own are not exact: see `Call.can_split`.
        self.budget = real.estimator_batch_budget
        self.training = False
        self.own_attributes = set(vars(self)) | {"own_attributes"}

    @property
    def embedding_dim(self) -> int:
        return self.width

    @property
    def estimator_batch_budget(self) -> EstimatorBatchBudget:
        return self.budget

    def get_default_performance_options(self) -> PerformanceOptions:
        return self.options

    def forward(
        self,
        x: torch.Tensor,
        y: torch.Tensor,
        *,
        only_return_standard_out: bool = True,
        categorical_inds: Any = None,
        performance_options: Any = None,
        task_type: Any = None,
        **others: Any,
    ) -> Any:
        is_plain = not others and torch.is_inference_mode_enabled()
        if not is_plain or x.dtype != self._dtype or x.device.type != "cpu":
            self._refuse("calls the network in a way of its own")
        if self.weight.item() != _UNTOUCHED:
            self._refuse("changes the weights")
        if self.training or set(vars(self)) != self.own_attributes:
            self._refuse("changes the network's settings")
        return self._ask(
            Call(
                x,
                y,
                categorical_inds,
                performance_options,
                only_return_standard_out,
                task_type,
            )
        )

    def parameters(self, recurse: bool = True) -> Iterator[torch.nn.Parameter]:
        yield self.weight  # tabpfn itself stops here
        self._refuse("reads the weights")

    def type(self, dst_type: torch.dtype | str) -> Self:
        if dst_type != self._dtype:  # which the holder has applied
            self._refuse("changes the precision")
        return self

    def train(self, mode: bool = True) -> Self:
        self.training = mode
        return self

    def named_children(self) -> NoReturn:
        self._refuse("reads the network's layers")

    def named_modules(self, *args: Any, **kwargs: Any) -> NoReturn:
        self._refuse("reads the network's layers")

    def state_dict(self, *args: Any, **kwargs: Any) -> NoReturn:
        self._refuse("reads the weights")

    def load_state_dict(self, *args: Any, **kwargs: Any) -> NoReturn:
        self._refuse("changes the weights")

    @property
    def _dtype(self) -> torch.dtype:
        precision = self.source.precision
        return precision if isinstance(precision, torch.dtype) else torch.float32

    def _ask(self, call: Call) -> Any:
        try:
            reply = self.channel.ask((self.source, call))
        except (EOFError, OSError) as error:
            reply = EngineFault(
                f"The holder of TabPFN's network died, or cannot be reached from this "
                f"worker ({error!r}). {WAY_OUT}"
            )
        if isinstance(reply, EngineFault):
            if self.channel.folder.exists():
                self.channel.leave_note(FAULT, str(reply))
            raise reply
        if isinstance(reply, Exception):
            self._refuse(f"failed in the holder with {reply}")
        return reply

    def _refuse(self, reason: str) -> NoReturn:
        self.channel.leave_note(NEEDS_REAL_NETWORK, f"it {reason}")
        raise RuntimeError(f"The recipe {reason}.")


def stand_in_specs(real: ModelSpecs, source: Source, channel: Channel) -> ModelSpecs:
    stand_in = StandIn(real.model, source, channel)
    return ModelSpecs(stand_in, real.architecture_config, real.inference_config)
