"""An audit's figures in plain words, for a terminal."""

import math
import textwrap
from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from ._report import AuditReport

KIND_MEANINGS = {
    "pooled": "what an attacker who knows the pool achieves overall",
    "post-processed": "the same, at an equal FPR for every record",
    "corrected": "post-processed, for training sets drawn afresh from the population",
}
NO_PROOF = "A low figure is no proof of privacy: a stronger attack may exist."


def per_thousand(rate: float) -> str:
    count = 1000 * rate
    return f"{count:,.0f}" if count >= 10 else f"{count:.2g}"


def verdict(report: "AuditReport") -> str:
    figure = report.headline
    return (
        f"An attacker finds {per_thousand(figure.tpr)} in 1,000 members (95% interval "
        f"{per_thousand(figure.tpr_low)} to {per_thousand(figure.tpr_high)}) while "
        f"wrongly flagging at most {per_thousand(report.fpr)} in 1,000 non-members. "
        f"Guessing would find {per_thousand(report.fpr)}."
    )


def render_text(report: "AuditReport") -> str:
    n_records, n_models = report.outputs.shape
    subject = "a recipe" if report.outputs.target is None else "a trained model"
    summary = report.summary()
    columns = ["kind", "tpr", "tpr_low", "tpr_high", "realized_fpr", "auc", "reliable"]
    doubt = "" if report.headline.reliable else " It is NOT RELIABLE: see the caveats."
    paragraphs = [
        f"Audit of {subject}: {n_records:,} records, {n_models:,} shadow models",
        textwrap.fill(
            f"{verdict(report)} That is the attack {report.headline.attack!r}.{doubt}",
            79,
        ),
        summary[columns].rename_axis(None).to_string(float_format="{:.4f}".format),
        "\n".join(f"{k}: {KIND_MEANINGS[k]}" for k in summary["kind"].unique()),
        *map(_group_table, report.by_group.values()),
        *_overfitting(report.diagnostics),
        *(textwrap.fill(f"Caveat: {caveat}", 79) for caveat in report.caveats),
        NO_PROOF,
    ]
    return "\n\n".join(paragraphs)


def _overfitting(diagnostics: dict[str, float]) -> list[str]:
    if math.isnan(diagnostics["accuracy"]):
        return []
    text = (
        "On non-members: accuracy {accuracy:.3f}, ECE {ece:.3f}. Members' advantage: "
        "accuracy {accuracy_gap:+.3f}, ECE {ece_gap:+.3f}, confidence "
        "{confidence_gap:+.3f}, entropy {entropy_gap:+.3f}."
    )
    return [textwrap.fill(text.format(**diagnostics), 79)]


def _group_table(table: pd.DataFrame) -> str:
    # Escaped, so that a value's control characters cannot act on the terminal.
    printable = table.rename(index=lambda group: repr(str(group))[1:-1])
    return printable.to_string(float_format="{:.4f}".format)
