"""Encoders and vectorizers, which keep the categories and the words that they saw."""

from .._utils.typing import Estimator
from .base import Family, Spelling


class Vectorizers(Family):
    library, classes = "sklearn", ("CountVectorizer",)
    by_products = ("stop_words_",)

    def spelling(self, model: Estimator) -> Spelling:
        """Its vocabulary may be of stems, of pairs of words or of runs of letters."""
        settings = model.get_params() | {"vocabulary": None}
        return Spelling(
            repr(settings), lambda texts: {0: list(map(model.build_analyzer(), texts))}
        )


class Scalers(Family):
    library, classes = "sklearn", ("StandardScaler", "MinMaxScaler", "MaxAbsScaler")
    by_products = ("var_", "n_samples_seen_", "data_*_", "max_abs_")


class CachingEncoders(Family):
    library, classes = "skrub", ("MinHashEncoder", "GapEncoder")
    by_products, remembers_queries = ("hash_dict_",), True
