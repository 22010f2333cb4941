"""What each model gave away about each record, in memory and on disk."""

from ._checks import check_units
from ._container import ModelOutputs, check_outputs
from ._derived import (
    as_lone_target,
    judged_models,
    merge_units,
    replaced,
    rests_on_references,
    sample_people,
    some_models,
    stored_groups,
    unit_membership,
    with_caveats,
    with_groups,
    with_own_shape,
    with_provenance,
    with_records,
    with_target_caveats,
    with_target_signals,
    without_own_shape,
)
from ._target import (
    GIVE_THE_RECIPE,
    TRAINED_ON_TEST_ROWS,
    distance_on_members,
    reference_distance,
    usual_distance,
)

__all__ = [
    "GIVE_THE_RECIPE",
    "TRAINED_ON_TEST_ROWS",
    "ModelOutputs",
    "as_lone_target",
    "check_outputs",
    "check_units",
    "distance_on_members",
    "judged_models",
    "merge_units",
    "reference_distance",
    "replaced",
    "rests_on_references",
    "sample_people",
    "some_models",
    "stored_groups",
    "unit_membership",
    "usual_distance",
    "with_caveats",
    "with_groups",
    "with_own_shape",
    "with_provenance",
    "with_records",
    "with_target_caveats",
    "with_target_signals",
    "without_own_shape",
]
