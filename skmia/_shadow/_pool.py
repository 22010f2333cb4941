"""Signs that the rows are not an independent sample of one population.

Every attack assumes that they are, and gives a plausible figure when they are not.
"""

from contextlib import suppress

import numpy as np
import pandas as pd
from scipy import sparse, stats
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from .._utils.random import stream
from .._utils.tables import as_frame, row_hashes, take_rows
from .._utils.typing import Array, Table
from .._utils.warnings import warn

# The share of distinct rows with a copy from which the TPR drops noticeably.
NOTICEABLE_COPIES = 0.05
MAX_SHIFT_ROWS, MAX_SHIFT_COLUMNS = 3000, 200


def check_overlap(X: Table, is_member: Array) -> None:
    hashes = row_hashes(X)
    share = _excess_overlap(hashes[is_member], hashes[~is_member])
    if share > 0.5:
        raise ValueError(
            "The test rows are training rows, so there are no non-members and the "
            "audit would read no leak. Pass rows that the model has not seen; in a "
            "search, use a cv with held-out folds and return_train_score=False."
        )
    if share > 0.002:
        warn(
            f"At least {share:.1%} of the test rows are also training rows. They count "
            "as non-members, which understates the leak: drop them from the test rows."
        )


def _excess_overlap(train: Array, test: Array) -> float:
    """Return the share of test rows found among the training rows, beyond chance.

    Both are row hashes. Coarse tables repeat rows by themselves: a fresh row
    matches a training row about as often as one training row matches another.
    """
    if len(train) == len(test) and np.array_equal(np.sort(train), np.sort(test)):
        return 1.0
    by_chance = _share_with_twin(train)
    noise = 3 * np.sqrt(by_chance * (1 - by_chance) * (1 / len(test) + 2 / len(train)))
    return max(0.0, float(np.isin(test, train).mean() - by_chance - noise))


def check_copies(X: Table, y: Array) -> None:
    """Warn of rows that repeat although half of their columns tell them apart.

    In a coarse table, twins are different people who do hide each other. There,
    many more rows agree on half of the columns than on all.
    """
    X = _with_columns(X)
    if X is None or X.shape[1] < 2:
        return
    hashes = row_hashes(np.column_stack([row_hashes(X), row_hashes(y)]))
    _, first, counts = np.unique(hashes, return_index=True, return_counts=True)
    n_repeated = np.count_nonzero(counts > 1)
    if n_repeated < max(10, NOTICEABLE_COPIES * len(counts)):
        return
    distinct = take_rows(X, first)
    cells = distinct.tocsc() if sparse.issparse(X) else as_frame(distinct).iloc
    halves = cells[:, : X.shape[1] // 2], cells[:, X.shape[1] // 2 :]
    by_chance = min(_share_with_twin(row_hashes(half)) for half in halves)
    if by_chance < n_repeated / len(counts) / 3:
        warn(
            f"{len(y) - len(counts):,} of the {len(y):,} rows are copies of others, "
            "more than chance explains. A row counts as a non-member while its copy "
            "is trained on, which understates the leak. Drop the copies, and do any "
            "oversampling inside the estimator."
        )


def _share_with_twin(hashes: Array) -> float:
    _, counts = np.unique(hashes, return_counts=True)
    return float(counts[counts > 1].sum() / len(hashes))


def check_shift(X: Table, y: Array, is_member: Array) -> None:
    """Try to tell the sides apart without the model; an attack could do the same."""
    sides = [np.flatnonzero(side) for side in (is_member, ~is_member)]
    if min(map(len, sides)) < 20:
        return
    rows = np.concatenate([stream(0).permutation(s)[:MAX_SHIFT_ROWS] for s in sides])
    columns = [("the labels", pd.Series(y[rows])), *_columns(take_rows(X, rows))]
    ranks, is_member = np.column_stack([_ranks(c) for _, c in columns]), is_member[rows]
    scores = cross_val_predict(
        HistGradientBoostingClassifier(max_iter=30, max_depth=3, random_state=0),
        ranks,
        is_member,
        cv=StratifiedKFold(3, shuffle=True, random_state=0),
        method="decision_function",
    )
    train, test = scores[is_member], scores[~is_member]
    result = stats.mannwhitneyu(train, test, alternative="greater")
    auc = result.statistic / (len(train) * len(test))
    if auc > 0.56 and result.pvalue < 1e-4:
        gaps = stats.ks_2samp(ranks[is_member], ranks[~is_member], method="asymp")
        warn(
            "The training and test rows differ in distribution, most of all in "
            f"{columns[gaps.statistic.argmax()][0]}. They can be told apart without "
            f"the model (AUC {auc:.2f}), which fakes or hides leakage. Use test rows "
            "from the same population and period."
        )


def _with_columns(X: Table) -> Table:
    """Return a table of rows and columns, or None for texts, images and the like."""
    if isinstance(X, list | tuple):
        with suppress(ValueError):  # rows of unequal shapes
            # One row tells, which spares images a Python object for every pixel.
            if np.array(X[:1], dtype=object).ndim == 2:
                X = np.array(X, dtype=object)
    return X if len(getattr(X, "shape", ())) == 2 else None


def _columns(X: Table) -> list[tuple[str, pd.Series]]:
    """Name the columns to compare; of many, a sample."""
    X = _with_columns(X)
    if X is None:
        return []
    if sparse.issparse(X):
        X = sparse.csc_matrix(X)
        fullest = np.argsort(-X.getnnz(axis=0), kind="stable")[:MAX_SHIFT_COLUMNS]
        frame = pd.DataFrame(X[:, fullest].toarray(), columns=fullest.tolist())
    else:
        chosen = stream(0).permutation(X.shape[1])[:MAX_SHIFT_COLUMNS]
        frame = as_frame(X).iloc[:, np.sort(chosen)]
    return [(f"column {name!r}", column) for name, column in frame.items()]


def _ranks(column: pd.Series) -> Array:
    column = column.infer_objects()
    if column.dtype.kind not in "biufmM":
        column = column.astype(str)
    return column.rank().to_numpy(dtype=float, na_value=0)
