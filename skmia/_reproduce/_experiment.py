"""Train the experiment's shadow models: five short runs, and then the long one."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._outputs import ModelOutputs
from .._shadow import Pool, Settings, run_shadows
from .._utils.caveats import either_way, joined
from .._utils.typing import Array, Estimator, Table
from ._findings import Findings
from ._rates import rate_tables
from ._spread import FRACTIONS, sd_table

MOST_MODELS_FOR_SD = 128


@dataclass(frozen=True)
class Experiment:
    """`paper` follows the authors' protocol wherever skmia's own differs."""

    title: str
    recipe: Estimator
    n_models: int
    paper: bool
    seed: int
    n_jobs: int | None
    cache_dir: Path

    def run(self, X: Table, y: Array, say: Callable[[str], None]) -> Findings:
        n_runs, n_train = len(FRACTIONS) + 1, round(FRACTIONS[0] * len(y))
        # A recipe that cannot take so many rows, as TabPFN on a CPU, fails at once.
        say("a trial on the whole pool")
        self._outputs(X, y, n_models=2, coin_flips=self.paper)
        short_runs = []
        for number, fraction in enumerate(FRACTIONS, start=1):
            say(f"run {number} of {n_runs}: a model gets {fraction:.0%} of the pool")
            short_runs.append(self._short_run(X, y, n_train, fraction))
        say(f"run {n_runs} of {n_runs}: {self.n_models:,} models on the whole pool")
        outputs = self._outputs(X, y, n_models=self.n_models, coin_flips=self.paper)
        rates, thresholds, caveats = rate_tables(outputs, paper=self.paper)
        sds = sd_table(short_runs, self.seed)
        of_sds = joined(*(run.caveats for run in short_runs))
        caveats += tuple(c.about("The sds") for c in of_sds if c not in caveats)
        if self.n_models < MOST_MODELS_FOR_SD:
            caveats += either_way(
                f"This model's sds are rough with fewer than {MOST_MODELS_FOR_SD} "
                "models. Train more."
            )
        return Findings(rates, thresholds, sds, caveats, self.title)

    def _short_run(
        self, X: Table, y: Array, n_train: int, fraction: float
    ) -> ModelOutputs:
        """Shrink the pool around a fixed number of training rows."""
        n_pool = min(round(n_train / fraction), len(y))
        n_pairs = min(self.n_models, MOST_MODELS_FOR_SD) // 2
        return self._outputs(
            X[:n_pool],
            y[:n_pool],
            n_models=2 * n_pairs,
            train_size=fraction,
            records=range(n_train),
        )

    def _outputs(self, X: Table, y: Array, **design: Any) -> ModelOutputs:
        settings = Settings(
            reseed=not self.paper,
            n_jobs=self.n_jobs,
            cache_dir=self.cache_dir,
            verbose=1,
            random_state=self.seed,
            **design,
        )
        return run_shadows(self.recipe, Pool.of(X, y), settings).outputs
