"""Turn a report into text, files and an exit status."""

import tempfile
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from .._audit import AuditReport, describe_unread, fill, summary_of, write_records
from .._utils.files import atomic_files
from ._console import note, say
from ._data import Data

DONE, FAILED, BAD_INPUT, INCONCLUSIVE = 0, 1, 2, 3
STATUSES = {"pass": DONE, "fail": FAILED, "inconclusive": INCONCLUSIVE}
REPORT_FILES = ("outputs.npz", "report.json", "records.csv", "report.html")
SEARCH_FILES = ("search.csv", "search.png", "model.joblib")
# The options that name a file which the command reads.
INPUTS = ("data", "model", "train", "test", "checkpoint")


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
    inputs = [Path(path) for name in INPUTS if (path := getattr(options, name, None))]
    for name in REPORT_FILES + SEARCH_FILES * (options.command == "protect"):
        path = folder / name
        if path.is_dir():
            raise ValueError(f"--out: {path} is a folder. Name another, or move it.")
        if path.exists() and any(p.exists() and p.samefile(path) for p in inputs):
            raise ValueError(
                f"--out would overwrite the input {str(path)!r}. Name another folder."
            )


def conclude(
    report: AuditReport,
    options: Namespace,
    data: Data | None = None,
    write_more: Callable[[Path], None] | None = None,
) -> int:
    shown = None if data is None else data.frame[data.columns("show")].convert_dtypes()
    verdict = None
    if options.limit is not None or options.group_limit is not None:
        limit = 1.0 if options.limit is None else options.limit
        verdict = report.verdict(limit, max_group_tpr=options.group_limit)
    say(report)
    if options.out is not None:
        with atomic_files(options.out) as folder:
            report.outputs.save(folder / "outputs.npz")
            report.to_json(folder / "report.json", verdict=verdict)
            write_records(summary_of(report), folder / "records.csv", shown)
            report.to_html(folder / "report.html", values=shown, verdict=verdict)
            if write_more is not None:
                write_more(folder)
        note(f"wrote {options.out / 'report.html'} and the files beside it")
    status = DONE
    if verdict is not None:
        say("\n" + fill(f"Verdict: {verdict}"))
        status = STATUSES[verdict.status]
    fail_above = getattr(options, "fail_above", None)
    return status if fail_above is None or _passes_gate(report, fail_above) else FAILED


def _passes_gate(report: AuditReport, limit: float) -> bool:
    figure = report.headline
    if figure.tpr > limit:
        say(f"\nGate FAILED: the TPR of {figure.tpr:.4f} is above {limit:g}.")
        return False
    if not figure.reliable:
        say(f"\nGate FAILED: the TPR is too unreliable to pass. {figure.caveats[0]}")
        return False
    summary = summary_of(report)
    if min(1, figure.tpr + summary.unread_share()) > limit:
        say("\n" + fill(f"Gate FAILED: {describe_unread(summary)}"))
        return False
    doubt = f" Its interval reaches {figure.tpr_high:.4f}." * (figure.tpr_high > limit)
    say(f"\nGate passed: the TPR of {figure.tpr:.4f} is within {limit:g}.{doubt}")
    return True
