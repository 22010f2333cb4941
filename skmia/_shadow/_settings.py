"""How a run's models are drawn, asked and trained."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from numpy.typing import ArrayLike

from .._utils.typing import Answers, Array, Estimator, FilePath, Probe, Seed, Signal
from .._utils.validation import check_count, check_fraction, check_number, check_option
from ._pool import Pool

# Looks at a model, knowing the rows of the pool that it trained on. So unlike a
# probe's, its answers never reach an attack.
Inspection: TypeAlias = Callable[[Estimator, Pool, Array], Answers]


@dataclass(frozen=True)
class Settings:
    """The parameters of `ShadowModels`, and two that only skmia itself sets."""

    n_models: int | str = 64
    train_size: float = 0.5
    records: ArrayLike | None = None
    signal: str | Signal | None = None
    probes: Sequence[Probe] = ()
    reseed: bool = True
    batch_size: int | str | None = "auto"
    n_jobs: int | None = None
    cache_dir: FilePath | None = None
    verbose: int = 0
    random_state: Seed = None
    fpr: float = 0.01
    max_width: float = 0.02
    time_budget: float = 300
    # Each record joins each model by its own coin flip, as in the paper.
    coin_flips: bool = False
    inspections: Sequence[Inspection] = ()

    def __post_init__(self) -> None:
        check_fraction(self.train_size, "train_size", closed=False)
        check_option(self.reseed, "reseed", (True, False))
        is_paired = self.train_size == 0.5 and not self.coin_flips
        if self.n_models == "auto":
            check_fraction(self.fpr, "fpr", closed=False)
            check_fraction(self.max_width, "max_width", closed=False)
            check_number(self.time_budget, "time_budget")
        elif check_count(self.n_models, "n_models", 2) % 2 and is_paired:
            raise ValueError(
                "With train_size=0.5 models come in pairs, so n_models must be even; "
                f"got {self.n_models}."
            )
        if self.batch_size not in ("auto", None):
            check_count(self.batch_size, "batch_size")
        is_list = isinstance(self.probes, list | tuple)
        if not is_list or not all(
            callable(probe) and not isinstance(probe, type) for probe in self.probes
        ):
            raise ValueError(
                "probes must be a list of callables probe(model, X, y), such as "
                f"[Neighbours()]; got {self.probes!r}."
            )
