"""Leakage among some of the records, which the overall figure hides."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._outputs import ModelOutputs, check_outputs, replaced, some_models
from .._utils.caveats import Caveats, either_way, joined
from .._utils.typing import Array
from .._utils.validation import check_fraction
from .._utils.warnings import announce, unannounced
from ..attacks import AttackResult, StackedAttack
from ..attacks._rates import Rate, measure, part_of, row_of_each_record, shared_caveats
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
        Missing values form a group. A unit counts in each group that it has a row in.
    fpr : float, default=0.01
        The false-positive rate. Each group has its own threshold.

    Returns
    -------
    DataFrame
        A row per group: `n_records`, `tpr` with its 95% interval `tpr_low` to
        `tpr_high`, `realized_fpr`, and whether the figure is `reliable`. Its
        `attrs["caveats"]` says why not.

    See Also
    --------
    most_exposed : For the records that are most at risk.

    Notes
    -----
    Read more in the :doc:`guide </guide/decide>`.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from skmia import ShadowModels
    >>> X, y = make_classification(400, flip_y=0.3, random_state=0)
    >>> shadows = ShadowModels(KNeighborsClassifier(), n_models=16, random_state=0)
    >>> outputs = shadows.fit_transform(X, y)
    >>> from skmia import LiRAAttack
    >>> table = leakage_by_group(LiRAAttack().evaluate(outputs), X[:, 0] > 0)
    >>> table.index.tolist(), int(table["n_records"].sum())
    ([False, True], 400)
    """
    column = groups if isinstance(groups, pd.Series) else pd.Series(groups)
    table = group_table(result, measure_groups(result, column, fpr), column.name)
    announce(table.attrs["caveats"])
    return table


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

    See Also
    --------
    privacy_risk_scores : For each single record.

    Notes
    -----
    Read more in the :doc:`guide </guide/decide>`.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from skmia import ShadowModels
    >>> X, y = make_classification(400, flip_y=0.3, random_state=0)
    >>> shadows = ShadowModels(KNeighborsClassifier(), n_models=16, random_state=0)
    >>> outputs = shadows.fit_transform(X, y)
    >>> table = most_exposed(outputs, shares=[0.5, 1], fpr=0.05)
    >>> bool(table["tpr"].is_monotonic_decreasing)
    True
    """
    outputs = check_outputs(outputs, most_exposed)
    with unannounced():
        table = exposure_table(outputs, StackedAttack().evaluate(outputs), shares, fpr)
    announce(table.attrs["caveats"])
    return table


def exposure_table(
    outputs: ModelOutputs, result: AttackResult, shares: Sequence[float], fpr: float
) -> pd.DataFrame:
    choosers = outputs.references
    if outputs.target is None:
        if outputs.shape[1] < MIN_MODELS_TO_HALVE:
            raise ValueError(
                "Choosing records on one half of the models needs at least "
                f"{MIN_MODELS_TO_HALVE} models; got {outputs.shape[1]}."
            )
        half = outputs.shape[1] // 4 * 2
        if result.scores.shape[1] < outputs.shape[1]:  # it attacked only the first
            choosers = some_models(outputs, np.s_[half:])
            result = part_of(result, np.s_[:, :half])
        else:
            choosers = outputs.first_models(half)
            result = part_of(result, np.s_[:, half:])
    # Extras would cost a second learner, and hardly change who comes first.
    order = np.argsort(
        -mean_posterior(StackedAttack().evaluate(replaced(choosers, extras={})))
    )
    sizes = [math.ceil(check_fraction(s, "shares") * len(order) - 1e-9) for s in shares]
    groups = [
        measure_group(result, s, order[:n], fpr)
        for s, n in zip(shares, sizes, strict=True)
    ]
    return group_table(result, groups, "share")


@dataclass(frozen=True, eq=False)
class Group:
    """Some rows of a result, with the TPR at their own threshold."""

    name: Hashable
    rows: Array
    rate: Rate


def measure_groups(result: AttackResult, column: pd.Series, fpr: float) -> list[Group]:
    rows = row_of_each_record(result)
    if len(column) == len(result.scores):
        rows = np.arange(len(column))
    elif len(column) != len(rows):
        raise ValueError(
            f"groups has {len(column)} values for {len(rows)} audited records. Pass "
            "one per record: training rows, then test rows, for a trained model, and "
            "groups[outputs.records] if only some were audited."
        )
    codes, names = pd.factorize(column, sort=True, use_na_sentinel=False)
    return [
        measure_group(result, name, np.unique(rows[codes == code]), fpr)
        for code, name in enumerate(names)
    ]


def measure_group(
    result: AttackResult, name: Hashable, rows: Array, fpr: float
) -> Group:
    check_fraction(fpr, "fpr", closed=False)
    is_member = result.is_member[rows]
    if is_member.any() and not is_member.all():
        return Group(name, rows, measure(part_of(result, rows), fpr))
    one_sided = either_way("It needs both members and non-members.")
    caveats = joined(shared_caveats(result), one_sided)
    return Group(name, rows, Rate(np.nan, np.nan, np.nan, np.nan, caveats))


def group_table(
    result: AttackResult, groups: list[Group], name: Hashable
) -> pd.DataFrame:
    table = pd.DataFrame(
        [
            [
                len(g.rows),
                g.rate.tpr,
                g.rate.low,
                g.rate.high,
                g.rate.realized_fpr,
                not g.rate.caveats,
            ]
            for g in groups
        ],
        index=pd.Index([group.name for group in groups], name=name),
        columns=["n_records", "tpr", "tpr_low", "tpr_high", "realized_fpr", "reliable"],
    )
    table.attrs["caveats"] = _caveats(shared_caveats(result), groups)
    return table


def _caveats(shared: Caveats, groups: list[Group]) -> Caveats:
    """Give the doubts about all groups, and one line on those about single ones."""
    own = [
        caveat.about(repr(group.name))
        for group in groups
        for caveat in [c for c in group.rate.caveats if c not in shared][:1]
    ]
    if not own:
        return shared
    return shared + either_way(
        f"{len(own)} of {len(groups)} groups have reliable=False. The first is {own[0]}"
    )
