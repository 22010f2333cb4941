"""A model's numbers are sums over its members. This solves them for who those are."""

from ._answers import (
    count_revealed,
    is_linear,
    linear_parts,
    reveals_sums,
    system_of_answers,
)
from ._check import Check
from ._system import System

# The extra that holds the evidence, and those of attackers who lack a share of the
# people. Each is 0 wherever a model was not solved, or a person is lacking.
SOLVED = "solved"
LACKING = {share: f"{SOLVED}, lacking {share}" for share in (0.1, 0.5)}

__all__ = [
    "LACKING",
    "SOLVED",
    "Check",
    "System",
    "count_revealed",
    "is_linear",
    "linear_parts",
    "reveals_sums",
    "system_of_answers",
]
