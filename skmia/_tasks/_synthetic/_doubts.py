"""What would blind the attack on a synthetic table, or name its rows past it."""

import numpy as np
import pandas as pd

from ..._utils.caveats import Caveats, too_low
from ..._utils.typing import Table
from ._columns import N_BINS, Column, read_columns

# As a share of the rows: so few values are categories, and so few cells no overlap.
FEW = 0.05
# With fewer of its cells among the real categories, a column spells them otherwise.
MIN_KNOWN = 0.8
# In deviations. Chance comes this near once in a million columns of 10,000 rows.
SAME_MEAN = 1e-8
UNLIKE = (
    "The synthetic column {} is unlike the real one, as if it were scaled or coded. "
    "The attack cannot match those, so the figure may be too low. Write both alike."
)
EXACT = (
    "The synthetic column {} has exactly the real rows' mean, as after averaging "
    "groups or matching moments. Such sums can be solved for their rows, which this "
    "audit does not do, so the figure may be too low. Draw the rows at "
    "random."
)
INDEX = (
    "The synthetic table's index holds the labels of the rows that it was made from, "
    "which names them. The attack does not use it, so the figure may be too low. End "
    "with reset_index(drop=True)."
)


def doubt_table(X: Table, table: Table) -> Caveats:
    """It raises if the columns do not match at all."""
    columns = read_columns(X, table)
    doubts = [UNLIKE.format(column.name) for column in columns if _is_unlike(column)]
    doubts += [EXACT.format(c.name) for c in columns if _keeps_mean(c)][:1]
    doubts += [INDEX] if _keeps_index(X, table) else []
    return tuple(caveat for text in doubts for caveat in too_low(text))


def _is_unlike(column: Column) -> bool:
    real, made = (cells[~np.isnan(cells)] for cells in (column.real, column.made))
    n_values = len(np.unique(real))
    if not len(made):
        return False
    if not column.is_ordered:
        return bool(
            n_values < FEW * len(real) and np.isin(made, real).mean() < MIN_KNOWN
        )
    low, high = np.quantile(made, [FEW, 1 - FEW])
    real_within = np.mean((real >= low) & (real <= high))
    made_within = np.mean((made >= real.min()) & (made <= real.max()))
    return bool(made_within < FEW or (real_within < FEW and n_values > N_BINS))


def _keeps_mean(column: Column) -> bool:
    """Real values in another order have it too, but the attack finds those."""
    real, made = (cells[~np.isnan(cells)] for cells in (column.real, column.made))
    if (
        not column.is_ordered
        or len(np.unique(real)) <= N_BINS
        or np.isin(made, real).all()
    ):
        return False
    return bool(abs(real.mean() - made.mean()) < SAME_MEAN * real.std())


def _keeps_index(X: Table, table: Table) -> bool:
    if not isinstance(X, pd.DataFrame) or not isinstance(table, pd.DataFrame):
        return False
    labels = table.index.unique()
    is_counting = labels.isin(range(len(labels))).all()
    return not is_counting and labels.isin(X.index).mean() > 1 - FEW
