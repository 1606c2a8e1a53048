"""What a run's folder holds, and how a lost or damaged file is noticed. docs/results.md shows the folder.

Each table has a folder for each iteration, which holds numbered Parquet files called parts. An iteration's
manifest lists all its files with their sizes and checksums.
"""

import json
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple, Self

import pandas as pd
import pyarrow as pa

from planner.errors import InputError, newer_format
from planner.files.text import decode, read_text
from planner.results.location import Place, children, file_sizes, open_dataset, save

FORMAT = 1  # of run.json and of manifests
RUN_FILE, FAILURES_FILE, MODEL_FILE = "run.json", "stress.json", "model.pt"
# Folders are renamed one at a time. This table's is published last and removed first, so an iteration that
# it holds is whole in every table.
COMMIT_TABLE = "episodes"
ERRORS = "errors"  # a table that only iterations with crashed episodes have
SKIPPED = "skipped"  # one file for scenarios that cannot be flown, or parts for flights that never began
WHOLE_TABLES = {"summary", "iterations"}  # one file each; the others come in parts
MANIFESTS, MANIFEST = "manifests", "files.json"  # laid out and published as a table is
LOCK, STAGING, MENDING = ".lock", ".staging", ".mending"
BOOKMARK = "bookmark.json"  # the manifest of an unfinished iteration, in its staging folder

PART_EPISODES = 1024  # about 3 MB, and so few that a million episodes give 500 workers two parts each
_FORMER_PART_EPISODES = 4096  # in the releases that wrote no manifest
_PART_NAME = re.compile(r"part-(\d{5,})\.parquet")
_FLIGHT_TABLES = ("episodes", "trajectories", "rules")
_UNREADABLE = (OSError, pa.ArrowException)

FolderOf = Callable[[str], Place]
"""Gives the folder that holds an iteration's files of the table with this name."""


def partition(run: Place, table: str, iteration: int) -> Place:
    return run / table / f"iteration={iteration}"


def staged(run: Place, iteration: int) -> Place:
    """The folder in which an iteration is built. Its name has no `=`, so no reader takes it for a table's."""
    return run / STAGING / f"iteration-{iteration}"


def part_name(number: int) -> str:
    return f"part-{number:05}.parquet"


def _iterations_in(table_folder: Place) -> list[int]:
    names = (re.fullmatch(r"iteration=(\d+)", path.name) for path in children(table_folder))
    return sorted(int(name[1]) for name in names if name)


def finished_iterations(run: Place) -> list[int]:
    """The iterations that were published in every table, whatever has been lost of them since."""
    last = max((n for table in (COMMIT_TABLE, "summary") for n in _iterations_in(run / table)), default=-1)
    # At a URL, files arrive one at a time. The first part is sent last, so it marks the iteration as whole.
    may_be_arriving = (run / STAGING).exists() and not staged(run, last + 1).exists()
    if may_be_arriving and not (partition(run, COMMIT_TABLE, last) / part_name(0)).exists():
        last -= 1
    return list(range(last + 1))


def tables_in(run: Place) -> list[str]:
    """The names of the run's tables. The folder of manifests counts as one."""
    return sorted(path.name for path in children(run) if path.is_dir() and _iterations_in(path))


def read_json(path: Place, newest_format: int) -> Any:
    """Read one of our JSON files. One that a later release wrote is refused."""
    text = read_text(path) if isinstance(path, Path) else decode(path.read_bytes(), str(path))
    try:
        record = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: damaged: {error.msg}") from None
    except RecursionError:
        raise InputError(f"{path}: damaged: nested too deeply") from None
    match record:
        case {"format": int(version)} if version > newest_format:
            raise newer_format(path, version, newest_format)
    return record


def write_json(path: Place, record: dict[str, Any]) -> None:
    save(path, json.dumps(record, indent=2).encode() + b"\n")


def read_run_file(run: Place) -> dict[str, Any]:
    """Read `run.json`, which must be ours, and of a format that this version knows."""
    path = run / RUN_FILE
    if not run.exists():
        raise InputError(f"{run}: no such folder")
    if not path.is_file():
        trials = sorted(run.glob("*/seed-*")) if isinstance(run, Path) else []
        for inner in [*sorted(children(run), key=str), *trials]:
            if (inner / RUN_FILE).is_file():
                raise InputError(f"{run}: not a run's folder, but it holds runs, such as {inner}")
        raise InputError(f"{run}: not a run's folder; it has no {RUN_FILE}")
    match record := read_json(path, FORMAT):
        case {"format": int(), "versions": {"planner": _}}:
            return record
    raise InputError(f"{path}: not written by planner")


class Stamp(NamedTuple):
    """A file's size and checksum, which tell a whole file from a damaged one."""

    size: int
    crc32: int

    @classmethod
    def of(cls, content: bytes) -> Self:
        return cls(len(content), zlib.crc32(content))


class Fault(NamedTuple):
    file: Place
    cause: str
    part: int | None = None
    """The part that must be flown again, if any."""

    def __str__(self) -> str:
        return f"{self.file}: {self.cause}"


