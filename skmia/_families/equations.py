"""The form in which every family says what its model's numbers are sums of."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._utils.typing import Array, Table
from .shapes import LabelColumn, View

# Relative errors of sums in single and in double precision, with room to spare.
SINGLE, DOUBLE = 2e-7, 1e-12
# The most terms that one model's equations may hold, at 12 bytes each.
MAX_TERMS = 30_000_000
PER_EQUATION = ("terms", "totals", "variance", "rounding", "draw", "astray")


@dataclass(frozen=True, eq=False)
class Candidates:
    """All that the equations may use. It does not say who is a member."""

    X: Table
    y: Array
    weights: Array
    # How many rows trained the model, and their weight: in all, or for each label.
    counts: Array
    totals: Array
    labels: Array | None
    # Without labels, the weighted mean of their y.
    mean: float
    # With several columns of y, the same for each alone.
    columns: tuple["Candidates", ...] = ()

    @classmethod
    def of(
        cls, X: Table, y: Array, weights: Array | None, trained: Array, has_labels: bool
    ) -> Self:
        """Of the `trained` rows, keep only the totals that nearly every file states."""
        weights = np.ones(len(y)) if weights is None else weights
        labels, codes, mean = None, np.zeros(len(y), int), np.nan
        columns = y.T if y.ndim == 2 else ()
        each = tuple(cls.of(X, own, weights, trained, has_labels) for own in columns)
        is_single = y.ndim == 1 and not y.dtype.names
        if is_single and has_labels:
            labels, codes = np.unique(y, return_inverse=True)
        elif is_single and y.dtype.kind in "biuf":
            mean = np.average(y[trained], weights=weights[trained])
        counts, totals = (
            np.bincount(codes[trained], terms, codes.max() + 1)
            for terms in (None, weights[trained])
        )
        return cls(X, y, weights, counts, totals, labels, mean, each)

    @property
    def share(self) -> float:
        return self.counts.sum() / len(self.y)

    def seen_through(self, view: View) -> "Candidates":
        """Change the labels as a wrapper does. The mean of new numbers is unknown."""
        if view.relabel is None:
            return self
        if isinstance(view.relabel, LabelColumn):
            return self.columns[view.relabel.position]
        changed = replace(self, y=view.relabel(self.y), mean=np.nan)
        if self.labels is None:
            return changed
        labels, codes = np.unique(view.relabel(self.labels), return_inverse=True)
        counts, totals = (np.bincount(codes, n) for n in (self.counts, self.totals))
        return replace(changed, labels=labels, counts=counts, totals=totals)

    @property
    def numbers(self) -> Array:
        """y, with a column for each output."""
        return self.y.astype(float).reshape(len(self.y), -1)

    def indicators(self, classes: Any) -> Array:
        """Return a column of 0 and 1 for each class."""
        return (self.y[:, None] == np.asarray(classes)).astype(float)

    def among(self, totals: Array, classes: Array) -> Array:
        """Select the `counts` or `totals` of the classes that a model has."""
        return totals[np.isin(np.asarray(self.labels), classes)]

    def weighted(self, class_weight: Any, *, by_weight: bool = False) -> Self:
        """Apply a `class_weight`. "balanced" goes by the rows, or `by_weight`."""
        if class_weight is None or self.labels is None:
            return self
        if isinstance(class_weight, str):
            sizes = self.totals if by_weight else self.counts
            factors = sizes.sum() / np.count_nonzero(sizes) / np.where(sizes, sizes, 1)
        else:
            factors = np.array([class_weight.get(c, 1) for c in self.labels.tolist()])
        weights = self.weights * (self.indicators(self.labels) @ factors)
        return replace(self, weights=weights, totals=self.totals * factors)


@dataclass(frozen=True, eq=False)
class Equations:
    """`terms @ is_member` equals `totals`, up to errors of this `variance`.

    They account for a `share` of the model's parts whose paths match `reads`. A part
    that several sets read is read only as far as all of them hold.
    """

    name: str
    terms: Any
    totals: Array
    variance: Array
    # The part of it that is not due to sampling, and a number for each draw of rows.
    rounding: Array
    draw: Array
    # The further variance from moved thresholds, which a patient attacker could remove.
    astray: Array
    reads: tuple[str, ...] = ()
    share: float = 1.0
    # The share of the members that the model trained on, after holding some out.
    used: float = 1.0
    # The share of those in each draw; 0 where a draw takes some twice.
    drawn: float = 1.0
    # Whether the stored numbers are as precise as stated, even if these equations miss.
    is_sharp: bool = False

    def __len__(self) -> int:
        return len(self.totals)

    def take(self, rows: Any) -> Self:
        return replace(
            self, **{name: getattr(self, name)[rows] for name in PER_EQUATION}
        )

    def within(self, path: str) -> Self:
        """Put the start of a path before each that it reads."""
        return replace(self, reads=tuple(path + name for name in self.reads))

    def first(self, n: int) -> Self:
        if n >= len(self):
            return self
        return replace(self.take(np.s_[:n]), share=self.share * n / len(self))


def sums(
    name: str,
    terms: Any,
    totals: Any,
    *reads: str,
    precision: float = DOUBLE,
    error: Any = 0.0,
) -> Equations:
    """From a row of `terms` for each candidate, with an `error` beside rounding."""
    if sparse.issparse(terms):
        terms = sparse.csr_array(terms.T)
    else:
        terms = np.asarray(terms, float).reshape(len(terms), -1).T
    totals = np.broadcast_to(np.ravel(totals), terms.shape[:1]).astype(float)
    variance = (precision * abs(terms).sum(axis=1)) ** 2 + np.ravel(error) ** 2
    zeros = np.zeros(len(totals))
    return Equations(name, terms, totals, variance, variance, zeros, zeros, reads)


def as_numbers(X: Table) -> Any:
    if sparse.issparse(X):
        return sparse.csr_array(X, dtype=float)
    return np.asarray(X, dtype=float)


def times(X: Any, factors: Array) -> Any:
    """Multiply each row by its factor, and keep a sparse table sparse."""
    return (
        sparse.diags_array(factors) @ X if sparse.issparse(X) else X * factors[:, None]
    )


def usual_values(X: Array) -> Array:
    """Return the value that most of a column's cells have, or NaN if there is none."""
    middle = np.median(X[:: len(X) // 1000 + 1], axis=0)
    return np.where((middle == X).mean(axis=0) > 0.5, middle, np.nan)


def how_many_fit(n_terms_each: int) -> int:
    return max(1, MAX_TERMS // max(1, n_terms_each))


def precision_of(stored: Array) -> float:
    return SINGLE if stored.dtype == np.float32 else DOUBLE
