"""Dates as days since 1970. pandas 2 ends at 2262, so Python parses the rest."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd

from .._utils.typing import Array

_DATE_LIKE = re.compile(r"(\d{1,4}[-./ ]+\w{1,9}|[^\W\d]{3,9} \d\d?)[-./, ]+\d+")
_ORDERS = ("%d %m %Y", "%m %d %Y", "%Y %m %d", "%d %m %y", "%m %d %y", "%d %b %Y")
_FORMATS = [
    order.replace(" ", separator) + time
    for order in _ORDERS
    for separator in "/.- "
    for time in ("", " %H:%M", " %H:%M:%S")
] + ["%d %B %Y", "%B %d, %Y", "%b %d, %Y", "%d-%b-%y"]
_EPOCH, _UTC_EPOCH = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)
_DAY = timedelta(days=1)


def date_readings(cells: Array) -> Iterator[Array]:
    """Yield the days by each format that fits every cell."""
    if not all(isinstance(cell, str) and _DATE_LIKE.match(cell) for cell in cells):
        return
    for parse in (_iso_by_pandas, _iso_by_python):
        with suppress(ValueError):
            yield parse(cells)
            return
    for form in _FORMATS:
        with suppress(ValueError):
            yield _days(datetime.strptime(cell, form) for cell in cells)


def _iso_by_pandas(cells: Array) -> Array:
    times = pd.to_datetime(cells, format="ISO8601", utc=True)
    return ((times - _UTC_EPOCH) / _DAY).to_numpy()


def _iso_by_python(cells: Array) -> Array:
    return _days(map(datetime.fromisoformat, cells))


def _days(times: Iterable[datetime]) -> Array:
    return np.array([(t - (_UTC_EPOCH if t.tzinfo else _EPOCH)) / _DAY for t in times])
