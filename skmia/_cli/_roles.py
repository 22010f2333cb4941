"""Which column plays which part, by the command's options."""

from argparse import Namespace
from itertools import combinations

import pandas as pd

from .._reading import as_text, find_column, plain_name

_CURLY = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")
PARTS = ("target", "time", "event", "unit", "weight", "known", "proba")
FLAGS = {
    "event": "Write 1 where the event happened, and 0 where the record was censored",
    "known": "Write 1 in the rows of the earlier release, and 0 in the others",
}
_TRUTHS = dict.fromkeys(["1", "true", "yes"], True)
_TRUTHS |= dict.fromkeys(["0", "false", "no"], False)


def names_its_task(options: Namespace) -> bool:
    """Tell that the options say what y is, and refuse those that say it twice."""
    time, event, none = (
        getattr(options, n, None) for n in ("time", "event", "no_target")
    )
    if bool(time) != bool(event):
        raise ValueError("--time and --event go together. Pass both.")
    if (n_ways := sum(map(bool, (options.target, time, none)))) > 1:
        raise ValueError("Pass one of --target, --time with --event, and --no-target.")
    return bool(n_ways)


def as_flags(column: pd.Series) -> pd.Series:
    """Return True and False, and NaN for a cell that is neither."""
    return column.astype(object).map(lambda cell: _TRUTHS.get(as_text(cell).lower()))


class Roles:
    def __init__(self, names: list[str], options: Namespace) -> None:
        self.names, self._options = names, options
        parts = {option: self.named(option) for option in PARTS}
        # Models get days, and generators dates.
        self.keeps_dates = hasattr(options, "generator")
        self.is_survival = bool(parts["time"])
        if not names_its_task(options):
            parts["target"] = [find_column("last", names, "--target")]
        self.targets = parts["target"] + parts["event"] + parts["time"]
        takes_several = ("proba", "target") if hasattr(options, "time") else ("proba",)
        for option, named in parts.items():
            if len(named) > 1 and option not in (*takes_several, "unit", "weight"):
                raise ValueError(f"--{option} takes one column here.")
        for first, second in combinations(parts, 2):
            for name in {*parts[first]} & {*parts[second]}:
                raise ValueError(f"--{first} and --{second} both name {name!r}.")
        withheld = {*self.named("drop")}.union(*parts.values())
        for name in withheld.intersection(self.named("secret")):
            raise ValueError(
                f"--secret: {name!r} must be a column that the model sees."
            )
        self.features = [name for name in names if name not in withheld]
        # A dropped column need not be readable, unless the audit itself needs it.
        self.needed = {*self.named("group_by")}.union(*parts.values())
        unread = {*self.named("drop")} - self.needed
        self.text = unread.union(self.named("categorical"), parts["unit"])

    def named(self, option: str) -> list[str]:
        """Return the columns that an option names; none if the command lacks it."""
        given = getattr(self._options, option, None) or []
        flag = "--" + option.replace("_", "-")
        known = set(map(plain_name, self.names)) if given else set()
        asked = [
            part.strip()
            for text in ([given] if isinstance(given, str) else given)
            for part in ([text] if plain_name(text) in known else text.split(","))
        ]
        return list(dict.fromkeys(find_column(n, self.names, flag) for n in asked))

    def check(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return the frame, if each column can play its part."""
        for name, labels in frame[self.targets].items():
            _refuse("--target", labels.isna(), "a mark for missing", "Empty that cell")
            for first, second in alike_spellings(labels):
                raise ValueError(
                    f"The target {name!r} holds both {first!r} and {second!r}. Spell "
                    "each class one way."
                )
        for option, meaning in FLAGS.items():
            for _, flags in frame[self.named(option)].items():
                is_flag = as_flags(flags).notna()
                _refuse(f"--{option}", ~is_flag, "neither 1 nor 0", meaning)
        for _, units in frame[self.named("unit")].items():
            nameless = units.isna() | units.str.strip().isin(["", "-", "."])
            _refuse("--unit", nameless, "no unit", "Say whose row it is, or delete it")
        for option in ("weight", "proba", "time"):
            for name, column in frame[self.named(option)].items():
                numbers = pd.to_numeric(column.astype(object), errors="coerce")
                problem = "a missing or negative number, or text,"
                _refuse(f"--{option}", ~(numbers >= 0), problem, "Correct it")
                if option == "weight" and not numbers.any():
                    raise ValueError(f"--weight: {name!r} is 0 in every row.")
        return frame


def alike_spellings(column: pd.Series) -> list[tuple[str, str]]:
    """Pair the values that differ only in case, width or punctuation."""
    first: dict[str, str] = {}
    pairs = [
        (first.setdefault(plain_name(t).translate(_CURLY).removesuffix("."), t), t)
        for t in map(str, column.cat.categories if column.dtype == "category" else [])
    ]
    return [(one, other) for one, other in pairs if one != other]


def _refuse(flag: str, is_bad: pd.Series, what: str, advice: str) -> None:
    if is_bad.any():
        raise ValueError(
            f"{flag}: {is_bad.name!r} holds {what} in record {is_bad.idxmax()}, "
            f"counted from 0 ({is_bad.sum():,} in all). {advice}."
        )
