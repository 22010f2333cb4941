"""Dates as days since 1970. Python parses them, since pandas 2 ends at 2262."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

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


def date_readings(cells: Iterable[Any]) -> Iterator[Array]:
    """Yield the days by each format that fits every cell."""
    if not all(isinstance(cell, str) and _DATE_LIKE.match(cell) for cell in cells):
        return
    with suppress(ValueError):
        yield _days(map(datetime.fromisoformat, cells))
        return
    for form in _FORMATS:
        with suppress(ValueError):
            yield _days(datetime.strptime(cell, form) for cell in cells)


def _days(times: Iterable[datetime]) -> Array:
    return np.array([(t - (_UTC_EPOCH if t.tzinfo else _EPOCH)) / _DAY for t in times])
