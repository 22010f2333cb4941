"""Run a command, and turn its outcome into text, files and an exit status."""

import os
import sys
import tempfile
import warnings
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from sklearn.exceptions import ConvergenceWarning

from .._audit import AuditReport, summary_of, write_records
from ..exceptions import ReliabilityWarning
from . import _commands
from ._console import note
from ._parser import make_parser
from ._reproduce import reproduce

DONE, GATE_FAILED, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
            # The report prints its caveats, and would drown in one warning a model.
            warnings.simplefilter("ignore", ReliabilityWarning)
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "Found unknown categories")
            return _run(make_parser().parse_args(arguments))
    except KeyboardInterrupt:
        note("interrupted. Unless the cache was off, the same command resumes.")
        return INTERRUPTED
    except (ValueError, OSError, ImportError) as error:
        note(f"error: {error}")
    except Exception as error:  # a traceback would exit with 1, like a failed gate
        if os.environ.get("SKMIA_DEBUG"):
            raise
        note(f"error: {type(error).__name__}: {error}. SKMIA_DEBUG=1 shows where.")
    return BAD_INPUT


def _run(options: Namespace) -> int:
    if options.out is not None:
        _check_writable(options.out)
    if options.command == "reproduce":
        print(reproduce(options))
        return DONE
    command = getattr(_commands, options.command.replace("-", "_"))
    report, shown = command(options)
    # A terminal that lacks a letter of a class name must not lose the result.
    encoding = sys.stdout.encoding or "utf-8"
    print(str(report).encode(encoding, "backslashreplace").decode(encoding))
    if options.out is not None:
        report.outputs.save(options.out / "outputs.npz")
        report.to_json(options.out / "report.json")
        write_records(summary_of(report), options.out / "records.csv", shown)
        report.to_html(options.out / "report.html", values=shown)
        note(f"wrote {options.out / 'report.html'} and the files beside it")
    return DONE if options.fail_above is None else _gate(report, options.fail_above)


def _check_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise ValueError(
            f"--out: cannot write in {str(folder)!r} ({error.strerror}). Name a folder."
        ) from error


def _gate(report: AuditReport, limit: float) -> int:
    figure = report.headline
    if figure.tpr > limit:
        print(f"\nGate FAILED: the TPR of {figure.tpr:.4f} is above {limit:g}.")
        return GATE_FAILED
    if not figure.reliable:
        print(f"\nGate FAILED: the TPR is too unreliable to pass. {figure.caveats[0]}")
        return GATE_FAILED
    doubt = f" Its interval reaches {figure.tpr_high:.4f}." * (figure.tpr_high > limit)
    print(f"\nGate passed: the TPR of {figure.tpr:.4f} is within {limit:g}.{doubt}")
    return DONE
