"""Ask a model about made-up rows around each record."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._tasks import Task, read_rows, task_of
from .._utils.random import stream
from .._utils.tables import n_rows, with_columns
from .._utils.typing import Answers, Array, Estimator, PreparedProbe, Table
from .._utils.validation import check_count, check_same_length
from ._cells import Cells
from ._families import make_families
from ._nearest import nearest_rows

# How many of the nearest rows are compared with, and how many are crossed with.
N_NEAREST, N_CROSSED = 4, 8
CELLS_PER_CALL = 4_000_000


@dataclass(frozen=True)
class Neighbours:
    """A probe: how far a record stands out from the rows around it, in one model.

    Every model is asked about the same made-up rows, whose cells are all copied from
    X, and which do not depend on who is a member. In one family a single column is
    swapped for another value. In the next, numbers are jittered along their ranks.
    In the third, the record is crossed with one of its nearest rows. Those nearest
    rows themselves are the fourth.

    Each family gives the record's signal minus the family's mean, and minus its
    median. The signal is the task's own: the log-odds of the record's label, say, or
    minus a regressor's error. A model that rejects the made-up rows
    gives nothing, and the audit goes on without.

    Parameters
    ----------
    n_queries : int, default=32
        How many made-up rows the model is asked about for each record; at least 6.
    random_state : int, default=0
        The seed of the made-up rows.

    See Also
    --------
    TreeSplits : A probe for an attacker who holds the model's file.
    skmia.ShadowModels : Takes probes, and puts their numbers in `extras`.

    Notes
    -----
    Read more in the :doc:`guide </guide/attacker>`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_iris(return_X_y=True)
    >>> Neighbours()(GaussianNB().fit(X, y), X, y)["neighbours_swap_mean"].shape
    (150,)
    """

    _: KW_ONLY
    n_queries: int = 32
    random_state: int = 0

    __name__ = "neighbours"

    def __call__(self, model: Estimator, X: Table, y: ArrayLike | None) -> Answers:
        return surround(self, *read_rows(model, X, y), None)(model, slice(None))


@dataclass(frozen=True, eq=False)
class Surroundings:
    """Each record's neighbours, made once for all the models of a run."""

    X: Table
    y: Array
    cells: Cells
    nearest: Array
    # For each family, the row behind each field: (n_records, n_queries, n_fields).
    sources: dict[str, Array]

    def __call__(self, model: Estimator, only: Array | slice) -> Answers:
        task = task_of(model, self.X, self.y)
        records, real = np.arange(len(self.y))[only], task.responses
        try:
            made_up = self._ask_made_up(task, records)
        except MemoryError:
            raise
        except Exception:  # the model checks how its columns go together
            return {}
        itself_and_nearest = real[np.column_stack([records, self.nearest[records]])]
        responses = np.concatenate([itself_and_nearest, made_up], axis=1)
        sizes = [1, N_NEAREST, *(source.shape[1] for source in self.sources.values())]
        signals = task.toward_truth(responses, records)
        own, *families = np.split(signals, np.cumsum(sizes)[:-1], axis=1)
        return {
            f"neighbours_{family}_{centre.__name__}": own[:, 0] - centre(values, axis=1)
            for family, values in zip(["nearest", *self.sources], families, strict=True)
            for centre in (np.mean, np.median)
        }

    def _ask_made_up(self, task: Task, records: Array) -> Array:
        n_queries = sum(source.shape[1] for source in self.sources.values())
        step, parts = max(1, CELLS_PER_CALL // (n_queries * self.cells.n_columns)), []
        for rows in np.split(records, range(step, len(records), step)):
            source = np.concatenate([s[rows] for s in self.sources.values()], axis=1)
            made_up = self.cells.rows(source.reshape(-1, source.shape[2]))
            parts.append(task.respond(made_up).reshape(len(rows), n_queries, -1))
        return np.concatenate(parts)


def surround(
    probe: Neighbours, X: Table, y: Array, units: Array | None
) -> PreparedProbe:
    n_queries = check_count(probe.n_queries, "n_queries", 6)
    check_same_length(X=n_rows(X), y=len(y))
    if with_columns(X) is None or len(y) <= N_NEAREST:
        return _nothing
    rng = stream(probe.random_state)
    # A trained model's members come first, so a row's position must not set its rank.
    cells = Cells(X, tie_breaks=rng.random(len(y)))
    codes = cells.codes()
    nearest = nearest_rows(cells, codes, units, N_CROSSED, rng)
    sources = make_families(cells, codes, nearest, n_queries, rng)
    return Surroundings(X, y, cells, nearest[:, :N_NEAREST], sources)


def _nothing(model: Estimator, only: Array | slice) -> Answers:
    return {}
