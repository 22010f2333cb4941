"""Put in front of a model what it needs to learn from any table."""

from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from .._utils.typing import Estimator

_NUMBERS = make_column_selector(dtype_include="number")


def for_trees(model: Estimator) -> Estimator:
    codes = OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2
    )
    columns = make_column_transformer((_imputer(), _NUMBERS), remainder=codes)
    return make_pipeline(columns, model)


def for_weights(model: Estimator) -> Estimator:
    one_hot = OneHotEncoder(
        handle_unknown="infrequent_if_exist", max_categories=100, sparse_output=False
    )
    numbers = make_pipeline(_imputer(), StandardScaler())
    return make_pipeline(
        make_column_transformer((numbers, _NUMBERS), remainder=one_hot), model
    )


def _imputer() -> SimpleImputer:
    return SimpleImputer(
        strategy="median", add_indicator=True, keep_empty_features=True
    )
