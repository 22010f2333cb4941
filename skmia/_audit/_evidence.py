"""What an audit's figure rests on: which non-members, and how many of its models."""

from dataclasses import dataclass
from typing import Self

from .._outputs import ModelOutputs
from ..attacks import AttackResult
from ..attacks._inferred import NOISE, SUMS, InferredResult
from ..attacks._result import pooled_point
from ..metrics._roc import MIN_FALSE_POSITIVES
from ._words import percent

HALVES, TEST_ROWS, REFERENCES = "halves", "test rows", "references"


@dataclass(frozen=True)
class Evidence:
    """`source` says whose non-members set the threshold."""

    source: str
    n_test_rows: int
    is_early: bool
    sentences: tuple[str, ...]

    @classmethod
    def of(cls, outputs: ModelOutputs, result: AttackResult, fpr: float) -> Self:
        n_test = 0 if outputs.target is None else int((~result.is_member).sum())
        counted = "test rows" if outputs.units is None else "test units"
        if outputs.target is None:
            source, sentences = HALVES, ["The figure is for models of half the rows."]
        elif isinstance(result, InferredResult) and result.borrows(fpr):
            source, sentences = REFERENCES, _of_references(result, fpr, counted)
        else:
            source = TEST_ROWS
            sentences = [
                f"The figure is the model's own, against {n_test:,} {counted}."
            ]
        headroom = outputs.provenance.get("headroom")
        if headroom is not None:
            sentences.append(
                f"The audit stopped after {outputs.shape[1]} models, when its verdict "
                "was settled. The full one may find more, which the interval's upper "
                "end allows for."
            )
        return cls(source, n_test, headroom is not None, tuple(sentences))

    def __str__(self) -> str:
        return " ".join(self.sentences)


def _of_references(result: InferredResult, fpr: float, counted: str) -> list[str]:
    point, others = (
        pooled_point(result.references, fpr),
        result.scores[~result.is_member],
    )
    needed = MIN_FALSE_POSITIVES / fpr
    why = f"a threshold needs {needed:,.0f}"
    if len(others) >= needed:
        why = "the model was not solved among so few"
    sentences = [
        f"There are {len(others) or 'no'} {counted}, and {why}. "
        "So the figure rests on references with the "
        f"model's shape, in which the attack finds {percent(point.tpr)}. With fewer "
        "rows they tend to leak more than it does, so the figure is cautious, and the "
        "interval reaches down to what it may really be."
    ]
    if result.source not in (SUMS, NOISE):
        found = f"{percent(result.own_tpr(fpr))} of the model's own members"
        if len(others):
            found += f", and {(others > point.threshold).sum()} of its {counted}"
        sentences.append(f"Their threshold flags {found}.")
    return sentences
