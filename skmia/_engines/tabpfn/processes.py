"""Start a holder for each device, and end them with the run."""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from threading import Thread
from typing import Any

from ..base import EngineFault
from .channel import FAULT, Channel

# The audits and the command line have no batch_size.
NO_HOLDER = "n_jobs=1, without a numeric batch_size, needs no holder."
WAY_OUT = f"Finished models are in the cache, if any. {NO_HOLDER}"


@dataclass(frozen=True)
class Plan:
    channel: Channel
    listener: int  # a file descriptor, which the holder inherits
    device: str
    sources: Sequence[Any]
    max_tables: int | None


@contextmanager
def running_holders(
    devices: Sequence[str], sources: Sequence[Any], max_tables: int | None
) -> Iterator[Channel]:
    """Yield at once: workers start while the holders load, and their calls queue."""
    with Channel.opened() as channel, ExitStack() as holders:
        try:
            listener = channel.listen()
        except OSError as error:
            raise EngineFault(
                f"Cannot open a socket in {str(channel.folder)!r}: {error}. Set TMPDIR "
                f"to a local folder with a short path. {NO_HOLDER}"
            ) from error
        # Once only holders have it open, their death fails every waiting call.
        with listener:
            for device in devices:
                plan = Plan(channel, listener.fileno(), device, sources, max_tables)
                holders.enter_context(_running(plan))
        yield channel


@contextmanager
def _running(plan: Plan) -> Iterator[None]:
    # Between calls, torch's idle threads would spin on cores that the workers need.
    environment = {"OMP_WAIT_POLICY": "PASSIVE", **os.environ}
    # Not multiprocessing, which would run the user's script again or fork CUDA.
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", f"{__package__}.holder"],
        stdin=subprocess.PIPE,
        bufsize=0,
        pass_fds=[plan.listener],
        env=environment | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        start_new_session=True,  # Ctrl-C is for the caller, who then ends the holder
    )
    watcher = Thread(target=_report_end, args=(process, plan), daemon=True)
    with process:
        watcher.start()
        try:
            assert process.stdin is not None
            process.stdin.write(pickle.dumps(plan))
            yield
        finally:
            process.kill()
            watcher.join()


def _report_end(process: "subprocess.Popen[bytes]", plan: Plan) -> None:
    status = process.wait()
    with suppress(OSError):
        plan.channel.leave_note(
            FAULT,
            f"The holder of TabPFN's network on {plan.device} died with status "
            f"{status}; -9 often means a lack of memory. {WAY_OUT}",
        )
