"""Signs that a trained model's members are not the rows named as such."""

import math

from .._outputs import ModelOutputs
from .._utils.warnings import collect_caveats
from ..attacks import AttackResult, LiRAAttack

# In standard errors of the AUC: chance goes this far once in 4,000 audits.
BEYOND_DOUBT = 3.5
# Of its references' advantage. It is low, since a target may have trained on far
# fewer or more rows than they did.
LEAST_SHARE = 0.25


def target_caveats(outputs: ModelOutputs, target: AttackResult) -> tuple[str, ...]:
    """Swapped or wrong rows read as no leak, and would pass a release gate.

    `target` is the result of LiRA's ratio on these outputs.
    """
    if outputs.target is None:
        return ()
    with collect_caveats():  # the report's own attacks give them
        references = LiRAAttack(statistic="ratio").evaluate(outputs._references)
    n_members = int(target.is_member.sum())
    n_others = len(outputs) - n_members
    error = math.sqrt((len(outputs) + 1) / (12 * n_members * n_others))
    advantage = target.auc - 0.5 + BEYOND_DOUBT * error
    if advantage < 0:
        return (
            "The model treats the non-members as its members "
            f"(AUC {target.auc:.2f}), so the figure says nothing. Check that the "
            "training and test rows are not swapped.",
        )
    if advantage < LEAST_SHARE * (references.auc - 0.5):
        return (
            f"The model leaks far less than its references (AUC {target.auc:.2f} "
            f"against {references.auc:.2f}), so the figure may be too low. Check that "
            "the training rows are all of those that it trained on, and that the "
            "references follow its recipe.",
        )
    return ()
