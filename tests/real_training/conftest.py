import warnings

import pytest

from skmia.exceptions import ReliabilityWarning


@pytest.fixture(autouse=True)
def caveats_are_read_as_values():
    warnings.simplefilter("ignore", ReliabilityWarning)
