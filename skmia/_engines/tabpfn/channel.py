"""How workers reach the holders: a Unix socket in a private folder, with a key."""

import fcntl
import os
import pickle
import secrets
import socket
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from multiprocessing import AuthenticationError
from multiprocessing.connection import (
    Client,
    Connection,
    answer_challenge,
    deliver_challenge,
)
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Channel:
    """One connection a call, so that any thread or process may use a copy.

    All holders accept on the same socket, so a call goes to one that has room. The
    folder also carries notes, which every process of the run can read.
    """

    folder: Path
    key: bytes = field(repr=False)

    @classmethod
    @contextmanager
    def opened(cls) -> Iterator["Channel"]:
        # Only its owner may enter a temporary folder.
        with tempfile.TemporaryDirectory(
            prefix="skmia-", ignore_cleanup_errors=True
        ) as folder:
            yield cls(Path(folder), secrets.token_bytes(32))

    @property
    def address(self) -> str:
        return str(self.folder / "socket")

    def listen(self) -> socket.socket:
        listener = socket.create_server(
            self.address, family=socket.AF_UNIX, backlog=socket.SOMAXCONN
        )
        listener.setblocking(True)  # whatever default timeout the user has set
        return listener

    def ask(self, question: Any) -> Any:
        with Client(self.address, "AF_UNIX", self.key) as connection:
            # Not `send`, which would move tensors to shared memory.
            connection.send_bytes(pickle.dumps(question))
            return pickle.loads(connection.recv_bytes())

    def serve_one(self, listener: socket.socket, reply: Callable[[Any], Any]) -> None:
        accepted, _ = listener.accept()
        # A worker that has died is reported by joblib.
        gone = suppress(EOFError, OSError, AuthenticationError)
        with gone, Connection(accepted.detach()) as connection:
            deliver_challenge(connection, self.key)
            answer_challenge(connection, self.key)
            question = pickle.loads(connection.recv_bytes())
            connection.send_bytes(pickle.dumps(reply(question)))

    def leave_note(self, name: str, text: str) -> bool:
        """Return whether it is the first of its name, which is the one that stays."""
        with tempfile.NamedTemporaryFile(dir=self.folder, buffering=0) as draft:
            draft.write(text.encode(errors="backslashreplace"))
            try:
                os.link(draft.name, self.folder / name)  # whole, or not at all
            except FileExistsError:
                return False
        return True

    def note(self, name: str) -> str | None:
        path = self.folder / name
        return path.read_text("utf-8") if path.exists() else None

    @contextmanager
    def one_at_a_time(self) -> Iterator[None]:
        with open(self.folder / "turn", "w") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            yield


# The notes. A recipe may swallow a stand-in's error, as a search does, but not these.
FAULT, NEEDS_REAL_NETWORK = "fault", "needs-real-network"
