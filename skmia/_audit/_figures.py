"""Run the standard attacks, and measure each with its caveats."""

from dataclasses import dataclass

from .._fpc import FPCCorrector
from .._outputs import ModelOutputs
from .._utils.memory import release
from .._utils.typing import Estimator
from .._utils.warnings import collect_caveats
from ..attacks import (
    AttackResult,
    ConfidenceAttack,
    EntropyAttack,
    LiRAAttack,
    ModifiedEntropyAttack,
    RMIAAttack,
    StackedAttack,
    ThresholdAttack,
)
from ..metrics._roc import operating_point

STACKED, POST_PROCESSED, CORRECTED = "stacked", "lira_standardized", "lira_corrected"
# The share of members among the people whom a realistic attacker tries.
REALISTIC_PRIOR = 0.01


@dataclass(frozen=True)
class Figure:
    """One attack's TPR at the audit's FPR, and how far it can be trusted."""

    attack: str
    kind: str
    tpr: float
    tpr_low: float
    tpr_high: float
    realized_fpr: float
    auc: float
    advantage: float
    precision: float
    threshold: float
    caveats: tuple[str, ...]

    @property
    def reliable(self) -> bool:
        return not self.caveats


def standard_attacks(outputs: ModelOutputs) -> dict[str, Estimator]:
    """Return the attacks that apply to these outputs."""
    attacks: dict[str, Estimator] = {
        STACKED: StackedAttack(),
        "lira": LiRAAttack(statistic="ratio"),
    }
    if outputs.signal_name == "log_odds":
        attacks["rmia"] = RMIAAttack()
    attacks["threshold"] = ThresholdAttack()
    if outputs._targets.proba is not None:
        attacks |= {
            "entropy": EntropyAttack(),
            "confidence": ConfidenceAttack(),
            "modified_entropy": ModifiedEntropyAttack(),
        }
    attacks[POST_PROCESSED] = LiRAAttack()
    if outputs.target is None:
        attacks[CORRECTED] = LiRAAttack()
    return attacks


def run_attack(
    name: str, attack: Estimator, outputs: ModelOutputs, fpr: float
) -> tuple[AttackResult, Figure]:
    with collect_caveats() as caveats:
        if name == CORRECTED:
            outputs = FPCCorrector().fit_transform(outputs)
        result = attack.evaluate(outputs)
        point = operating_point(result.is_member, result.scores, fpr)
        low, high = result.tpr_interval(fpr)
        precision = result.precision(fpr, prior=REALISTIC_PRIOR)
    kind = {POST_PROCESSED: "post-processed", CORRECTED: "corrected"}.get(
        name, "pooled"
    )
    figure = Figure(
        name,
        kind,
        point.tpr,
        low,
        high,
        point.fpr,
        result.auc,
        result.advantage,
        precision,
        point.threshold,
        tuple(caveats),
    )
    release(result.scores)
    return result, figure


def choose_headline(figures: dict[str, Figure]) -> Figure:
    """Take the stacked attack, unless another is stronger beyond doubt.

    The largest of many TPRs would be partly luck. But the stack learns from shadow
    models, and can lose on a target that is unlike them.
    """
    uncorrected = (f for f in figures.values() if f.kind != "corrected")
    rival = max(uncorrected, key=lambda figure: figure.tpr_low)
    return rival if rival.tpr_low > figures[STACKED].tpr else figures[STACKED]
