"""The JSON report. Within a version, keys are only ever added."""

import json
import math
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from ._summary import Summary
from ._verdict import Verdict
from ._words import Names

FORMAT, VERSION = "skmia.report", 1


def render_json(summary: Summary, verdict: Verdict | None, names: Names) -> str:
    attacks = {name: _with_reliable(figure) for name, figure in summary.figures.items()}
    content = {
        "format": FORMAT,
        "version": VERSION,
        "verdict": None if verdict is None else asdict(verdict),
        "project": names.project,
        "reviewer": names.reviewer,
        "date": summary.provenance.get("date"),
        "evidence": asdict(summary.evidence),
        "attacker": str(summary.attacker),
        "caveats": summary.caveats,
        "notes": summary.notes,
        "subject": "recipe" if summary.is_recipe else "trained model",
        "fpr": summary.fpr,
        "n_records": len(summary.outputs),
        "n_units": summary.n_units,
        "n_members": summary.n_members,
        "n_models": summary.n_models,
        "signal": summary.outputs.signal_name,
        "headline": attacks[summary.headline.attack],
        "certified_tpr": summary.certified_tpr,
        "proof": summary.proof,
        "tail": summary.tail and _with_reliable(summary.tail),
        "lacking": [
            {"share": share, "tpr": r.tpr, "tpr_low": r.low, "tpr_high": r.high}
            for share, r in summary.lacking.items()
        ],
        "faults": summary.faults,
        "worst_group": summary.worst and _with_reliable(summary.worst),
        "attacks": attacks,
        "contents": summary.contents and summary.contents.rows,
        "unread_share": summary.unread_share(),
        "most_exposed": _rows(summary.most_exposed, "share"),
        "by_class": _rows(summary.by_class, "group"),
        "by_group": {name: _rows(t, "group") for name, t in summary.by_group.items()},
        "causes": list(map(asdict, summary.causes)),
        "advice": summary.advice,
        "attributes": {name: _rows(t, "who") for name, t in summary.attributes.items()},
        "diagnostics": summary.diagnostics,
        "provenance": {k: v for k, v in summary.provenance.items() if k != "contents"},
    }
    return json.dumps(_strict(content), indent=2, allow_nan=False, default=str) + "\n"


def _with_reliable(figure: Any) -> dict[str, Any]:
    return asdict(figure) | {"reliable": figure.reliable}


def _rows(table: pd.DataFrame | None, index: str) -> list[Any] | None:
    if table is None:
        return None
    return table.rename_axis(index).reset_index().to_dict("records")


def _strict(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    is_null = value is pd.NA or (isinstance(value, float) and not math.isfinite(value))
    return None if is_null else value
