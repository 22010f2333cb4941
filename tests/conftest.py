import os

import pytest
from sklearn.datasets import make_classification

from skmia.datasets import fetch_adult, fetch_german_credit
from skmia.datasets._download import data_folder


def _load(fetch, *files):
    missing = [name for name in files if not (data_folder(None) / name).exists()]
    if missing:
        stop = pytest.fail if os.environ.get("SKMIA_REQUIRE_DATA") else pytest.skip
        stop(f"needs {missing}: set SKMIA_DATA, or call {fetch.__name__}() once")
    return fetch()


@pytest.fixture(scope="session")
def adult():
    return _load(fetch_adult, "adult.data", "adult.test")


@pytest.fixture(scope="session")
def credit():
    return _load(fetch_german_credit, "german.data")


@pytest.fixture
def table():
    """Noisy labels, so that a flexible model must memorize them."""
    return make_classification(300, 6, flip_y=0.3, random_state=0)
