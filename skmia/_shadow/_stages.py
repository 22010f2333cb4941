"""When an audit with a limit looks at its models, and what it then allows for."""

from collections.abc import Iterator
from dataclasses import replace

from .._outputs import with_provenance
from .._utils.random import resolve_seed
from .._utils.typing import Estimator
from ._pool import Pool
from ._run import Run, Trainer
from ._settings import MIN_AUDIT_MODELS, Settings

# The first look can only fail. The others may pass.
LOOKS = (MIN_AUDIT_MODELS, 12, 32, 128, 512)
# A full audit finds at most 1 + this / n times the separation that n models find. It
# was set on real models (benchmarks/sign_off.py), as was the gain from redrawing.
SHORTFALL, REDRAWING_GAIN = 4.0, 1.1


def stages(
    recipe: Estimator, pool: Pool, settings: Settings, n_redrawn: int = 0
) -> Iterator[tuple[Trainer, Iterator[Run]]]:
    """Yield each trainer with its runs, none trained yet. The very last is complete."""
    sizes = _sizes(settings, n_redrawn)
    if sizes and (settings.random_state is not None or settings.cache_dir is None):
        settings = replace(settings, random_state=resolve_seed(settings.random_state))
    first = settings.first_probes
    if sizes and first is not None and len(first) < len(settings.probes):
        glance = replace(settings, probes=first, n_models=sizes.pop(0))
        trainer = Trainer.of(recipe, pool, glance)
        yield trainer, (_early(run, n_redrawn) for run in trainer.runs())
    trainer = Trainer.of(recipe, pool, settings)
    runs = enumerate(trainer.runs(sizes))
    yield trainer, (_early(r, n_redrawn) if at < len(sizes) else r for at, r in runs)


def _sizes(settings: Settings, n_redrawn: int) -> list[int]:
    """A look must be able to save half of the models."""
    if settings.limits is None:
        return []
    if settings.n_models == "auto":  # which looks for itself from there on
        return list(LOOKS[:2])
    n_models = int(settings.n_models)
    return [n for n in LOOKS if n <= min(n_models, (n_models + n_redrawn) / 2)]


def _early(run: Run, n_redrawn: int) -> Run:
    n_models = run.outputs.shape[1]
    headroom = (1 + SHORTFALL / n_models) * (REDRAWING_GAIN if n_redrawn else 1)
    headroom *= n_models > MIN_AUDIT_MODELS
    return replace(run, outputs=with_provenance(run.outputs, headroom=headroom))
