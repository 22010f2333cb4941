"""The report as one self-contained page."""

from typing import TYPE_CHECKING, Any

import jinja2
import pandas as pd

from .._utils.warnings import collect_caveats
from ..metrics._roc import MIN_FALSE_POSITIVES
from ._figures import CORRECTED, POST_PROCESSED
from ._plots import render_plots
from ._records import with_values
from ._text import KIND_MEANINGS, NO_PROOF, per_thousand

if TYPE_CHECKING:
    from ._report import AuditReport

N_RECORDS_SHOWN = 10


def render_html(report: "AuditReport", values: pd.DataFrame | None) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("skmia._audit", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "per_thousand": per_thousand,
        "percent": _percent,
        "cell": _cell,
    }
    records = with_values(report, values)
    if report.outputs.target is not None:
        records = records[records["is_member"]]
    figures, result = report._figures, report.results[report.headline.attack]
    return environment.get_template("report.html").render(
        report=report,
        headline=report.headline,
        is_recipe=report.outputs.target is None,
        figures=figures,
        kinds={
            "pooled": report.headline,
            "post-processed": figures[POST_PROCESSED],
            "corrected": figures.get(CORRECTED),
        },
        meanings=KIND_MEANINGS,
        no_proof=NO_PROOF,
        plots=render_plots(report),
        records=records.sort_values("rank", kind="stable")[:N_RECORDS_SHOWN],
        value_names=list(records)[report.risk.shape[1] :],
        n_false_alarms=int(report.fpr * (~result.is_member).sum()),
        min_false_alarms=MIN_FALSE_POSITIVES,
        theory=_theory_rates(report),
        provenance=report._provenance,
    )


def _theory_rates(report: "AuditReport") -> dict[str, float]:
    result = report.results[POST_PROCESSED]
    if result._null is None or result._null.mismatch:
        return {}
    with collect_caveats():  # the page shows the rates that they would warn of
        return {rule: result.realized_fpr(report.fpr, rule) for rule in ("normal", "t")}


def _percent(rate: float) -> str:
    if pd.isna(rate):
        return "n/a"
    return f"{rate:.1%}" if rate >= 0.00995 or rate == 0 else f"{100 * rate:.2g}%"


def _cell(value: Any) -> Any:
    if pd.isna(value):
        return "(missing)"
    return f"{value:.12g}" if isinstance(value, float) else value
