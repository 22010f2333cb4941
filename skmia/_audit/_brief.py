"""From the options of an audit, through one run of shadow models, to its report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from .._estimators.native import as_estimator
from .._outputs import with_caveats, with_provenance
from .._shadow import Pool, Run, Settings, Split, run_around, run_shadows
from .._utils.caveats import too_low
from .._utils.typing import Estimator, FilePath, Probe, Seed, Signal, Table
from .._utils.validation import check_count, check_fraction
from .._utils.warnings import announce
from ..risk._attributes import guess_rates
from ..risk._secrets import Secret
from ._access import choose_probes, choose_signal
from ._figures import check_attacks
from ._report import AuditReport, check_groups

MIN_MODELS = 6
UNREAD_ROWS = (
    "The model's file holds numbers for each training row that this audit cannot "
    "read, such as out-of-bag answers or a cache, so the figure may be too low. Delete "
    "them before the release, or pass a probe that reads them."
)


@dataclass(frozen=True, kw_only=True)
class Brief:
    """What all audits are told, under the names of `audit`."""

    n_models: int | str = 64
    fpr: float = 0.01
    access: str = "probabilities"
    signal: str | Signal | None = None
    groups: Table = None
    reseed: bool = True
    probes: str | Sequence[Probe] = "auto"
    attacks: Mapping[str, Estimator] | None = None
    attributes: Sequence[Any] = ()
    n_jobs: int | None = None
    cache_dir: FilePath | None = None
    verbose: int = 0
    random_state: Seed = None

    def audit_recipe(self, estimator: Estimator, pool: Pool) -> AuditReport:
        settings = self.settings(estimator, pool)
        run = _with_guess_rates(run_shadows(estimator, pool, settings), settings)
        return self.report(run, self.call("audit(estimator, X, y", pool, run))

    def audit_trained(
        self, model: Estimator, split: Split, recipe: Estimator, rounds: int | str
    ) -> AuditReport:
        model = as_estimator(model)
        settings = self.settings(model, split.pool)
        run = run_around(model, split, settings, recipe=recipe, rounds=rounds)
        run = _with_guess_rates(run, settings)
        start = "audit_model(model, X_train, y_train, X_test, y_test"
        start += ", shadow_estimator=..." * (recipe is not None)
        start += f", rounds={rounds!r}" * (rounds != "auto")
        return self.report(run, self.call(start, split.pool, run))

    def settings(self, estimator: Estimator, pool: Pool) -> Settings:
        """Check before training what the attacks would refuse only after it."""
        check_fraction(self.fpr, "fpr", closed=False)
        if self.n_models != "auto":
            check_count(self.n_models, "n_models", MIN_MODELS)
        check_groups(self.groups, len(pool))
        check_attacks(self.attacks)
        if isinstance(self.attributes, str | int):
            raise ValueError(
                f"attributes must be a list, such as [{self.attributes!r}]."
            )
        return Settings(
            n_models=self.n_models,
            signal=choose_signal(self.access, self.signal),
            probes=choose_probes(
                self.probes, self.access, self.signal, estimator, pool
            ),
            reseed=self.reseed,
            n_jobs=self.n_jobs,
            cache_dir=self.cache_dir,
            verbose=self.verbose,
            random_state=self.random_state,
            fpr=self.fpr,
            inspections=[
                Secret.of(name, pool, sees_labels_only=self.access == "labels")
                for name in self.attributes
            ],
        )

    def report(self, run: Run, command: str) -> AuditReport:
        outputs = with_provenance(
            run.outputs,
            fpr=float(self.fpr),
            access=self.access,
            probes_are_auto=isinstance(self.probes, str),
            command=command,
        )
        if self.access == "model" and outputs.provenance.get("has_unread_rows"):
            outputs = with_caveats(outputs, too_low(UNREAD_ROWS))
        report = AuditReport(
            outputs, fpr=self.fpr, groups=self.groups, attacks=self.attacks
        )
        announce(report.caveats)
        return report

    def call(self, start: str, pool: Pool, run: Run, *, can_ask: bool = True) -> str:
        """Write the call that repeats a run, with dots for the user's own objects."""
        options: dict[str, Any] = {
            "n_models": self.n_models,
            "fpr": self.fpr,
            "access": self.access,
        }
        if not can_ask:  # a model that is known by its answers has no such options
            del options["access"]
        if self.n_models == "auto":
            options["n_models"] = run.outputs.shape[1]
        if not self.reseed:
            options["reseed"] = False
        if self.attributes:
            options["attributes"] = list(self.attributes)
        written = [f"{name}={value!r}" for name, value in options.items()]
        objects = {
            "signal": self.signal,
            "groups": self.groups,
            "units": pool.units,
            "params": pool.params or None,
            "attacks": self.attacks,
        }
        written += [
            f"{name}=..." for name, value in objects.items() if value is not None
        ]
        if can_ask and not isinstance(self.probes, str):
            written.append("probes=..." if self.probes else "probes=()")
        return f"skmia.{start}, {', '.join(written)}, random_state={run.seed})"


def _with_guess_rates(run: Run, settings: Settings) -> Run:
    tables = {
        secret.name: guess_rates(secret, run).to_dict("index")
        for secret in settings.inspections
        if isinstance(secret, Secret)
    }
    return replace(run, outputs=with_provenance(run.outputs, attributes=tables))
