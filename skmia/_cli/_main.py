"""Run a command, and turn whatever ends it into a message and an exit status."""

import os
import shlex
import signal
import sys
import threading
import warnings
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from sklearn.exceptions import ConvergenceWarning

from ..exceptions import ReliabilityWarning
from ._console import note
from ._parser import make_parser
from ._results import BAD_INPUT, check_out

INTERRUPTED, TERMINATED = 128 + signal.SIGINT, 128 + signal.SIGTERM


class _Terminated(KeyboardInterrupt):
    """Unwinds as Ctrl-C does, which stops the workers on the way."""


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        with warnings.catch_warnings(), _unwinding_on_sigterm():
            warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
            # The report prints its caveats, and would drown in one warning a model.
            warnings.simplefilter("ignore", ReliabilityWarning)
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "Found unknown categories")
            options = make_parser().parse_args(arguments)
            options.line = shlex.join(["skmia", *arguments])
            return _run(options)
    except KeyboardInterrupt as stop:
        note("interrupted. Unless the cache was off, the same command resumes.")
        return int(TERMINATED if isinstance(stop, _Terminated) else INTERRUPTED)
    except (ValueError, OSError, ImportError) as error:
        note(f"error: {error}")
    except Exception as error:  # a traceback would exit with 1, like a failed gate
        if os.environ.get("SKMIA_DEBUG"):
            raise
        note(f"error: {type(error).__name__}: {error}. SKMIA_DEBUG=1 shows where.")
    return BAD_INPUT


def _run(options: Namespace) -> int:
    check_out(options)
    try:
        return options.run(options)
    except SystemExit as stop:  # its status of 0 would read as a pass
        raise ValueError(
            f"The model's own code called sys.exit({stop.code!r}) before the audit "
            'ended. Put its script under `if __name__ == "__main__":`.'
        ) from stop


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def terminate(*_: object) -> NoReturn:
        raise _Terminated

    previous = signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
