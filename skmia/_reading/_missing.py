"""How people write that a value is missing."""

MISSING = frozenset(["", "?", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n"])
# These can be real categories, but not among numbers or dates.
_NO_NUMBER = MISSING | {"-", "--", "\u2013", "\u2014", ".", "none", "missing"}


def is_missing(cell: object) -> bool:
    return str(cell).strip().casefold() in MISSING


def is_missing_number(cell: object) -> bool:
    return cell is None or str(cell).casefold() in _NO_NUMBER
