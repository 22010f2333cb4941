"""What is proven of an audited model, held against what the attacks found."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

from .._families import Guarantee
from ._words import percent, printable, span

MAX_VOIDS_NAMED = 4
EXCESS = (
    "An attack finds {}, above the proven ceiling of {}. That is an error: the test "
    "rows differ from the training rows, people have more rows than the proof counts, "
    "or the training was not as it claims. Do not release the model."
)
LEFT_OUT = (
    "It leaves out whatever was done with these rows before the fit, choices made on "
    "them, and other models of them. It trusts the object on how it was trained, such "
    "as with which units."
)


@dataclass(frozen=True)
class Certificate:
    ceiling: float
    public: str
    voids: list[str]
    is_by_unit: bool
    # A sentence on an attack that beat the ceiling, and whether beyond all doubt.
    excess: str = ""
    is_refuted: bool = False

    @classmethod
    def of(
        cls, facts: dict[str, Any], fpr: float, figures: Iterable[Any], is_own: bool
    ) -> Self:
        """`is_own` tells figures of the model itself from those of its references."""
        guarantee, theirs = Guarantee(**facts["guarantee"]), facts["of_references"]
        own = cls(
            guarantee.ceiling(fpr),
            guarantee.public,
            facts["voids"],
            facts["is_by_unit"],
        )
        most = own.ceiling
        if theirs is not None or not is_own:
            most = max(most, Guarantee(**theirs).ceiling(fpr) if theirs else 1)
        above = [f for f in figures if f is not None and f.tpr_low > most]
        if own.voids or not above:
            return own
        # Twice the margin of a 95% interval is beyond luck.
        sure = [f for f in above if 2 * f.tpr_low - f.tpr > most]
        figure = (sure or above)[0]
        found = f"{percent(figure.tpr)} ({span(figure.tpr_low, figure.tpr_high)})"
        is_inflated = any(caveat.may_inflate for caveat in figure.caveats)
        excess = EXCESS.format(found, percent(most))
        return replace(own, excess=excess, is_refuted=bool(sure) and not is_inflated)

    @property
    def tpr(self) -> float | None:
        return None if self.voids or self.excess else self.ceiling

    def bracket(self, found: float) -> str:
        """Say what lies between the attack and the proof, or why there is no proof."""
        if self.voids:
            named, n_more = (
                self.voids[:MAX_VOIDS_NAMED],
                len(self.voids) - MAX_VOIDS_NAMED,
            )
            more = [f"So do {n_more} more parts."] if n_more > 0 else []
            start = f"The private learner's ceiling of {percent(self.ceiling)} is void."
            return printable(" ".join([start, *named, *more]))
        luck = " by the luck of this sample" if found > self.ceiling else ""
        return self.excess or (
            f"Our attack finds {percent(found)}{luck}, and it is proven that no "
            f"attacker finds more than {percent(self.ceiling)}, for any person."
        )

    @property
    def scope(self) -> str:
        who = "" if self.is_by_unit else " It takes each row for another person."
        return (
            "The proof covers the fitted object and its answers, for adding or "
            "removing one person, against an attacker who knows everyone else. It "
            f"takes as public {self.public}.{who} {LEFT_OUT}"
        )

    def describe(self, found: float) -> list[str]:
        return [self.bracket(found), *([] if self.tpr is None else [self.scope])]
