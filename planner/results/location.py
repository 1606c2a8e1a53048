"""Files on a disk or in an S3 store, behind one set of operations.

A `Place` is a `Path` or a `Remote`. Both have the few methods of `Path` that reading needs, and the functions
here do the rest for either.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import pyarrow as pa
import pyarrow.dataset as ds
from pyarrow import fs

from planner.errors import InputError
from planner.files.atomic import write_whole, writing_to
from planner.files.urls import check_url, is_url


@dataclass(frozen=True)
class Remote:
    """A file or a folder in an S3 store. As text, it is its URL."""

    filesystem: Any = field(compare=False)
    path: str
    """The bucket's name, and then the key."""
    options: str
    """The end of the URL, from its question mark on."""

    def __str__(self) -> str:
        return f"s3://{quote(self.path, '/=')}{self.options}"

    def __truediv__(self, name: str) -> Self:
        return replace(self, path=f"{self.path}/{name}")

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> Self:
        return replace(self, path=self.path.rpartition("/")[0])

    def exists(self) -> bool:
        return self.filesystem.get_file_info(self.path).type != fs.FileType.NotFound

    def is_dir(self) -> bool:
        return self.filesystem.get_file_info(self.path).type == fs.FileType.Directory

    def is_file(self) -> bool:
        return self.filesystem.get_file_info(self.path).is_file

    def iterdir(self) -> Iterator[Self]:
        return (self / entry.base_name for entry in _entries(self))

    def read_bytes(self) -> bytes:
        with self.filesystem.open_input_stream(self.path, compression=None) as file:
            return file.read()

    def write_bytes(self, data: bytes) -> None:
        with self.filesystem.open_output_stream(self.path, compression=None) as file:
            file.write(data)

    def copy_to(self, target: Self) -> None:
        """Copy the file within the store, so that its content does not travel."""
        self.filesystem.copy_file(self.path, target.path)


Place = Path | Remote


def locate(run: str | os.PathLike | Remote) -> Place:
    """Return a `Remote` for an S3 URL, and otherwise a `Path`."""
    if not isinstance(run, str) or not is_url(run):
        return run if isinstance(run, Remote) else Path(run)
    check_url(run)
    try:
        filesystem, path = fs.FileSystem.from_uri(run)
    except (ValueError, OSError, pa.ArrowException) as error:
        raise InputError(f"{run}: cannot open this URL: {str(error).splitlines()[0]}") from None
    if filesystem.type_name == "local":
        return Path(path)
    return Remote(filesystem, path.rstrip("/"), "".join(run.partition("?")[1:]))


def save(file: str | Place, content: bytes) -> None:
    """Write a whole file in one step, so that a kill never leaves half of it."""
    if isinstance(place := locate(file), Path):
        write_whole(place, content)
    else:
        with writing_to(place, any_error=True):
            place.write_bytes(content)


def open_dataset(place: Place) -> Any:
    """Open a Parquet file, or a folder of them, as a `pyarrow.dataset` that verifies checksums."""
    checked = ds.ParquetFragmentScanOptions(page_checksum_verification=True)
    filesystem, path = _opened(place)
    parquet = ds.ParquetFileFormat(default_fragment_scan_options=checked)
    return ds.dataset(path, filesystem=filesystem, format=parquet)


def with_all_columns(dataset: Any) -> Any:
    """Give a dataset the columns of all its files. Arrow gives it only those of the first."""
    schemas = [file.physical_schema for file in dataset.get_fragments()]
    return dataset.replace_schema(pa.unify_schemas(schemas)) if schemas else dataset


def file_sizes(folder: Place) -> dict[str, int]:
    """The size in bytes of each file, by its name. A folder that is missing has no files."""
    return {entry.base_name: entry.size for entry in _entries(folder) if entry.is_file}


def remove(place: Place) -> None:
    """Delete the file, or the folder with all that it holds, if it exists."""
    filesystem, path = _opened(place)
    if place.is_dir():
        filesystem.delete_dir(path)
    elif place.exists():
        filesystem.delete_file(path)


def children(folder: Place) -> list[Place]:
    """List what a folder holds. The list is empty if there is no such folder."""
    try:
        return list(folder.iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return []


def _entries(folder: Place) -> list[Any]:
    filesystem, path = _opened(folder)
    return filesystem.get_file_info(fs.FileSelector(path, allow_not_found=True))


def _opened(place: Place) -> tuple[Any, str]:
    if isinstance(place, Remote):
        return place.filesystem, place.path
    return fs.LocalFileSystem(), str(place.absolute())
