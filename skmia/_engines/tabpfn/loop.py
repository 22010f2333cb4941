"""TabPFN's own loop, with its weights built once a process where that is exact."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from ..._utils.typing import Answers
from ..base import Engine, Request, Shadow
from .recipe import checked_config, has_tabpfn, obstacle_to_sharing, parts_with_files


@dataclass(frozen=True)
class TabPFNLoop(Engine):
    request: Request

    @classmethod
    def take(cls, request: Request) -> Engine | None:
        if has_tabpfn(request.recipe) and parts_with_files(request.recipe):
            return cls(request)
        return None

    @contextmanager
    def started(self, n_workers: int) -> Iterator[Engine]:
        recipe = self.request.recipe
        if not self.request.on_cluster:  # whose files this machine may not have
            for part in parts_with_files(recipe):
                checked_config(part)
        if self.request.batch_size is None or obstacle_to_sharing(recipe):
            yield Engine()
            return
        from .reuse import networks_of

        try:
            yield _ReusingWorker(run=uuid.uuid4().hex)
        finally:
            networks_of.cache_clear()


@dataclass(frozen=True)
class _ReusingWorker(Engine):
    run: str

    def answer(self, shadows: Sequence[Shadow]) -> list[Answers]:
        from .reuse import networks_of

        return [networks_of(self.run).answer(shadow) for shadow in shadows]
