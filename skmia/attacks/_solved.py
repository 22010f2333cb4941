"""The attack that adds the solver's evidence to the stacked attack's."""

import numpy as np

from .._outputs import ModelOutputs
from .._solver import LACKING, SOLVED
from ._inferred import SUMS, InferredResult
from ._rates import Rate, measure, part_of, with_scores
from ._result import AttackResult


def solved_result(outputs: ModelOutputs, stacked: AttackResult) -> AttackResult:
    """It covers the models that were solved, which are the first."""
    if isinstance(stacked, InferredResult):
        solved = solved_result(outputs.references, stacked.references)
        return stacked.beside(solved, SUMS)
    evidence = outputs.targets.extras[SOLVED][outputs.result_rows]
    evidence = evidence[:, : np.count_nonzero(evidence[0])]
    return with_scores(stacked, evidence + stacked.scores[:, : evidence.shape[1]])


def rates_when_lacking(
    outputs: ModelOutputs, stacked: AttackResult, fpr: float
) -> dict[float, Rate]:
    """Measure each lesser attacker on the people whom they hold."""
    if isinstance(stacked, InferredResult):
        return rates_when_lacking(outputs.references, stacked.references, fpr)
    rates = {}
    for share, name in LACKING.items():
        if name in outputs.targets.extras:
            evidence = outputs.targets.extras[name][outputs.result_rows]
            is_held, n_solved = evidence[:, 0] != 0, evidence.any(axis=0).sum()
            is_member = stacked.is_member[is_held, :n_solved]
            if is_member.any() and not is_member.all():
                scores = evidence[:, :n_solved] + stacked.scores[:, :n_solved]
                result = part_of(with_scores(stacked, scores), is_held)
                rates[share] = measure(result, fpr)
    return rates
