"""Which classes and groups lose their rows to `RiskFilter`."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._utils.typing import Array
from .._utils.warnings import warn

# A class or group is named if it loses this share, this many times the whole table's
# share, and more than a single row.
LARGE_SHARE, LARGE_RATIO = 0.2, 1.5
MAX_NAMED = 5


def read_groups(groups: ArrayLike | None, n_rows: int) -> Array | None:
    if groups is None:
        return None
    labels = np.asarray(groups, dtype=object)
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"groups needs one label for each of the {n_rows} rows; got shape "
            f"{labels.shape}. Pass the column itself, not its name."
        )
    return labels.ravel()


def removal_table(y: Array, groups: Array | None, dropped: Array) -> pd.DataFrame:
    is_dropped = pd.Series(np.isin(np.arange(len(y)), dropped))
    kinds = {"class": y} if groups is None else {"class": y, "group": groups}
    tables = {
        kind: is_dropped.groupby(labels, dropna=False).agg(
            n_rows="size", n_dropped="sum", share="mean"
        )
        for kind, labels in kinds.items()
    }
    return pd.concat(tables, names=["kind", "label"])


def warn_of_uneven_removal(table: pd.DataFrame) -> None:
    classes = table.loc["class"]
    overall = classes["n_dropped"].sum() / classes["n_rows"].sum()
    is_large = table["share"] >= max(LARGE_SHARE, LARGE_RATIO * overall)
    worst = table[is_large & (table["n_dropped"] > 1)].nlargest(MAX_NAMED, "share")
    if len(worst):
        losses = ", ".join(
            f"{share:.0%} of {kind} {label} ({n_dropped} of {n_rows} rows)"
            for (kind, label), n_rows, n_dropped, share in worst.itertuples()
        )
        warn(
            f"RiskFilter dropped {overall:.0%} of all rows, but {losses}. The model "
            "may serve these worse: check its score on them, or lower share. See "
            "removal_ for all counts."
        )
