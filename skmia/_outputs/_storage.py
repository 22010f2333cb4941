"""The file format of saved outputs: an .npz archive with a JSON header.

Probabilities are stored model by model, which is the order in which they are read.
"""

import json
import zipfile
from typing import Any

import numpy as np

from .._utils import memory
from .._utils.files import atomic_write
from .._utils.typing import Array, FilePath

FORMAT = "skmia.outputs"
VERSION = 1

_SCALARS = ("paired", "train_fraction", "signal_name", "pseudo_count", "corrected")
_ARRAYS = ("signals", "membership", "proba", "labels", "records")
_TARGET_ARRAYS = ("signals", "membership", "proba")


def save(outputs: Any, path: FilePath) -> None:
    header = {"format": FORMAT, "version": VERSION}
    header |= {name: getattr(outputs, name) for name in _SCALARS}
    header |= {"caveats": outputs._caveats, "provenance": dict(outputs._provenance)}
    arrays = {name: getattr(outputs, name) for name in _ARRAYS}
    if outputs.classes is not None:
        # An array of Python strings would need pickle.
        header["classes_are_objects"] = outputs.classes.dtype == object
        arrays["classes"] = np.array(outputs.classes.tolist())
    if outputs.target is not None:
        header["target_train_fraction"] = outputs.target.train_fraction
        arrays |= {f"target_{n}": getattr(outputs.target, n) for n in _TARGET_ARRAYS}
    arrays["header"] = np.array(json.dumps(header))
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            if array is not None:
                array = _swap_axes(name, array)
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)
                memory.release(array)


def load(path: FilePath) -> tuple[dict[str, Any], dict[str, Any] | None]:
    """Return the fields of the outputs, and those in which their target differs."""
    with open(path, "rb") as file:
        try:
            with np.load(file, allow_pickle=False) as archive:
                header = json.loads(str(archive["header"]))
                if header["format"] != FORMAT:
                    raise KeyError("format")
                if header["version"] <= VERSION:
                    return _read(header, _arrays(path, archive))
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise ValueError(
                f"{path} is damaged, or was not written by ModelOutputs.save. For "
                "arrays from elsewhere, use ModelOutputs.from_signals."
            ) from error
    raise ValueError(
        f"{path} has format version {header['version']}, and this skmia reads up to "
        f"{VERSION}. Upgrade skmia."
    )


def _swap_axes(name: str, array: Array) -> Array:
    return array.swapaxes(0, 1) if name.endswith("proba") else array


def _arrays(path: FilePath, archive: Any) -> dict[str, Array]:
    arrays = {}
    for info in archive.zip.infolist():
        name = info.filename.removesuffix(".npy")
        is_large = info.file_size > memory.MAP_ABOVE and not info.compress_type
        array = _map(path, archive.zip, info) if is_large else archive[name]
        arrays[name] = _swap_axes(name, array)
    return arrays


def _map(path: FilePath, archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Array:
    with archive.open(info) as member:
        np.lib.format.read_magic(member)
        shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(member)
        start = member.tell()
        while member.read(2**24):  # reading to the end checks the CRC
            pass
    if dtype.hasobject:
        raise ValueError("an array of objects")
    # A member's own header is 30 bytes, and ends in the lengths of what follows it.
    lengths = np.fromfile(path, "<u2", count=2, offset=info.header_offset + 26)
    start += info.header_offset + 30 + int(lengths.sum())
    order: Any = "F" if is_fortran else "C"
    return np.asarray(np.memmap(path, dtype, "r", start, shape, order))


def _read(
    header: dict[str, Any], archive: Any
) -> tuple[dict[str, Any], dict[str, Any] | None]:
    fields = {name: header[name] for name in _SCALARS}
    fields |= {name: archive[name] for name in ("signals", "membership", "records")}
    fields |= {name: archive.get(name) for name in ("proba", "labels", "classes")}
    fields["_caveats"] = tuple(header["caveats"])
    fields["_provenance"] = tuple(header["provenance"].items())
    if header.get("classes_are_objects"):
        fields["classes"] = fields["classes"].astype(object)
    if "target_train_fraction" not in header:
        return fields, None
    target = {name: archive.get(f"target_{name}") for name in _TARGET_ARRAYS}
    return fields, target | {"train_fraction": header["target_train_fraction"]}
