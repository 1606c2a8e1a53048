"""Text in whichever encoding and line ends a user's editor chose."""

import os
import re
from pathlib import Path

from planner.errors import DamagedFileError, InputError

_LIMIT_BYTES = 16 * 2**20
# A table has too few letters to tell more code pages apart: each one added garbles some Windows-1252.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp1251")
# A line of ASCII says nothing of the encoding, and thousands of them drown the few that do.
_ASCII_LINE = re.compile(rb"^[^\0\n\x80-\xff]*+(\n|\Z)", re.MULTILINE)
_MARKDOWN_FENCE = re.compile(r"^```\w*[ \t]*$", re.MULTILINE)


def read_text(path: str | Path, limit_bytes: int = _LIMIT_BYTES) -> str:
    """The text of a file, with `\\n` for every line end."""
    return decode(read_bytes(path, limit_bytes), str(path))


def read_bytes(path: str | Path, limit_bytes: int = _LIMIT_BYTES) -> bytes:
    """The content of a file or a pipe of at most `limit_bytes`."""
    try:
        with Path(path).open("rb") as file:
            # Python sets aside as much memory as it is asked to read, which is slow for many small files.
            is_small = 0 < os.fstat(file.fileno()).st_size <= limit_bytes  # a pipe has no size
            data = file.read(-1 if is_small else limit_bytes + 1)
    except OSError as error:
        causes = {FileNotFoundError: "no such file", IsADirectoryError: "this is a folder, not a file"}
        raise InputError(f"{path}: {causes.get(type(error), f'cannot be read: {error.strerror}')}") from None
    if len(data) > limit_bytes:
        raise InputError(f"{path}: larger than the limit of {limit_bytes:,} bytes")
    return data


def decode(data: bytes, source: str) -> str:
    """`data` as text with `\\n` for every line end. Messages name `source`."""
    import chardet

    found = chardet.detect(_ASCII_LINE.sub(b"", data), max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    try:
        text = data.decode(found["encoding"] or "")
    except (LookupError, UnicodeDecodeError):
        cause = f"binary or damaged ({found['mime_type']}), but text is needed"
        raise DamagedFileError(f"{source}: {cause}") from None
    # Joined files have byte-order marks in the middle, and Python's csv module writes \r\r\n on Windows.
    text = re.sub(r"\r\r\n|\r\n?", "\n", text.replace("\ufeff", "").removesuffix("\x1a"))
    return _MARKDOWN_FENCE.sub("", text) if text.startswith("```") else text
