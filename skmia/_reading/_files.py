"""Unpack a file, and hand it to the reader of its format."""

import bz2
import gzip
import lzma
import re
import zipfile
from pathlib import Path
from typing import IO, Any

from ._arff import read_arff
from ._delimited import read_delimited
from ._sheet import MAX_BYTES, Hints, Sheet, Unreadable, check_size
from ._typed import read_parquet, read_stata
from ._workbook import read_workbook

# Formats are told by their first bytes, because exports often have a wrong suffix.
_COMPRESSED: dict[bytes, Any] = {rb"\x1f\x8b": gzip, rb"BZh\d1AY": bz2, b"\xfd7z": lzma}
_UNSUPPORTED = {
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Excel file",
    rb"(?s)PK\x03\x04.{26}mimetype": "an OpenDocument file",
    rb'\s*(\[\s*)?\{\s*"': "JSON",
    rb"(?i)\s*<(\?xml|!doctype|html|table)": "XML or HTML",
    rb"\$FL[23]|\0{12}\xc2\xea|HEADER RECORD\*": "an SPSS or SAS file",
    rb"(RD[XA]\d\n)?X\n\0": "an R data file",
    rb"ARROW1\0|\x93NUMPY|\x89HDF|\x80[\2-\5]": "a pickle, Feather, NumPy or HDF5 file",
    rb"7z\xbc\xaf|Rar!|\x28\xb5\x2f\xfd|(?s:.{257})ustar": "7z, RAR, Zstandard or tar",
    rb"SQLite format": "an SQLite database",
}
_READERS = {
    rb"PAR1": read_parquet,
    rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\0": read_stata,
    rb"(?i)(\xef\xbb\xbf|\s|%[^\r\n]*)*+@relation\s": read_arff,
    rb"PK\x03\x04": read_workbook,
    rb"": read_delimited,
}


def read_sheet(path: Path, hints: Hints) -> Sheet:
    if not path.exists():
        raise ValueError(f"There is no file {str(path)!r}.")
    try:
        sheet = read_parquet(path, hints) if path.is_dir() else _read(path, hints)
    except Unreadable as error:
        raise ValueError(f"{path.name}: {error}") from error
    except (ImportError, MemoryError, PermissionError):
        raise
    except Exception as error:  # a library raises whatever a bad file runs it into
        raise ValueError(
            f"{path.name} is damaged or cut short, or uses what skmia cannot read "
            f"({error}). Save the table again, as CSV or Parquet."
        ) from error
    sheet.name = path.name
    return sheet


def _read(path: Path, hints: Hints) -> Sheet:
    check_size(path.stat().st_size)
    with path.open("rb") as file, _unpacked(file) as stream:
        # Seeking unpacks without keeping, so too large a file takes no memory.
        check_size(0 if stream is file else stream.seek(MAX_BYTES + 1))
        stream.seek(0)
        start = stream.read(100_000)
        stream.seek(0)
        for signature, kind in _UNSUPPORTED.items():
            if re.match(signature, start):
                raise Unreadable(f"it is {kind}. Save the table as CSV or Parquet.")
        read = next(r for mark, r in _READERS.items() if re.match(mark, start))
        return read(stream, hints)


def _unpacked(file: IO[bytes]) -> IO[bytes]:
    start = file.read(8)
    file.seek(0)
    for signature, module in _COMPRESSED.items():
        if re.match(signature, start):
            return module.open(file)
    names = zipfile.ZipFile(file).namelist() if start.startswith(b"PK\x03\x04") else []
    if not names or {"[Content_Types].xml", "mimetype"} & {*names}:  # a workbook
        return file
    # Neither folders nor what macOS adds.
    members = [name for name in names if not re.search(r"(^|/)\.|/$", name)]
    if len(members) != 1:
        raise Unreadable("it must hold exactly one file. Unpack the table.")
    return zipfile.ZipFile(file).open(members[0])
