"""Files that lie in folders, zips and gzips. Nothing is unpacked to the disk, and every size has a limit."""

import gzip
import io
import lzma
import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from planner.errors import DamagedFileError, InputError
from planner.files.text import read_bytes

MAX_FILES = 200_000
MAX_FOLDER_DEPTH = 6
MAX_ZIP_DEPTH = 3
MAX_FILE_BYTES = 256 * 2**20
MAX_INNER_ZIP_BYTES = 2 * 2**30
"""A zip inside a zip is held in memory."""

_ZIP_MARK, _GZIP_MARK = b"PK\x03\x04", b"\x1f\x8b"
# What Python raises for an archive that is damaged, encrypted or compressed in a way that it does not know.
_DAMAGE = zipfile.BadZipFile, zlib.error, lzma.LZMAError, OSError, EOFError, RuntimeError, UnicodeDecodeError


class File(NamedTuple):
    """A file on the disk or in a zip, which is yet to be read."""

    label: str
    """Its name in messages."""
    path: Path
    """Where it would lie if every zip were unpacked into a folder of the zip's name."""
    size: int
    read: Callable[[], bytes]
    depth: int = 0
    """How many zips it lies in."""

    def is_zip(self) -> bool:
        """A file on the disk is judged by its first bytes, and one in a zip by its name."""
        if self.depth:
            return self.path.suffix.lower() in (".zip", ".kmz")
        if not self.size or not os.access(
            self.label, os.R_OK
        ):  # a pipe has no size, and can be read only once
            return False
        with Path(self.label).open("rb") as file:
            return file.read(len(_ZIP_MARK)) == _ZIP_MARK


def on_disk(path: Path) -> File:
    size = path.stat().st_size if path.is_file() else 0
    # Symbolic links stay unresolved, so that the folders' names are those that the user sees.
    where = Path(os.path.normpath(path.absolute()))
    return File(str(path), where, size, partial(read_bytes, path, MAX_FILE_BYTES))


def in_folder(root: Path, suffixes: tuple[str, ...], skipped: Collection[str] = ()) -> Iterator[File]:
    """The files below `root` with one of these `suffixes`, but for hidden ones and the `skipped` folders."""
    seen = 0
    for folder, subfolders, names in os.walk(root, followlinks=True):
        seen += len(subfolders) + len(names)
        if seen > MAX_FILES:
            raise InputError(f"{root}: holds more than {MAX_FILES:,} files; name the data set's own folder")
        deepest = len(Path(folder).relative_to(root).parts) == MAX_FOLDER_DEPTH
        subfolders[:] = [] if deepest else [name for name in subfolders if not _is_left_out(name, skipped)]
        for name in names:
            if name.lower().endswith(suffixes) and not _is_left_out(name, skipped):
                yield on_disk(Path(folder, name))


def in_zip(file: File, skipped: Collection[str] = ()) -> list[File]:
    """The files in a zip, but for hidden ones and the `skipped` folders. They keep the zip open."""
    if file.depth == MAX_ZIP_DEPTH:
        raise InputError(f"{file.label}: zips are nested more than {MAX_ZIP_DEPTH} deep")
    if file.depth:
        check_size(file.label, file.size, MAX_INNER_ZIP_BYTES, "a zip inside a zip")
    try:
        archive = zipfile.ZipFile(io.BytesIO(file.read()) if file.depth else file.label)
    except _DAMAGE as error:
        raise DamagedFileError(f"{file.label}: is not a whole zip file ({error})") from None
    if len(archive.infolist()) > MAX_FILES:
        raise InputError(f"{file.label}: holds more than {MAX_FILES:,} files")
    members = []
    for info in archive.infolist():
        *folders, name = re.split(r"[/\\]", info.filename)  # some of Windows' programs write backslashes
        parts = [part for part in (*folders, name) if part not in ("", ".")]
        if name not in ("", ".") and not any(_is_left_out(part, skipped) for part in parts):
            label, path = "/".join([file.label, *parts]), file.path.with_suffix("").joinpath(*parts)
            read = partial(_read_member, archive, info, label)
            members.append(File(label, path, info.file_size, read, file.depth + 1))
    return members


def read_unpacked(file: File) -> bytes:
    """The content of a file that may be gzipped. Its name does not tell: readsb gzips under `.json`."""
    check_size(file.label, file.size, MAX_FILE_BYTES, "one file")
    if not (data := file.read()).startswith(_GZIP_MARK):
        return data
    try:
        with gzip.open(io.BytesIO(data)) as stream:
            data = stream.read(MAX_FILE_BYTES + 1)
    except _DAMAGE as error:
        raise DamagedFileError(f"{file.label}: is not a whole gzip file ({error})") from None
    if len(data) > MAX_FILE_BYTES:
        raise InputError(
            f"{file.label}: unpacks to more than the limit of {MAX_FILE_BYTES >> 20} MiB; split it"
        )
    return data


def check_size(label: str, size: int, limit: int, what: str) -> None:
    """Refuse a `size` in bytes that is over the `limit` for `what`, such as `a scene`."""
    if size > limit:
        raise InputError(
            f"{label}: {size / 2**20:,.0f} MiB is over the limit of {limit >> 20:,} MiB for {what}"
        )


def _is_left_out(name: str, skipped: Collection[str]) -> bool:
    return name.startswith(".") or name.lower() in ("__macosx", *skipped)


def _read_member(archive: zipfile.ZipFile, info: zipfile.ZipInfo, label: str) -> bytes:
    try:
        with archive.open(info) as member:
            if info.compress_type in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
                # zipfile sets no bound on what these unpack to, so they get a few bytes at a time.
                member.MIN_READ_SIZE = 64  # type: ignore[attr-defined]
                shutil.copyfileobj(member, content := io.BytesIO(), 64)
                return content.getvalue()
            # Asking for the stated size keeps a member that lies about it from filling memory.
            return member.read(info.file_size + 1)
    except _DAMAGE as error:
        raise DamagedFileError(f"{label}: cannot be unpacked ({error})") from None
