"""Text in whichever encoding and line ends a user's editor chose."""

from __future__ import annotations

import codecs
import re
from pathlib import Path

from planner.errors import InputError

__all__ = ["decode", "read_bytes", "read_text", "without_padding"]

_LIMIT_BYTES = 16 * 2**20
# UTF-32 comes first because its little-endian mark starts with that of UTF-16.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_BINARY_FORMATS = {
    rb"PK\x03\x04": "a zip archive or an Office document",
    rb"\xd0\xcf\x11\xe0": "an Office document",
    rb"\x1f\x8b": "a gzip archive",
    rb"BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|\x28\xb5\x2f\xfd|Rar!\x1a": "a bzip2, xz, 7z, zstd or rar archive",
    rb"(?s).{257}ustar[\0 ]": "a tar archive",
    rb"%PDF-": "a PDF document",
}
_CODE_FENCE = re.compile(r"^```\w*[ \t]*$", re.MULTILINE)
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1a]")


def read_text(path: str | Path, limit_bytes: int = _LIMIT_BYTES) -> str:
    """The text of a file, with `\\n` for every line end."""
    return decode(read_bytes(path, limit_bytes), str(path))


def read_bytes(path: str | Path, limit_bytes: int = _LIMIT_BYTES) -> bytes:
    """The content of a file or a pipe of at most `limit_bytes`."""
    if Path(path).is_dir():
        raise InputError(f"{path}: this is a folder, but a file is needed")
    try:
        with Path(path).open("rb") as file:
            data = file.read(limit_bytes + 1)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    if len(data) > limit_bytes:
        raise InputError(f"{path}: larger than the limit of {limit_bytes:,} bytes")
    return data


def decode(data: bytes, source: str) -> str:
    """UTF-8, UTF-16 or Windows-1252 as text with `\\n` for every line end. Messages name `source`."""
    if kind := _binary_format(data):
        raise InputError(f"{source}: this is {kind}, but a plain text file is needed")
    for encoding in _likely_encodings(data):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        # Joined files have byte-order marks in the middle, and DOS tools end a file with Ctrl-Z.
        text = text.replace("\ufeff", "").removesuffix("\x1a")
        if not _CONTROL_CHARACTER.search(text):
            # Python's csv module ends lines with \r\r\n on Windows unless it is told not to.
            text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
            return _CODE_FENCE.sub("", text) if text.startswith("```") else text  # copied from Markdown
    raise InputError(f"{source}: this is not text in UTF-8, UTF-16 or Windows-1252; it is binary or damaged")


def without_padding(data: bytes) -> bytes:
    """A log without the zero bytes that a power cut leaves in it."""
    is_wide = _likely_encodings(data)[0] != "utf-8"
    return data if is_wide or _binary_format(data) else data.replace(b"\0", b"")


def _binary_format(data: bytes) -> str | None:
    return next((kind for magic, kind in _BINARY_FORMATS.items() if re.match(magic, data)), None)


def _likely_encodings(data: bytes) -> list[str]:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if data.startswith(mark):
            return [encoding]
    # Unmarked UTF-16 gives itself away: every other byte of its ASCII characters is zero.
    start = data[:1024]
    if start[1::2].count(0) > len(start) / 4:
        return ["utf-16-le"]
    if start[0::2].count(0) > len(start) / 4:
        return ["utf-16-be"]
    return ["utf-8", "cp1252"]
