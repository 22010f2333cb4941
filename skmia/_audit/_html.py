"""The report as one self-contained page."""

from datetime import date

import jinja2
import pandas as pd

from ..metrics._roc import MIN_FALSE_POSITIVES
from . import _words
from ._attacker import describe_lacking
from ._figures import CORRECTED, POST_PROCESSED
from ._records import with_values
from ._summary import Summary
from ._verdict import Verdict

N_RECORDS_SHOWN = 10


def render_html(
    summary: Summary,
    values: pd.DataFrame | None,
    verdict: Verdict | None,
    names: _words.Names,
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("skmia._audit", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "per_thousand": _words.per_thousand,
        "percent": _words.percent,
        "cell": _words.cell,
    }
    records = with_values(summary, values)
    if not summary.is_recipe:
        records = records[records["is_member"]]
    return environment.get_template("report.html").render(
        summary=summary,
        verdict=verdict,
        names=names,
        today=date.today().isoformat(),
        kinds={
            "pooled": summary.headline,
            "post-processed": summary.figures.get(POST_PROCESSED),
            "corrected": summary.figures.get(CORRECTED),
        },
        lacking=describe_lacking(summary.lacking),
        meanings=_words.KIND_MEANINGS,
        no_proof=_words.NO_PROOF if summary.certified_tpr is None else "",
        records=records.nsmallest(N_RECORDS_SHOWN, "rank"),
        value_names=list(records)[summary.risk.shape[1] :],
        min_false_alarms=MIN_FALSE_POSITIVES,
    )
