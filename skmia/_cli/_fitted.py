"""What a fitted model remembers of the columns that it trained on."""

import math
from typing import Any

import pandas as pd

from .._families import family_of
from .._inventory import components
from .._reading import plain_name, tidy
from .._utils.typing import Estimator, Table


def trained_names(model: Estimator) -> list[str]:
    return family_of(model).column_names(model)


def column_key(name: object) -> str:
    """LightGBM keeps "net income" as "net_income"."""
    return plain_name(name).replace(" ", "_")


def known_categories(model: Estimator) -> dict[Any, list[Any]]:
    """Return the values that it or its encoders know, by column if they kept names."""
    known: dict[Any, list[Any]] = {}
    for part in (node.value for node in components(model)):
        encoders = [
            n.value for n in components(part) if hasattr(n.value, "categories_")
        ]
        lists = encoders[0].categories_ if len(encoders) == 1 else []
        # An encoder behind an imputer has lost the names, but its Pipeline has them.
        names = getattr(part, "feature_names_in_", [])
        for i, values in enumerate(lists):
            key = column_key(names[i]) if len(names) == len(lists) else (id(part), i)
            known.setdefault(key, list(values))
        for i, (name, values) in enumerate(family_of(part).categories(part)):
            key = (id(part), i) if name is None else column_key(name)
            known.setdefault(key, [*values, math.nan])  # boosters all take blanks
    return known


def categories_for(known: dict[Any, list[Any]], column: pd.Series) -> list[Any]:
    """Where the model kept no names, a column's categories are found by the values."""
    present = {*map(tidy, column.dropna().unique())}
    nameless = [values for key, values in known.items() if isinstance(key, tuple)]
    likeliest = max([[], *nameless], key=lambda v: len(present & {*map(tidy, v)}))
    return known.get(column_key(column.name), likeliest)


def respell(model: Estimator, column: pd.Series) -> pd.Series:
    """Write text as the model's encoder knows it: " Private", or "?" for missing."""
    values = categories_for(known_categories(model), column)
    present = {*map(tidy, column.dropna().unique())}
    spelling = {tidy(v): v for v in reversed(values) if isinstance(v, str)}
    if spelling and present and present.isdisjoint(spelling) and is_stock(model):
        raise ValueError(
            f"The model knows no value of {column.name!r}, only ones like "
            f"{values[0]!r}. Pass the files that it was trained and tested on."
        )
    keys = column.astype(object).map(tidy, na_action="ignore")
    spelled = keys.map(spelling).where(keys.notna(), spelling.get(None, math.nan))
    # A mark that the encoder never saw was read as missing.
    is_mark = keys.isna() & column.notna() & bool(spelling and is_stock(model))
    if (is_strange := (spelled.notna() | is_mark) & ~column.isin(values)).any():
        return column.astype(object).mask(is_strange, spelled)
    return column


def is_stock(model: Estimator) -> bool:
    """Tell that only scikit-learn's own steps come between a value and its encoder."""
    return all(
        type(part).__module__.startswith("sklearn") and not getattr(part, "func", None)
        for part in (node.value for node in components(model))
        if hasattr(part, "transform")
    )


def selects_as_in_training(model: Estimator, X: Table) -> bool:
    """Tell whether a copy, fitted on X, would give each column the same treatment."""
    for node in components(model, X):
        part = node.value
        if hasattr(part, "transformers_"):
            chosen = {name: columns for name, _, columns in part.transformers_}
            for name, _, select in part.transformers:
                columns = chosen.get(name, [])
                if callable(select) and list(select(node.view.rows)) != list(columns):
                    return False
        is_categorical = getattr(part, "is_categorical_", None)
        if (
            is_categorical is not None
            and str(getattr(part, "categorical_features", "")) == "from_dtype"
            and list(is_categorical) != [t == "category" for t in node.view.rows.dtypes]
        ):
            return False
    return True