@dataclass(frozen=True)
class Manifest:
    """The list of an iteration's files. A full part has `part_episodes` episodes."""

    part_episodes: int
    files: dict[str, dict[int, Stamp | None]]
    """Each file's stamp, by its table and part. A file without one is known only to belong there."""
    seconds: float = 0.0
    """The time spent so far, if this is the bookmark of an unfinished iteration."""

    @classmethod
    def read(cls, file: Place) -> Self:
        match read_json(file, FORMAT):
            case {"part_episodes": int(span), "seconds": float(seconds), "files": dict(tables)} if span > 0:
                with suppress(AttributeError, TypeError, ValueError):
                    files = {
                        table: {int(number): stamp and Stamp(*stamp) for number, stamp in parts.items()}
                        for table, parts in tables.items()
                    }
                    if all(map(str.isidentifier, files)):
                        return cls(span, files, seconds)
        raise InputError(f"{file}: damaged: not as planner wrote it")

    def encoded(self) -> bytes:
        files = {table: dict(sorted(parts.items())) for table, parts in sorted(self.files.items())}
        return json.dumps({"format": FORMAT, **vars(self), "files": files}).encode() + b"\n"

    def faults(self, folder_of: FolderOf, thorough: bool = False) -> Iterator[Fault]:
        """Find lost or damaged files by their sizes. If `thorough`, those on a disk are read too."""
        for table, stamps in self.files.items():
            folder = folder_of(table)
            sizes = file_sizes(folder)
            for number, stamp in stamps.items():
                if cause := _fault_of(folder, part_name(number), sizes, stamp, thorough):
                    yield Fault(folder / part_name(number), cause, None if table in WHOLE_TABLES else number)

    def strays(self, folder_of: FolderOf) -> Iterator[Place]:
        """Find the files in its tables' folders that it does not list."""
        for table, stamps in self.files.items():
            names = file_sizes(folder_of(table)).keys() - set(map(part_name, stamps))
            yield from (folder_of(table) / name for name in sorted(names))


def examine(run: Place, iteration: int, thorough: bool = False) -> tuple[Manifest, list[Fault]]:
    """Return the manifest of a finished iteration, and the faults of its files.

    An iteration without a manifest is checked against its own counts. `thorough` is as in `Manifest.faults`.
    """

    def folder_of(table: str) -> Place:
        return partition(run, table, iteration)

    if (file := folder_of(MANIFESTS) / MANIFEST).exists():
        try:
            manifest, faults = Manifest.read(file), list[Fault]()
        except InputError as error:
            raise InputError(f"{error}; without this file, the run's own counts would do") from None
    else:
        manifest, faults = _manifest_from_counts(folder_of)
    for stray in manifest.strays(folder_of):
        if stray.name[0] not in "._":  # Parquet readers pass over those, but take any other for more rows
            raise InputError(f"{stray}: the run did not write this file; move it away")
    return manifest, [*manifest.faults(folder_of, thorough), *faults]


def model_of(run: Place, iteration: int) -> str | None:
    """The hash of the model that flew an iteration, from any file that still says it."""
    for table in "iterations", "episodes":
        for file in children(partition(run, table, iteration)):
            with suppress(*_UNREADABLE):
                return open_dataset(file).head(1, ["model"])["model"][0].as_py()
    return None


def read_whole(folder: Place) -> pd.DataFrame | None:
    """Read one of the `WHOLE_TABLES`. It is None if it cannot be read."""
    try:
        return open_dataset(folder / part_name(0)).to_table().to_pandas()
    except _UNREADABLE:
        return None


def _fault_of(folder: Place, name: str, sizes: dict[str, int], stamp: Stamp | None, thorough: bool) -> str:
    """Say what is wrong with the file `name`. The answer is empty if nothing is."""
    if name not in sizes:
        return "missing"
    if stamp is None:
        return "" if _rows_in(folder / name, thorough) is not None else "damaged"
    if sizes[name] != stamp.size:
        return f"damaged: it has {sizes[name]:,} bytes, not {stamp.size:,}"
    if thorough and isinstance(folder, Path) and Stamp.of((folder / name).read_bytes()) != stamp:
        return "damaged: its content has changed"
    return ""


def _rows_in(file: Place, thorough: bool = False) -> int | None:
    """Count a file's rows, by decoding them if `thorough`. It is None if the file cannot be read."""
    try:
        return len(open_dataset(file).to_table()) if thorough else open_dataset(file).count_rows()
    except _UNREADABLE:
        return None


def _manifest_from_counts(folder_of: FolderOf) -> tuple[Manifest, list[Fault]]:
    """Work out a missing manifest from the tables `iterations` and `summary`.

    The faults are of those parts that cannot be trusted, though their files may be readable.
    """
    files: dict[str, dict[int, Stamp | None]] = {
        table: {int(m[1]): None for m in map(_PART_NAME.fullmatch, file_sizes(folder_of(table))) if m}
        for table in (*_FLIGHT_TABLES, ERRORS, SKIPPED)
    }
    files["iterations"] = files["summary"] = {0: None}
    episodes = {number: folder_of("episodes") / part_name(number) for number in sorted(files["episodes"])}
    if (totals := read_whole(folder_of("iterations"))) is None:
        # Nothing else says how many episodes there were, nor how many a part holds.
        return Manifest(PART_EPISODES, files), [Fault(f, "uncounted", n) for n, f in episodes.items()]
    counts: dict[str, Any] = totals.to_dict("records")[0]
    span = counts.get("part_episodes", _FORMER_PART_EPISODES)
    expected = dict.fromkeys(range(ceil(counts["episodes"] / span)))
    files |= dict.fromkeys(_FLIGHT_TABLES, expected)
    if counts.get("skipped"):
        files[SKIPPED] = {0: None}
    rows = {number: _rows_in(file) for number, file in episodes.items()}
    if counts.get("errors"):
        for number in filter(rows.get, rows):
            if "error" in open_dataset(episodes[number]).to_table(["outcome"])["outcome"].to_pylist():
                files[ERRORS][number] = None
    summary, faults = read_whole(folder_of("summary")), []
    if summary is not None and rows.keys() == expected.keys() and None not in rows.values():
        flights, stored = summary["episodes"].sum(), sum(filter(None, rows.values()))
        if flights != stored:
            cause = f"damaged: its table has {stored:,} flights, not {flights:,}"
            faults = [Fault(file, cause, number) for number, file in episodes.items()]
    return Manifest(span, files), faults
