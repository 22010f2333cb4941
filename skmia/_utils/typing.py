"""Names for the kinds of value that pass through the package."""

from collections.abc import Callable, Mapping
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]
# A DataFrame, an array, a sparse matrix or a list: whatever the estimator takes.
Table: TypeAlias = Any
# scikit-learn's estimators are duck-typed.
Estimator: TypeAlias = Any
FilePath: TypeAlias = str | PathLike[str]
# What one model gave away, by name. Each array has a row for each audited record.
Answers: TypeAlias = dict[str, Array]
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None
Signal: TypeAlias = Callable[[Estimator, Table, Array], ArrayLike]
Probe: TypeAlias = Callable[
    [Estimator, Table, Array], Mapping[str, ArrayLike] | ArrayLike
]
# Takes a model, and the positions of the records whose numbers are wanted.
PreparedProbe: TypeAlias = Callable[[Estimator, Array | slice], Answers]
