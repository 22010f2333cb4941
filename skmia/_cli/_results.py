"""Turn a report into text, files and an exit status."""

import hashlib
import tempfile
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from .._audit import (
    AuditReport,
    Verdict,
    against_references,
    check_proof,
    describe_unread,
    fill,
    summary_of,
    write_records,
)
from .._utils.files import remove_unfinished, written_together
from ._console import note, say
from ._data import Data

DONE, FAILED, BAD_INPUT, INCONCLUSIVE = 0, 1, 2, 3
STATUSES = {"pass": DONE, "fail": FAILED, "inconclusive": INCONCLUSIVE}
REPORT_FILES = ("outputs.npz", "report.json", "records.csv", "report.html")
SEARCH_FILES = ("search.csv", "search.png", "model.joblib")
# The options that name a file which the command reads.
INPUTS = ("data", "model", "train", "test", "checkpoint", "synthetic")


def check_out(options: Namespace) -> None:
    """Refuse before any training what could not be written after it."""
    folder = getattr(options, "out", None)
    if folder is None:
        return
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise ValueError(
            f"--out: cannot write in {str(folder)!r} ({error.strerror}). Name a folder."
        ) from error
    inputs = _inputs(options)
    for name in REPORT_FILES + SEARCH_FILES * (options.command == "protect"):
        path = folder / name
        if path.is_dir():
            raise ValueError(f"--out: {path} is a folder. Name another, or move it.")
        if path.exists() and any(p.exists() and p.samefile(path) for p in inputs):
            raise ValueError(
                f"--out would overwrite the input {str(path)!r}. Name another folder."
            )


def sha256(path: Path | str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _limits(options: Namespace) -> dict[str, Any] | None:
    if (options.limit, options.group_limit, options.tail_limit) == (None,) * 3:
        return None
    return {
        "max_tpr": 1.0 if options.limit is None else options.limit,
        "max_group_tpr": options.group_limit,
        "max_tail_tpr": options.tail_limit,
    }


def stop_at(options: Namespace) -> dict[str, Any] | None:
    """--fail-above goes by the figure itself, which is lower after an early stop."""
    wants_all = hasattr(options, "has_n_models") or options.fail_above is not None
    return None if wants_all or options.limit is None else _limits(options)


def conclude(
    report: AuditReport,
    options: Namespace,
    data: Data | None = None,
    write_more: Callable[[Path], None] | None = None,
) -> int:
    shown = None
    if data is not None:
        shown = data.frame.loc[
            report.outputs.records, data.columns("show")
        ].convert_dtypes()
    check_proof(summary_of(report))
    limits = _limits(options)
    verdict = None if limits is None else report.verdict(**limits)
    say(report)
    if options.out is not None:
        _write(report, options, shown, verdict, write_more)
    status = DONE
    if verdict is not None:
        say("\n" + fill(f"Verdict: {verdict}"))
        status = STATUSES[verdict.status]
    fail_above = getattr(options, "fail_above", None)
    return status if fail_above is None or _passes_gate(report, fail_above) else FAILED


def _write(
    report: AuditReport,
    options: Namespace,
    shown: pd.DataFrame | None,
    verdict: Verdict | None,
    write_more: Callable[[Path], None] | None,
) -> None:
    folder, names = (
        options.out,
        {"project": options.project, "reviewer": options.reviewer},
    )
    # An earlier release, or a system without nameless files, leaves these when killed.
    remove_unfinished(folder)
    with written_together():
        report.outputs.save(folder / "outputs.npz")
        report.to_json(folder / "report.json", verdict=verdict, **names)
        write_records(summary_of(report), folder / "records.csv", shown)
        report.to_html(folder / "report.html", values=shown, verdict=verdict, **names)
        if write_more is not None:
            write_more(folder)
        else:
            _set_search_aside(options)
    note(f"wrote {folder / 'report.html'} and the files beside it")


def _set_search_aside(options: Namespace) -> None:
    """Its model must not lie beside a report on another, and must not be lost."""
    folder, model = options.out, options.out / "model.joblib"
    inputs = (*_inputs(options), getattr(options, "outputs", None))
    own = (model, folder, *(folder / name for name in REPORT_FILES))
    if not (folder / "search.csv").exists() or any(
        path and path.exists() and other.exists() and path.samefile(other)
        for path in inputs
        for other in own
    ):
        return
    aside = Path(tempfile.mkdtemp(prefix="earlier-search-", dir=folder))
    for name in (*reversed(SEARCH_FILES), *REPORT_FILES):
        if (folder / name).exists():
            (folder / name).rename(aside / name)
    note(f"moved an earlier search's model and report to {aside}")


def _inputs(options: Namespace) -> list[Path]:
    return [Path(path) for name in INPUTS if (path := getattr(options, name, None))]


def _passes_gate(report: AuditReport, limit: float) -> bool:
    figure, summary = report.headline, summary_of(report)
    if summary.certificate is not None and summary.certificate.excess:
        say("\n" + fill(f"Gate FAILED: {summary.certificate.excess}"))
        return False
    if summary.is_proven_within(limit):
        say("\n" + fill(f"Gate passed: {summary.proof[0]}"))
        return True
    if figure.tpr > limit:
        say(f"\nGate FAILED: the TPR of {figure.tpr:.4f} is above {limit:g}.")
        return False
    if not figure.reliable:
        say(f"\nGate FAILED: the TPR is too unreliable to pass. {figure.caveats[0]}")
        return False
    if summary.evidence.is_early and figure.tpr_high > limit:
        say("\n" + fill(f"Gate FAILED: {summary.evidence}"))
        return False
    if doubt := against_references(summary, limit):
        say("\n" + fill(f"Gate FAILED: the TPR is within it. {doubt}"))
        return False
    if min(1, figure.tpr + summary.unread_share()) > limit:
        say("\n" + fill(f"Gate FAILED: {describe_unread(summary)}"))
        return False
    doubt = f" Its interval reaches {figure.tpr_high:.4f}." * (figure.tpr_high > limit)
    say(f"\nGate passed: the TPR of {figure.tpr:.4f} is within {limit:g}.{doubt}")
    return True
