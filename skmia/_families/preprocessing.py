"""Steps before the model, which keep the words, extremes or rows that they saw."""

from collections.abc import Callable
from functools import partial
from typing import Any

from .._utils.tables import as_frame, with_columns
from .._utils.typing import Estimator, Table
from .base import Family, Spelling


class Vectorizers(Family):
    library, classes = "sklearn", ("CountVectorizer",)
    by_products = ("stop_words_",)

    def spelling(self, model: Estimator) -> Spelling:
        """Its vocabulary may be of stems, of pairs of words or of runs of letters."""
        settings = model.get_params() | {"vocabulary": None}
        return Spelling(repr(settings), partial(_tokens, model.build_analyzer()))


def _tokens(analyze: Callable[[Any], list[str]], X: Table) -> dict[int, list[Any]]:
    """Inside code that no family knows, it is shown the whole table."""
    if (table := with_columns(X)) is None:
        return {0: list(map(analyze, X))}
    return {
        position: [analyze(cell) if isinstance(cell, str) else () for cell in column]
        for position, (_, column) in enumerate(as_frame(table).items())
        if column.dtype.kind not in "biuf"
    }


class Scalers(Family):
    library, classes = "sklearn", ("MinMaxScaler", "MaxAbsScaler")
    by_products = ("n_samples_seen_", "data_*_", "max_abs_")


class KeptNumbers(Family):
    library, marks_numbers = "sklearn", True
    classes = (
        *("_BaseEncoder", "QuantileTransformer", "KBinsDiscretizer"),
        *("SplineTransformer", "IsotonicRegression"),
    )


class CachingEncoders(Family):
    library, classes = "skrub", ("MinHashEncoder", "GapEncoder")
    by_products, remembers_queries = ("hash_dict_",), True


class Samplers(Family):
    library, classes, by_products = "imblearn", ("SamplerMixin",), ("*_",)
