"""From the options of an audit, through one run of shadow models, to its report."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._estimators.native import as_estimator
from .._inventory import replica
from .._outputs import with_provenance, with_records
from .._shadow import (
    Pool,
    Run,
    Settings,
    Split,
    run_around,
    run_shadows,
)
from .._utils.typing import Estimator
from .._utils.warnings import announce
from ..risk._attributes import guess_rates
from ..risk._secrets import Secret
from ._attacker import choose_probes, choose_signal
from ._figures import check_attacks
from ._looking import look_inside
from ._report import AuditReport, check_groups


def audit_recipe(estimator: Estimator, pool: Pool, settings: Settings) -> AuditReport:
    chosen = with_attacker(settings, estimator, pool)
    run = _with_guess_rates(run_shadows(estimator, pool, chosen), chosen)
    run = look_inside(run, settings)
    call = write_call("audit(estimator, X, y", settings, pool, run)
    return make_report(run, settings, call)


def audit_trained(
    model: Estimator, split: Split, settings: Settings, recipe: Estimator
) -> AuditReport:
    model = as_estimator(model)
    chosen = with_attacker(settings, model, split.pool)
    # What the file holds is listed last, from a model that no question has changed.
    asked = replica(model) if settings.access == "model" else model
    run = _with_guess_rates(run_around(asked, split, chosen, recipe), chosen)
    run = look_inside(run, settings, (model, np.flatnonzero(split.is_member)))
    start = "audit_model(model, X_train, y_train, X_test, y_test"
    start += name_references(recipe, settings)
    return make_report(run, settings, write_call(start, settings, split.pool, run))


def with_attacker(settings: Settings, estimator: Estimator, pool: Pool) -> Settings:
    """Choose what the attacker asks, and check what would fail only after training."""
    check_groups(settings.groups, len(pool))
    check_attacks(settings.attacks)
    return replace(
        settings,
        signal=choose_signal(settings),
        probes=choose_probes(settings, estimator, pool),
        inspections=[
            Secret.of(name, pool, sees_labels_only=settings.access == "labels")
            for name in settings.attributes
        ],
    )


def make_report(run: Run, settings: Settings, call: str) -> AuditReport:
    facts = {
        "fpr": float(settings.fpr),
        "access": settings.access,
        "probes_are_auto": isinstance(settings.probes, str),
        "command": call,
    }
    outputs = with_provenance(run.outputs, **{**facts, **settings.facts})
    if settings.row_numbers is not None:
        outputs = with_records(outputs, settings.row_numbers)
    report = AuditReport(
        outputs, fpr=settings.fpr, groups=settings.groups, attacks=settings.attacks
    )
    announce(report.caveats)
    return report


def name_references(recipe: Estimator, settings: Settings) -> str:
    own = "" if recipe is None else ", shadow_estimator=..."
    return own if settings.rounds == "auto" else f"{own}, rounds={settings.rounds!r}"


def write_call(
    start: str, settings: Settings, pool: Pool, run: Run, *, can_ask: bool = True
) -> str:
    """Write the call that repeats a run, with dots for the user's own objects."""
    options: dict[str, Any] = {"n_models": settings.n_models, "fpr": settings.fpr}
    if can_ask:  # a model that is known by its answers has no such options
        options["access"] = settings.access
    if settings.n_models == "auto":
        options["n_models"] = run.outputs.shape[1]
    if not settings.reseed:
        options["reseed"] = False
    if settings.attributes:
        options["attributes"] = list(settings.attributes)
    written = [f"{name}={value!r}" for name, value in options.items()]
    objects = {
        "signal": settings.signal,
        "groups": settings.groups,
        "units": pool.units,
        "params": pool.params or None,
        "attacks": settings.attacks,
    }
    written += [f"{name}=..." for name, value in objects.items() if value is not None]
    if can_ask and not isinstance(settings.probes, str):
        written.append("probes=..." if settings.probes else "probes=()")
    return f"skmia.{start}, {', '.join(written)}, random_state={run.seed})"


def _with_guess_rates(run: Run, settings: Settings) -> Run:
    names = settings.attribute_names or map(str, settings.attributes)
    tables = {
        name: guess_rates(secret, run).to_dict("index")
        for name, secret in zip(names, settings.inspections, strict=True)
        if isinstance(secret, Secret)
    }
    return replace(run, outputs=with_provenance(run.outputs, attributes=tables))
