"""Split those lines of a text file that tell its separator and its layout."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, count
from typing import Any

from .._utils.typing import Array
from ._layout import Layout, Row
from ._names import plain_name

SEPARATORS = {
    "\t": "tabs",
    ";": "semicolons",
    "|": "bars",
    ",": "commas",
    " ": "spaces",
}


def _parse(lines: Iterable[bytes], separator: str, strict: bool) -> Any:
    # Spaces after a closing quote are harmless.
    padding = re.compile(f'(?<=") +(?=[{re.escape(separator.strip())}\n]|$)')
    texts = (padding.sub("", line.decode()) for line in lines)
    if separator == " ":
        texts = (text.strip() + "\n" for text in texts)
    return csv.reader(texts, delimiter=separator, skipinitialspace=True, strict=strict)


def find_separator(name: str, content: bytes, target: str) -> str:
    """Take the one that gives the most lines the same number of cells."""
    lines = io.BytesIO(content).readlines(500_000)[:500]
    agreement: dict[str, float] = {}
    tops = {}
    for separator in SEPARATORS:
        rows = [row for row in _parse(lines, separator, False) if "".join(row).strip()]
        for width, n_lines in Counter(map(len, rows)).most_common(1):
            if width > 1:
                agreement[separator], tops[separator] = n_lines / len(rows), rows[:5]
    # Spaces are in many values, so they win only if the target's name needs them.
    if " " in agreement and len(agreement) > 1:
        target = plain_name(target)
        naming_target = [s for s in tops if target in map(plain_name, chain(*tops[s]))]
        if naming_target == [" "] and agreement[" "] >= max(agreement.values()):
            return " "
        del agreement[" "]
    if not agreement:
        raise ValueError(
            f"{name} is not text with columns separated by commas, semicolons, tabs, "
            "bars or spaces. Pass --sep or --encoding, or save it as CSV."
        )
    best = [s for s, share in agreement.items() if share == max(agreement.values())]
    if "," in best and len(best) > 1 and not re.search(rb"\D,|,\D", content[:100_000]):
        best.remove(",")  # they are all decimal commas
    if len(best) > 1 and best[0] != "\t":
        raise ValueError(
            f"{name} could be separated by {SEPARATORS[best[0]]} or by "
            f"{SEPARATORS[best[1]]}. Pass --sep."
        )
    return best[0]


def rows_to_check(
    content: bytes, separator: str, layout: Layout, starts: Array
) -> Iterator[Row]:
    """Split the rows at both ends, and each of a new shape. pandas would pad a short
    line, and join two around a stray quote, without a word.

    A row of several lines writes its first line's number into their `starts`.
    """
    blank = separator.encode() + b' \t\n"'
    last = len(starts) - content.count(b"\n", len(content.rstrip(blank)))
    # A line's shape is its separators and quotes.
    others = bytes(set(range(256)) - set(separator.encode() + b'\n"'))
    shapes = io.BytesIO(content.translate(None, others) + b"\n")
    lines = zip(count(1), io.BytesIO(content), shapes)
    top, known = set(), set()
    for number, line, shape in lines:
        # A line that starts with a value is not blank, which spares most the strip.
        if (
            shape in known
            and number < last - layout.sample_size
            and line not in top
            and (line[0] not in blank or line.strip(blank))
        ):
            continue
        reader = _parse(chain([line], (more for _, more, _ in lines)), separator, True)
        try:
            row = next(reader)
        except csv.Error as error:
            raise ValueError(
                f"{layout.name}: a quotation mark from line {number} on is not closed "
                f"properly ({error}). Close it, or write it twice inside quotes."
            ) from None
        starts[number : number + reader.line_num - 1] = number
        if not layout.width:
            top.add(line)  # the header may come again
        elif (
            len(row) == layout.width and not shape.count(b'"') % 2 and separator != " "
        ):
            known.add(shape)
        yield number, row
