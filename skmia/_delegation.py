"""What classifiers that wrap another one have in common."""

from collections.abc import Callable
from typing import Any

from sklearn.utils import get_tags

from ._typing import Estimator


def inner_has(method: str) -> Callable[[Any], bool]:
    """Make a check for `available_if` that asks the wrapped estimator."""
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


def copy_input_attributes(wrapper: Estimator, fitted: Estimator) -> None:
    for name in ("n_features_in_", "feature_names_in_"):
        if hasattr(fitted, name):
            setattr(wrapper, name, getattr(fitted, name))
        elif hasattr(wrapper, name):
            delattr(wrapper, name)


def inherit_input_tags(tags: Any, estimator: Estimator) -> Any:
    """Rows pass through untouched, so the wrapper takes what its estimator takes."""
    if hasattr(estimator, "__sklearn_tags__"):
        tags.input_tags = get_tags(estimator).input_tags
    return tags
