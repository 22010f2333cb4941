"""Which column plays which part, by the command's options."""

from argparse import Namespace
from itertools import combinations

import pandas as pd

from .._reading import as_text, find_column, plain_name

_NO_FEATURES = ("unit", "weight", "proba")
_CURLY = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")


class Roles:
    def __init__(self, names: list[str], target: str, options: Namespace) -> None:
        self.names, self.target, self._options = names, target, options
        parts = {"target": [target]} | {o: self.named(o) for o in _NO_FEATURES}
        for first, second in combinations(parts, 2):
            for name in {*parts[first]} & {*parts[second]}:
                raise ValueError(
                    f"--{first} and --{second} both name {name!r}. Use two columns."
                )
        withheld = {*self.named("drop")}.union(*parts.values())
        for name in withheld.intersection(self.named("secret")):
            raise ValueError(
                f"--secret: {name!r} must be a column that the model sees."
            )
        self.features = [name for name in names if name not in withheld]

    def named(self, option: str) -> list[str]:
        """Return the columns that an option names; none if the command lacks it."""
        given = getattr(self._options, option, None) or []
        flag = "--" + option.replace("_", "-")
        if isinstance(given, str):
            return [find_column(given, self.names, flag)]
        known = set(map(plain_name, self.names)) if given else set()
        asked = [
            part.strip()
            for text in given
            for part in ([text] if plain_name(text) in known else text.split(","))
        ]
        return list(dict.fromkeys(find_column(n, self.names, flag) for n in asked))

    def as_text(self) -> set[str]:
        # A dropped column need not be readable, unless it serves in another way.
        used = {
            self.target,
            *self.named("group_by"),
            *self.named("weight"),
            *self.named("proba"),
        }
        unread = {*self.named("drop")} - used
        return unread.union(self.named("categorical"), self.named("unit"))

    def check(self, frame: pd.DataFrame) -> None:
        """Raise unless each column can play its part."""
        labels = frame[self.target]
        advice = "Empty that cell to drop the row"
        _refuse(
            "--target",
            labels,
            labels.isna(),
            "a dash or a like mark for missing",
            advice,
        )
        for first, second in alike_spellings(labels):
            raise ValueError(
                f"The target {self.target!r} holds both {first!r} and {second!r}. "
                "Spell each class one way."
            )
        for _, units in frame[self.named("unit")].items():
            nameless = units.isna() | units.str.strip().isin(["", "-", "."])
            _refuse(
                "--unit",
                units,
                nameless,
                "no unit",
                "Say whose row it is, or delete it",
            )
        for option in ("weight", "proba"):
            for _, column in frame[self.named(option)].items():
                numbers = pd.to_numeric(column.astype(object), errors="coerce").astype(
                    float
                )
                problem = "a missing or negative number, or text,"
                _refuse(f"--{option}", column, ~(numbers >= 0), problem, "Correct it")
                if option == "weight" and not numbers.any():
                    raise ValueError(f"--weight: {column.name!r} is 0 in every row.")


def alike_spellings(column: pd.Series) -> list[tuple[str, str]]:
    """Pair the values that differ only in case, width or punctuation."""
    if column.dtype != "category":
        return []
    first: dict[str, str] = {}
    pairs = [
        (first.setdefault(plain_name(t).translate(_CURLY).removesuffix("."), t), t)
        for t in map(as_text, column.cat.categories)
    ]
    return [(one, other) for one, other in pairs if one != other]


def _refuse(
    flag: str, column: pd.Series, is_bad: pd.Series, what: str, advice: str
) -> None:
    if is_bad.any():
        raise ValueError(
            f"{flag}: {column.name!r} holds {what} in record {is_bad.idxmax()}, "
            f"counted from 0 ({is_bad.sum():,} in all). {advice}."
        )
