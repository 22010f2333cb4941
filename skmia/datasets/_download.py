"""Find a data file on disk, or fetch it."""

import hashlib
import os
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from .._utils.files import atomic_write
from .._utils.typing import FilePath

TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class RemoteFile:
    url: str
    sha256: str

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


def data_folder(data_home: FilePath | None) -> Path:
    folder = data_home or os.environ.get("SKMIA_DATA") or "~/skmia_data"
    return Path(folder).expanduser()


def local_copy(remote: RemoteFile, data_home: FilePath | None) -> Path:
    path = data_folder(data_home) / remote.name
    if path.exists():
        found = hashlib.sha256(path.read_bytes()).hexdigest()
        if found != remote.sha256:
            raise ValueError(
                f"{path} is not the published file: its SHA-256 is {found}, not "
                f"{remote.sha256}. Move it away to download it again, or replace it "
                f"with {remote.url}, unedited."
            )
        return path

    by_hand = (
        f"Download {remote.url} by hand and save it as {path}, or set SKMIA_DATA to "
        "a folder that holds it."
    )
    try:
        with urlopen(remote.url, timeout=TIMEOUT_SECONDS) as response:
            content = response.read()
    except (OSError, HTTPException) as error:
        raise OSError(f"Could not fetch {remote.name} ({error}). {by_hand}") from error
    if hashlib.sha256(content).hexdigest() != remote.sha256:
        raise OSError(
            f"The download of {remote.name} has the wrong SHA-256 and was discarded. "
            + by_hand
        )
    with atomic_write(path) as file:
        file.write(content)
    return path
