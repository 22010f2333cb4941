"""Unpack a file, and hand it to the reader of its format."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import ParseError

from ._delimited import read_delimited
from ._sheet import MAX_BYTES, Hints, Sheet, check_size
from ._typed import read_arff, read_parquet, read_stata
from ._workbook import read_workbook

# Formats are told by their first bytes, because exports often have a wrong suffix.
_COMPRESSED: dict[bytes, Any] = {rb"\x1f\x8b": gzip, rb"BZh\d1AY": bz2, b"\xfd7z": lzma}
_TYPED = {
    rb"PAR1": read_parquet,
    rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\0": read_stata,
    rb"(?i)(\s|%[^\n]*\n)*+@relation\s": read_arff,
}
_UNSUPPORTED = {
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Excel file",
    rb"(?s)PK\x03\x04.*opendocument": "an OpenDocument file",
    rb"PK\x03\x04|7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar *\0": "an archive",
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    rb'\s*(\[\s*)?\{\s*"': "JSON",
    rb"(?i)\s*<(\?xml|!doctype|html|table)": "XML or HTML",
    rb"ARROW1\0": "a Feather file",
    rb"\$FL[23]": "an SPSS file",
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*": "a SAS file",
    rb"(RD[XA]\d\n)?X\n\0": "an R data file",
    rb"SQLite format": "an SQLite database",
    rb"\x80[\x02-\x05]|\x93NUMPY|\x89HDF": "a pickle, NumPy or HDF5 file",
    rb"%PDF-": "a PDF",
}
_DAMAGED = (
    EOFError,
    OSError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    ParseError,
    NotImplementedError,
)


def read_sheet(path: Path, hints: Hints) -> Sheet:
    name = path.resolve().name if path.is_dir() else path.name
    if path.is_dir():
        return read_parquet(name, path)
    if not path.is_file():
        raise ValueError(f"There is no file {str(path)!r}.")
    check_size(name, path.stat().st_size)
    with path.open("rb") as file:
        try:
            return _read(name, _unpack(name, file), hints)
        except _DAMAGED as error:
            raise ValueError(
                f"{name} is damaged or cut short, or packed in an unusual way "
                f"({error}). Copy or save it again."
            ) from error


def _read(name: str, file: IO[bytes], hints: Hints) -> Sheet:
    start = _first_bytes(file)
    if start.startswith(b"PK\x03\x04") and _is_workbook(file):
        return read_workbook(name, io.BytesIO(file.read()), hints)
    for signature, read in _TYPED.items():
        if re.match(signature, start):
            return read(name, file)
    for signature, kind in _UNSUPPORTED.items():
        if re.match(signature, start):
            raise ValueError(
                f"{name} is {kind}, which skmia does not read. Save the table as CSV, "
                "Parquet or xlsx."
            )
    return read_delimited(name, file, hints)


def _first_bytes(file: IO[bytes]) -> bytes:
    start = file.read(100_000)
    file.seek(0)
    return start


def _is_workbook(file: IO[bytes]) -> bool:
    members = zipfile.ZipFile(file).namelist()
    file.seek(0)
    return "[Content_Types].xml" in members


def _unpack(name: str, file: IO[bytes]) -> IO[bytes]:
    start = _first_bytes(file)
    modules = [m for signature, m in _COMPRESSED.items() if re.match(signature, start)]
    if modules:
        stream = modules[0].open(file)
    elif re.match(rb"(?s)PK\x03\x04(?!.{26}mimetype)", start) and not _is_workbook(
        file
    ):
        archive = zipfile.ZipFile(file)
        # Neither folders nor what macOS adds.
        members = [m for m in archive.namelist() if not re.search(r"(^|/)\.|/$", m)]
        if len(members) != 1 or archive.getinfo(members[0]).flag_bits & 1:
            raise ValueError(
                f"{name} is encrypted or does not hold exactly one file. Unpack it, "
                "and name the table."
            )
        stream = archive.open(members[0])
    else:
        return file
    # Seeking unpacks without keeping, so too large a file takes no memory.
    check_size(f"{name}, unpacked,", stream.seek(MAX_BYTES + 1))
    stream.seek(0)
    return io.BytesIO(stream.read())
