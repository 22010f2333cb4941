"""Reasons to doubt a figure, as values."""

from collections.abc import Iterable
from typing import Self, TypeAlias

TOO_LOW, TOO_HIGH, EITHER = "too low", "too high", "either"


class Caveat(str):
    """A sentence for the user, which knows which way it could move the figure."""

    direction: str

    def __new__(cls, text: str, direction: str = EITHER) -> Self:
        caveat = super().__new__(cls, text)
        caveat.direction = direction
        return caveat

    @property
    def may_inflate(self) -> bool:
        return self.direction != TOO_LOW

    def about(self, subject: object) -> "Caveat":
        return Caveat(f"{subject}: {self}", self.direction)


Caveats: TypeAlias = tuple[Caveat, ...]


def too_low(text: str) -> Caveats:
    return (Caveat(text, TOO_LOW),)


def too_high(text: str) -> Caveats:
    return (Caveat(text, TOO_HIGH),)


def either_way(text: str) -> Caveats:
    return (Caveat(text, EITHER),)


def joined(*groups: Iterable[str]) -> Caveats:
    """List each caveat once. Plain text could move the figure either way."""
    texts = dict.fromkeys(text for group in groups for text in group)
    return tuple(text if isinstance(text, Caveat) else Caveat(text) for text in texts)
