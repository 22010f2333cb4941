"""Give each worker a device of its own.

Given several devices, TabPFN splits one model's ensemble between them. A worker
for each is faster.
"""

import itertools
import os
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .._utils.typing import Estimator
from ._tabpfn import tabpfn_parts


@dataclass(frozen=True)
class Devices:
    """joblib does not number its workers, so each claims a number in `folder`."""

    names: tuple[str, ...]
    folder: str

    def assign(self, estimator: Estimator) -> None:
        number = _claim(self.folder, os.getpid(), threading.get_ident())
        for part in tabpfn_parts(estimator):
            part.set_params(device=self.names[number % len(self.names)])


@cache
def _claim(folder: str, *worker: int) -> int:
    numbers = itertools.count()
    while True:
        number = next(numbers)
        with suppress(FileExistsError):
            Path(folder, str(number)).touch(exist_ok=False)
            return number
