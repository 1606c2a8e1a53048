"""Writes that a kill or a power cut leaves either done or not begun."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from planner.errors import InputError

__all__ = ["check_writable", "replacing", "sync"]

HALF_WRITTEN = ".*.[0-9]*.tmp"  # what a kill leaves of `replacing`


def check_writable(path: Path) -> None:
    """Refuse now, rather than after the work, a file that `replacing` could not write."""
    folder = next((parent for parent in path.absolute().parents if parent.exists()), path)
    if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{path}: cannot write a file there")


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path to write, which becomes `path` if the block ends without an error.

    The temporary file is hidden and ends in `.tmp`, so that no reader of the folder picks it up.
    Writers that choose a format by the suffix must therefore be told the format.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        yield temporary
        sync(temporary)
        temporary.replace(path)
        sync(path.parent)
    finally:
        temporary.unlink(missing_ok=True)


def sync(path: Path) -> None:
    """Wait until a file's content, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
