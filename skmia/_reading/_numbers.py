"""Numbers as people write them: 1,234.5, 1.234,5, $12, (3) and 4-."""

import math
import re
import unicodedata
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from ._missing import is_missing_number

UNIT = re.compile(r"[$€£¥%]")
_NUMBER = {
    decimal[1]: re.compile(
        rf"[+-]?(\d+|[1-9]\d{{0,2}}({group}\d\d\d?)*{group}\d\d\d(?![eE])|(?={decimal}\d))"
        rf"({decimal}\d*)?([eE][+-]?\d+)?",
        re.ASCII,
    )
    for decimal, group in (("[.]", "[, '\u2019]"), ("[,]", "[. '\u2019]"))
}


def to_number(cell: Any, decimal: str) -> float:
    """Return NaN for what is no number with this decimal mark."""
    if not isinstance(cell, str):
        return cell
    bare = UNIT.sub("", unicodedata.normalize("NFKC", cell)).replace("\u2212", "-")
    bare = bare.strip()
    if bare.endswith((")", "-")) or bare.startswith(("+ ", "- ")):
        bare = re.sub(r"^\( *(.*?) *\)$|^(.*)-$|^- (.*)", r"-\1\2\3", bare)
        bare = bare.removeprefix("+ ")
    if not _NUMBER[decimal].fullmatch(bare):
        return math.nan
    return float(re.sub(rf"[^\d{decimal}eE+-]", "", bare).replace(",", "."))


def proven_decimals(rows: Sequence[Sequence[Any]]) -> dict[int, str]:
    """Return the decimal mark of each column whose text can be read only one way."""
    proven = {}
    for position, column in enumerate(zip_longest(*rows)):
        cells = {c for c in column if isinstance(c, str) and not is_missing_number(c)}
        if not re.search(r"[.,]\d", " ".join(cells)):
            continue
        marks = [m for m in ".," if not any(math.isnan(to_number(c, m)) for c in cells)]
        if len(marks) == 1:
            proven[position] = marks[0]
    return proven
