"""Leakage among some of the records, which the overall figure hides."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._outputs import ModelOutputs, check_outputs
from .._utils.memory import release
from .._utils.typing import Array
from .._utils.validation import check_fraction
from .._utils.warnings import collect_caveats, warn
from ..attacks import AttackResult, StackedAttack
from ._records import mean_posterior

MIN_MODELS_TO_HALVE = 12


def leakage_by_group(
    result: AttackResult, groups: ArrayLike, *, fpr: float = 0.01
) -> pd.DataFrame:
    """Give an attack's TPR in each group of records, at the same FPR in each.

    Parameters
    ----------
    result : AttackResult
        The attack, such as `report.results["stacked"]`.
    groups : array-like of shape (n_records,)
        The class, or any other column, in the order of the audited records.
        Missing values form a group.
    fpr : float, default=0.01
        The false-positive rate. Each group has its own threshold.

    Returns
    -------
    DataFrame
        A row per group: `n_records`, `tpr` with its 95% interval `tpr_low` to
        `tpr_high`, `realized_fpr`, and whether the figure is `reliable`.
    """
    column = groups if isinstance(groups, pd.Series) else pd.Series(groups)
    if len(column) != len(result.scores):
        raise ValueError(
            f"groups has {len(column)} values for {len(result.scores)} audited "
            "records. Pass one per record: training rows, then test rows, for a "
            "trained model, and groups[outputs.records] if only some were audited."
        )
    codes, names = pd.factorize(column, sort=True, use_na_sentinel=False)
    subsets = [codes == code for code in range(len(names))]
    return _measure(result, subsets, pd.Index(list(names), name=column.name), fpr)


def most_exposed(
    outputs: ModelOutputs, *, shares: Sequence[float] = (0.01, 0.1), fpr: float = 0.01
) -> pd.DataFrame:
    """Give the TPR among the most exposed records, free of selection bias.

    For a recipe, they are chosen on the first half of the models and measured on
    the second. For a trained model, they are chosen on its references.

    Parameters
    ----------
    outputs : ModelOutputs
        With 12 models or more, or 6 and a target.
    shares : sequence of float, default=(0.01, 0.1)
        How many of the records count as the most exposed.
    fpr : float, default=0.01
        The false-positive rate, among those records.

    Returns
    -------
    DataFrame
        A row per share, with the columns of `leakage_by_group`.
    """
    outputs = check_outputs(outputs, most_exposed)
    return exposure_table(outputs, StackedAttack().evaluate(outputs), shares, fpr)


def exposure_table(
    outputs: ModelOutputs, result: AttackResult, shares: Sequence[float], fpr: float
) -> pd.DataFrame:
    choosers = outputs._references
    if outputs.target is None:
        if outputs.shape[1] < MIN_MODELS_TO_HALVE:
            raise ValueError(
                "Choosing records on one half of the models needs at least "
                f"{MIN_MODELS_TO_HALVE} models; got {outputs.shape[1]}."
            )
        half = outputs.shape[1] // 4 * 2
        choosers = outputs.first_models(half)
        result = _part(result, np.s_[:, half:])
    order = np.argsort(-mean_posterior(StackedAttack().evaluate(choosers)))
    sizes = [math.ceil(check_fraction(s, "shares") * len(order) - 1e-9) for s in shares]
    subsets = [order[:size] for size in sizes]
    return _measure(result, subsets, pd.Index(shares, name="share"), fpr)


def _part(result: AttackResult, key: Any) -> AttackResult:
    part = AttackResult(result.scores[key], result.is_member[key], paired=result.paired)
    release(result.scores)
    return part


def _measure(
    result: AttackResult, subsets: list[Array], index: pd.Index, fpr: float
) -> pd.DataFrame:
    check_fraction(fpr, "fpr", closed=False)
    rows, doubts = [], []
    for name, subset in zip(index, subsets, strict=True):
        is_member, figures = result.is_member[subset], [np.nan] * 4
        with collect_caveats() as caveats:
            if is_member.all() or not is_member.any():
                caveats.append("It needs both members and non-members.")
            else:
                part = _part(result, subset)
                figures = [
                    part.tpr(fpr),
                    *part.tpr_interval(fpr),
                    part.realized_fpr(fpr),
                ]
        rows.append([len(is_member), *figures, not caveats])
        doubts += [f"{name!r}: {caveat}" for caveat in caveats[:1]]
    if doubts:
        warn(
            f"{len(doubts)} of {len(rows)} groups have reliable=False. The first is "
            + doubts[0]
        )
    columns = ["n_records", "tpr", "tpr_low", "tpr_high", "realized_fpr", "reliable"]
    return pd.DataFrame(rows, index=index, columns=columns)
