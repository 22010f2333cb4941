"""The report's pictures, as PNG files in base64."""

import base64
import io
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure

from .. import plotting
from .._outputs import ModelOutputs
from .._utils.memory import release
from .._utils.warnings import collect_caveats
from ..attacks import LiRAAttack
from ._figures import POST_PROCESSED

if TYPE_CHECKING:
    from ._report import AuditReport


def render_plots(report: "AuditReport") -> dict[str, str]:
    outputs, fpr = report.outputs, report.fpr

    def roc(ax: Any) -> None:
        for name in dict.fromkeys([report.headline.attack, POST_PROCESSED]):
            plotting.AttackROCDisplay.from_result(
                report.results[name], name=name, ax=ax
            )
            release(report.results[name].scores)

    drawings: dict[str, Callable[[Any], object]] = {
        "roc": roc,
        "risk": plotting.RecordRiskDisplay(report.risk).plot,
        "record_fpr": lambda ax: plotting.RecordFPRDisplay.from_outputs(
            outputs, fpr=fpr, ax=ax
        ),
        "models": lambda ax: plotting.ModelCountDisplay.from_outputs(
            outputs, LiRAAttack(statistic="ratio", fpr=fpr), name="lira", ax=ax
        ),
    }
    if outputs._targets.proba is not None:
        drawings["entropy"] = lambda ax: (
            plotting.MembershipHistogramDisplay.from_outputs(outputs, ax=ax)
        )
        drawings["reliability"] = lambda ax: _reliability(outputs._targets, ax)
    # The figures carry the caveats; and the user's style may ask for LaTeX.
    with collect_caveats(), matplotlib.style.context("default"):
        return {name: _png(draw) for name, draw in drawings.items()}


def _reliability(targets: ModelOutputs, ax: Any) -> None:
    records, models = np.nonzero(~targets.membership[:, :8])
    proba, labels = np.asarray(targets.proba), np.asarray(targets.labels)
    plotting.ReliabilityDisplay.from_predictions(
        labels[records], proba[records, models], ax=ax
    )


def _png(draw: Callable[[Any], object]) -> str:
    figure, content = Figure(figsize=(4.8, 3.6), layout="constrained"), io.BytesIO()
    draw(figure.subplots())
    figure.savefig(content, format="png", dpi=160, metadata={"Software": None})
    return base64.b64encode(content.getvalue()).decode()
