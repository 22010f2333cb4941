"""The JSON report. Within a version, keys are only ever added."""

import json
import math
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from ._report import AuditReport

FORMAT, VERSION = "skmia.report", 1


def render_json(report: "AuditReport") -> str:
    attacks = {
        name: asdict(figure) | {"reliable": figure.reliable}
        for name, figure in report._figures.items()
    }
    content = {
        "format": FORMAT,
        "version": VERSION,
        "subject": "recipe" if report.outputs.target is None else "trained model",
        "fpr": report.fpr,
        "n_records": report.outputs.shape[0],
        "n_models": report.outputs.shape[1],
        "signal": report.outputs.signal_name,
        "headline": attacks[report.headline.attack],
        "attacks": attacks,
        "most_exposed": _rows(report.most_exposed, "share"),
        "by_class": _rows(report.by_class, "group"),
        "by_group": {name: _rows(t, "group") for name, t in report.by_group.items()},
        "diagnostics": report.diagnostics,
        "caveats": report.caveats,
        "provenance": report._provenance,
    }
    return json.dumps(_strict(content), indent=2, allow_nan=False, default=str) + "\n"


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
