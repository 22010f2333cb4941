"""From a text file's bytes to UTF-8, with one kind of line end."""

from codecs import BOM_UTF8
from typing import IO

from charset_normalizer import from_bytes

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def as_utf8(
    name: str, file: IO[bytes], encoding: str | None
) -> tuple[bytes, list[str]]:
    try:
        text, encoding = _decode(file.read(), encoding)
    except LookupError:
        raise ValueError(f"--encoding {encoding!r} is unknown.") from None
    except ValueError:
        raise ValueError(
            f"{name} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. "
            "Pass --encoding, or save it as UTF-8 CSV, Parquet or xlsx."
        ) from None
    content = text.encode()
    del text
    for old, new in (b"\0", b""), (b"\r\n", b"\n"), (b"\r", b"\n"), (BOM_UTF8, b""):
        if old[:1] in content:
            content = content.replace(old, new)
    if not content or content.isspace():
        raise ValueError(f"{name} is empty.")
    notes = [] if encoding == "utf_8" else [f"read as {encoding}"]
    return content.removesuffix(b"\x1a"), notes


def _decode(content: bytes, encoding: str | None) -> tuple[str, str]:
    if encoding:
        return content.decode(encoding), encoding
    # Its measure of mess suits prose: it would take UTF-8 "€5" for Windows-1252.
    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=100)
    match = min(matches, key=lambda match: match.encoding != "utf_8")
    return str(match), match.encoding
