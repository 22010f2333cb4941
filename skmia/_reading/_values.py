"""Numbers and dates as people write them: 1.234,5, $12, (3), 31 Jan 2024."""

import math
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

import pandas as pd

UNIT = re.compile(r"[$€£¥%]")
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(\d+|[1-9]\d{{0,2}}({group}\d\d\d?)*{group}\d\d\d(?![eE])|(?=[{mark}]\d))"
        rf"([{mark}]\d*)?([eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, group in ((".", "[, '\u2019]"), (",", "[. '\u2019]"))
}
_DATE_LIKE = re.compile(r"(\d{1,4}[-./ ]+\w{1,9}|[^\W\d]{3,9} \d\d?)[-./, ]+\d+")
_ORDERS = ("%d %m %Y", "%m %d %Y", "%Y %m %d", "%d %m %y", "%m %d %y", "%d %b %Y")
_FORMATS = [
    order.replace(" ", separator) + time
    for order in _ORDERS
    for separator in "/.- "
    for time in ("", " %H:%M", " %H:%M:%S")
] + ["%d %B %Y", "%B %d, %Y", "%b %d, %Y", "%d-%b-%y"]


def to_number(cell: Any, mark: str) -> float:
    """Return NaN for what is no number with this decimal mark."""
    if not isinstance(cell, str):
        return cell if type(cell) in (int, float) else math.nan
    bare = UNIT.sub("", unicodedata.normalize("NFKC", cell)).replace("\u2212", "-")
    if negative := re.fullmatch(r"\( *(.*?) *\)|(.*)-|- (.*)", bare := bare.strip()):
        bare = negative.expand(r"-\1\2\3")
    if not _NUMBER[mark].fullmatch(bare.removeprefix("+ ")):
        return math.nan
    return float(re.sub(rf"[^\d{mark}eE+-]", "", bare).replace(",", "."))


def date_readings(cells: pd.Series) -> Iterator[Any]:
    """Yield the moments by each format that fits every cell."""
    if len(cells) and all(_DATE_LIKE.match(str(cell)) for cell in cells):
        texts = cells.map(str)
        with suppress(ValueError):
            times = pd.to_datetime(texts, format="ISO8601", utc=True)
            yield times.dt.tz_convert(None).to_numpy("datetime64[us]")
        # pandas 2 ends at the year 2262, and Python does not.
        for form in _FORMATS:
            with suppress(ValueError):
                moments = [datetime.strptime(text, form) for text in texts]
                yield pd.Series(moments, dtype=object).to_numpy("datetime64[us]")
