"""Write files so that a crash never leaves half of one."""

import os
import stat
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from .typing import FilePath


@contextmanager
def atomic_write(
    path: FilePath, *, overwrite: bool = True, private: bool = False
) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` only once it is complete.

    A `private` one, such as any that tells who was a member, is its owner's alone.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{uuid.uuid4().hex}.partial")
    opener = partial(os.open, mode=(0o600 if private else 0o666) & _allowed_mode(path))
    try:
        with open(unfinished, "xb", opener=opener) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if overwrite:
            os.replace(unfinished, path)
        else:
            _create(unfinished, path)
    finally:
        unfinished.unlink(missing_ok=True)


@contextmanager
def atomic_files(folder: Path) -> Iterator[Path]:
    """Yield a folder to write in, whose files move to `folder` once all are whole."""
    with tempfile.TemporaryDirectory(".partial", ".", folder) as name:
        yield Path(name)
        files = sorted(Path(name).iterdir())
        for file in files:
            if (folder / file.name).is_dir():
                raise ValueError(f"{folder / file.name} is a folder. Move it away.")
            with suppress(OSError):  # a file system without modes
                file.chmod(_allowed_mode(file) & _allowed_mode(folder / file.name))
        for file in files:
            os.replace(file, folder / file.name)


def _allowed_mode(path: Path) -> int:
    """A file is never opened to more people than the one that it replaces."""
    return stat.S_IMODE(path.stat().st_mode) | 0o600 if path.exists() else 0o777


def _create(unfinished: Path, path: Path) -> None:
    try:
        os.link(unfinished, path)  # unlike a rename, it fails if the name is taken
    except FileExistsError:
        raise
    except OSError:  # a file system without links
        os.rename(unfinished, path)
