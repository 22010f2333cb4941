"""What an attacker with each kind of access asks of a model."""

from collections.abc import Sequence

from .._engines import is_pretrained
from .._estimators.families import is_of_family, learner
from .._estimators.recipes import parts
from .._estimators.stored import find_stored
from .._shadow import Pool
from .._utils.tables import with_columns
from .._utils.typing import Array, Estimator, Probe, Signal, Table
from .._utils.validation import check_option
from ..signals import Neighbours, RobustnessRadius, TreeSplits

ACCESSES = ("probabilities", "labels", "model")
# By the names of classes or their bases. For these, asking costs more than training.
SLOW_TO_ASK = (
    *(
        "NeighborsBase",
        "BaseLibSVM",
        "KernelRidge",
        "BaseLabelPropagation",
        "KNNImputer",
    ),
    *("GaussianProcessClassifier", "GaussianProcessRegressor"),
    *("MCDropoutClassifier", "BayesianClassifier"),
)
# These cannot bend around one record, so its neighbours tell nothing more.
SMOOTH = (
    *("LinearClassifierMixin", "LinearModel", "BaseSGD", "_BaseNB"),
    *("QuadraticDiscriminantAnalysis", "DummyClassifier", "DummyRegressor"),
)
# So many that asking takes about as long as training.
USUAL_QUERIES = 16
QUERIES = {"BaseMultilayerPerceptron": 48, "BaseHistGradientBoosting": 10}
MAX_COLUMNS = 500


def choose_signal(access: str, signal: str | Signal | None) -> str | Signal | None:
    check_option(access, "access", ACCESSES)
    if access != "labels" or isinstance(signal, RobustnessRadius):
        return signal
    if signal is not None:
        raise ValueError(
            'access="labels" goes with a RobustnessRadius as signal, or with none. '
            "Leave access out to attack another signal."
        )
    return RobustnessRadius()


def choose_probes(
    probes: str | Sequence[Probe],
    access: str,
    signal: str | Signal | None,
    estimator: Estimator,
    pool: Pool,
) -> Sequence[Probe]:
    if isinstance(probes, str):
        check_option(probes, "probes (or a list of them)", ["auto"])
        probes = []
        sees_answers = access != "labels" and signal in (None, "residual")
        if sees_answers and (n_queries := _affordable_queries(estimator, pool)):
            probes.append(Neighbours(n_queries=n_queries))
        if access == "model":
            probes.append(TreeSplits())
    elif not isinstance(probes, list | tuple):
        return probes  # for the run to refuse
    if access == "labels" and any(
        isinstance(p, Neighbours | TreeSplits) for p in probes
    ):
        raise ValueError(
            'With access="labels" the attacker sees neither probabilities nor trees, '
            "which these probes read. Leave out access, or probes."
        )
    return [*probes, stored_rows] if access == "model" else probes


def stored_rows(model: Estimator, X: Table, y: Array) -> Array:
    """The probe, whose name is that of its extra."""
    return find_stored(model, X)


def _affordable_queries(estimator: Estimator, pool: Pool) -> int:
    """Go by the model's family, since a timing would differ from run to run."""
    table, (_, model) = with_columns(pool.X), learner(estimator)
    if table is None or table.shape[1] > MAX_COLUMNS or is_of_family(model, *SMOOTH):
        return 0
    if any(
        is_pretrained(p) or is_of_family(p, *SLOW_TO_ASK)
        for p in [model, *parts(estimator)]
    ):
        return 0
    own = (n for family, n in QUERIES.items() if is_of_family(model, family))
    return next(own, USUAL_QUERIES)
