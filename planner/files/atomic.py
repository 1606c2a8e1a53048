"""Writes that a kill or a power cut leaves either done or not begun."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from planner.errors import InputError
from planner.files.urls import refuse_url

HALF_WRITTEN = ".*.[0-9]*.tmp"  # what a kill leaves of `replacing`
_NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
_NO_RIGHT = {errno.EROFS, errno.EACCES, errno.EPERM, errno.ENOTDIR, errno.EEXIST}


class WriteError(OSError):
    """A write that failed. The message names the place and the cause."""


@contextmanager
def writing_to(place: object, any_error: bool = False) -> Iterator[None]:
    """Turn a full disk into a WriteError, and a lack of rights into an InputError. Both name `place`.

    The errors of a store such as S3 do not say which they are. With `any_error`, every OSError is caught.
    """
    try:
        yield
    except WriteError:
        raise
    except OSError as error:
        if not any_error and error.errno not in _NO_ROOM | _NO_RIGHT:
            raise
        cause = os.strerror(error.errno) if error.errno else str(error).partition("\n")[0]
        blame = InputError if error.errno in _NO_RIGHT else WriteError
        raise blame(f"{place}: cannot write there: {cause}") from None


def check_writable(path: Path) -> None:
    """Refuse now, rather than after the work, a file that `replacing` could not write."""
    refuse_url(path)
    folder = next((parent for parent in path.absolute().parents if parent.exists()), path)
    if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{path}: cannot write a file there")


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path to write, which becomes `path` if the block ends without an error.

    The temporary file is hidden and ends in `.tmp`, so that no reader of the folder picks it up.
    Writers that choose a format by the suffix must therefore be told the format.
    """
    refuse_url(path := Path(path))
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            sync(temporary)
            temporary.replace(path)
            sync(path.parent)
        finally:
            temporary.unlink(missing_ok=True)


def write_whole(path: str | Path, content: str | bytes) -> None:
    """Write a file in one step, so that a kill never leaves half of it. Text is written as UTF-8."""
    with replacing(path) as temporary:
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)


def sync(path: Path) -> None:
    """Wait until a file's content, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
