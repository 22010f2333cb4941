"""Set aside the rows that the attacker knows were trained on."""

from dataclasses import replace

import numpy as np

from .._shadow import Pool, Settings, Split
from .._utils.random import stream
from .._utils.typing import Array
from ._report import check_groups

MIN_UNKNOWN = 4


def without_known(split: Split, settings: Settings) -> tuple[Split, Settings]:
    """For a recipe, `split` has every row as a member.

    Of the test rows, as many people are kept as there are new members.
    """
    if settings.known is None:
        return split, settings
    pool, is_known = split.pool, _read(settings, split)
    n_new = len(np.unique(pool.people[~is_known & split.is_member]))
    if n_new < MIN_UNKNOWN:
        raise ValueError(
            f"known leaves {n_new} members to attack, and an audit needs at least "
            f"{MIN_UNKNOWN}. Mark the rows of the earlier release, not the new ones."
        )
    if not is_known.any():
        return split, settings
    # Among more candidates the references would get more new rows, and leak less.
    others = np.unique(pool.people[~split.is_member])
    is_left_out = np.isin(pool.people, stream(0).permutation(others)[n_new:])
    unknown = np.flatnonzero(~is_known & ~is_left_out)
    numbers, groups = settings.row_numbers, check_groups(settings.groups, len(pool))
    settings = replace(
        settings,
        groups=None if settings.groups is None else groups.iloc[unknown],
        row_numbers=unknown if numbers is None else numbers[unknown],
    )
    pool = pool.beside_known(unknown, np.flatnonzero(is_known))
    return Split(pool, split.is_member[unknown]), settings


def _read(settings: Settings, split: Split) -> Array:
    known, pool = np.asarray(settings.known), split.pool
    if known.shape == (split.is_member.sum(),):  # no test row can be known
        known = np.concatenate([known, np.zeros(len(pool) - len(known), known.dtype)])
    if known.shape != (len(pool),) or not _is_flag(known):
        raise ValueError(
            f"known needs True or False for each of the {len(pool):,} rows; got "
            f"{known.dtype} values of shape {known.shape}. Pass a comparison, such as "
            'X["month"] < 12, and not positions.'
        )
    known = known.astype(bool)
    if (is_unseen := known & ~split.is_member).any():
        raise ValueError(
            f"known marks {is_unseen.sum():,} test rows, which the model has not "
            "trained on. Mark only training rows."
        )
    return _of_whole_people(known, pool)


def _is_flag(known: Array) -> bool:
    return all(isinstance(v, int | float) and v in (0, 1) for v in known.tolist())


def _of_whole_people(known: Array, pool: Pool) -> Array:
    """Someone with one known row is known to be a member, whatever rows they add."""
    return np.isin(pool.people, pool.people[known])
