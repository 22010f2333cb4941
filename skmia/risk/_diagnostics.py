"""Signs of overfitting. Each gap is positive when members are treated better."""

import numpy as np

from .._outputs import ModelOutputs
from ..metrics import confidence_gap, entropy_gap, expected_calibration_error
from ..metrics._confidence import member_gap

# Means over this many targets are as good as over all.
MAX_TARGETS = 64
NAMES = ("accuracy", "ece", "accuracy_gap", "ece_gap", "confidence_gap", "entropy_gap")


def diagnose(outputs: ModelOutputs) -> dict[str, float]:
    """Return accuracy and ECE on non-members, and the gaps, or else NaN."""
    targets = outputs.targets
    if targets.proba is None or targets.labels is None or targets.membership.all():
        return dict.fromkeys(NAMES, np.nan)
    proba, labels = targets.proba[:, :MAX_TARGETS], targets.labels
    is_member = targets.membership[:, :MAX_TARGETS]
    is_right = proba.argmax(axis=2) == labels[:, None]

    def mean_ece(side: np.ndarray) -> float:
        errors = [
            expected_calibration_error(labels[rows], proba[rows, model])
            for model, rows in enumerate(side.T)
            if rows.any()
        ]
        return float(np.mean(errors))

    ece = mean_ece(~is_member)
    values = (
        float(is_right[~is_member].mean()),
        ece,
        member_gap(is_member, is_right),
        ece - mean_ece(is_member),
        confidence_gap(is_member, proba),
        entropy_gap(is_member, proba),
    )
    return dict(zip(NAMES, values, strict=True))
