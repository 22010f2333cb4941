"""What each model gave away about each record, in memory and on disk."""

from ._checks import check_units
from ._container import ModelOutputs, check_outputs
from ._derived import (
    as_lone_target,
    merge_units,
    replaced,
    some_models,
    unit_membership,
    with_caveats,
    with_provenance,
    with_records,
    with_target_signals,
)
from ._target import reference_distance

__all__ = [
    "ModelOutputs",
    "as_lone_target",
    "check_outputs",
    "check_units",
    "merge_units",
    "reference_distance",
    "replaced",
    "some_models",
    "unit_membership",
    "with_caveats",
    "with_provenance",
    "with_records",
    "with_target_signals",
]
