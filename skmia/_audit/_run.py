"""The two audits that most users start with."""

from typing import Any

from numpy.typing import ArrayLike

from .._estimators.recipes import describe
from .._outputs import ModelOutputs
from .._shadow import ShadowModels, outputs_for_trained
from .._utils.labels import as_labels
from .._utils.tables import fingerprint, n_rows
from .._utils.typing import Estimator, FilePath, Seed, Signal, Table
from .._utils.validation import check_count, check_fraction, check_option
from .._utils.warnings import collect_caveats, warn
from ..signals import RobustnessRadius
from ._report import AuditReport, check_groups

MIN_MODELS = 6


def audit(
    estimator: Estimator,
    X: Table,
    y: ArrayLike,
    *,
    n_models: int | str = 64,
    fpr: float = 0.01,
    access: str = "probabilities",
    signal: str | Signal | None = None,
    groups: Table = None,
    n_jobs: int | None = None,
    cache_dir: FilePath | None = None,
    verbose: int = 0,
    random_state: Seed = None,
) -> AuditReport:
    """Measure how much a way of training leaks, with every model the target in turn.

    Parameters
    ----------
    estimator : estimator
        The recipe. Its clones train on halves of the rows.
    X : table
        The pool of records.
    y : array-like of shape (n_records,)
        Their labels.
    n_models : int or "auto", default=64
        How many models to train: an even number, at least 6. For "auto",
        see `ShadowModels`.
    fpr : float, default=0.01
        The false-positive rate at which attacks are judged.
    access : {"probabilities", "labels"}, default="probabilities"
        What the attacker sees. With "labels", only `predict` is called, through
        `skmia.signals.RobustnessRadius`.
    signal : str or callable, optional
        What to attack in place of the probabilities; see `ShadowModels`.
        Regressors are attacked through "residual".
    groups : DataFrame, Series or array-like, optional
        Columns with a value for each record, by which to break the leakage down.
    n_jobs : int, optional
        How many models train at once.
    cache_dir : path-like, optional
        A folder from which the same call resumes; see `ShadowModels`.
    verbose : int, default=0
        Above 0, a progress bar goes to standard error.
    random_state : int, RandomState or Generator, optional
        The seed of the shadow models.

    Returns
    -------
    AuditReport
    """
    options = shadow_options(
        fpr, access, signal, n_models=n_models, n_jobs=n_jobs, cache_dir=cache_dir
    )
    options |= {"verbose": verbose, "random_state": random_state}
    check_groups(groups, n_rows(X))
    with collect_caveats() as caveats:
        shadows = ShadowModels(estimator, **options).fit(X, y)
    tables = (X, as_labels(y))
    run = (estimator, shadows.seed_, tables, caveats)
    return finish_report(shadows.outputs_, fpr, groups, *run)


def audit_model(
    model: Estimator,
    X_train: Table,
    y_train: ArrayLike,
    X_test: Table,
    y_test: ArrayLike,
    *,
    n_models: int | str = 64,
    fpr: float = 0.01,
    access: str = "probabilities",
    signal: str | Signal | None = None,
    groups: Table = None,
    shadow_estimator: Estimator = None,
    n_jobs: int | None = None,
    cache_dir: FilePath | None = None,
    verbose: int = 0,
    random_state: Seed = None,
) -> AuditReport:
    """Measure how much one trained model leaks.

    Records are numbered through the training rows and then the test rows. The
    references train on paired halves of both, whatever the split.

    Parameters
    ----------
    model : estimator
        The trained model. It is not changed.
    X_train : table
        The members: the rows that it trained on.
    y_train : array-like of shape (n_members,)
        Their labels.
    X_test : table
        The non-members: unseen rows from the same population.
    y_test : array-like of shape (n_non_members,)
        Their labels.
    n_models : int or "auto", default=64
        How many references to train: an even number, at least 6. For "auto",
        see `ShadowModels`.
    fpr : float, default=0.01
        The false-positive rate at which attacks are judged.
    access : {"probabilities", "labels"}, default="probabilities"
        What the attacker sees. With "labels", only `predict` is called, through
        `skmia.signals.RobustnessRadius`.
    signal : str or callable, optional
        What to attack in place of the probabilities; see `ShadowModels`.
        Regressors are attacked through "residual".
    groups : DataFrame, Series or array-like, optional
        Columns with a value for each record, by which to break the leakage down.
    shadow_estimator : estimator, optional
        The references' recipe, for a model that cannot be cloned into its own.
    n_jobs : int, optional
        How many models train at once.
    cache_dir : path-like, optional
        A folder from which the same call resumes; see `ShadowModels`.
    verbose : int, default=0
        Above 0, a progress bar goes to standard error.
    random_state : int, RandomState or Generator, optional
        The seed of the references.

    Returns
    -------
    AuditReport
    """
    options = shadow_options(
        fpr, access, signal, n_models=n_models, n_jobs=n_jobs, cache_dir=cache_dir
    )
    options |= {"verbose": verbose, "random_state": random_state}
    check_groups(groups, n_rows(X_train) + n_rows(X_test))
    with collect_caveats() as caveats:
        outputs, seed = outputs_for_trained(
            model, (X_train, y_train), (X_test, y_test), shadow_estimator, **options
        )
    tables = (X_train, as_labels(y_train), X_test, as_labels(y_test))
    return finish_report(outputs, fpr, groups, model, seed, tables, caveats)


def shadow_options(
    fpr: float, access: str, signal: str | Signal | None, **options: Any
) -> dict[str, Any]:
    """Check before training what the attacks would refuse only after it."""
    check_fraction(fpr, "fpr", closed=False)
    if options["n_models"] != "auto":
        check_count(options["n_models"], "n_models", MIN_MODELS)
    return options | {"fpr": fpr, "signal": _choose_signal(access, signal)}


def _choose_signal(access: str, signal: str | Signal | None) -> str | Signal | None:
    check_option(access, "access", ("probabilities", "labels"))
    if access == "probabilities" or isinstance(signal, RobustnessRadius):
        return signal
    if signal is not None:
        raise ValueError(
            'access="labels" goes with a RobustnessRadius as signal, or with none. '
            "Leave access out to attack another signal."
        )
    return RobustnessRadius()


def finish_report(
    outputs: ModelOutputs,
    fpr: float,
    groups: Table,
    estimator: Estimator,
    seed: int,
    tables: tuple[Table, ...],
    caveats: list[str],
) -> AuditReport:
    provenance = {
        "estimator": describe(estimator),
        "seed": seed,
        "data_fingerprint": fingerprint(*tables),
    }
    outputs = outputs._replace(
        _caveats=tuple(caveats), _provenance=tuple(provenance.items())
    )
    report = AuditReport(outputs, fpr=fpr, groups=groups)
    for caveat in report.caveats:
        warn(caveat)
    return report
