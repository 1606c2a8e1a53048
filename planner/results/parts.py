"""Turn the rows of episodes into Parquet files.

An episode's position is its place in its iteration, from 0. A part holds the episodes of a fixed stretch of
positions, in one file for each table. Its bytes depend on those rows alone, so it makes no difference who
encodes it. A worker that flies a whole part does so itself, and stores it through an `Outbox`. Smaller pieces
go to the driver, where they lie in a `WaitingRoom` until the rest of their part has come.
"""

import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from planner.errors import InputError
from planner.files.atomic import writing_to
from planner.results.layout import ERRORS, Stamp, part_name
from planner.results.location import Place, locate, save
from planner.results.summary import Tally, tally

_ROW_GROUP = 2**17  # the least that a reader of one flight must decode
_PATHS = "trajectories"
_DESCRIBING = {"episodes", _PATHS, ERRORS}  # the tables from which a part's tally and errors come

Tables = Mapping[str, pa.Table]


@dataclass(frozen=True)
class Part:
    """What the driver needs to know of a part: its counts, and the stamps of its files."""

    number: int
    episodes: int
    tally: Tally
    stamps: dict[str, Stamp]
    """The stamp of each table's file. A table without rows has no file."""
    errors: list[str]
    """The reason for each episode whose outcome is `error`."""
    unsaved: dict[str, bytes] = field(default_factory=dict)
    """The files' content, until they are in the run's folder."""

    @classmethod
    def of_rows(cls, number: int, pieces: Sequence[Tables]) -> Self:
        """Encode `pieces`, which hold whole episodes in order. Columns that a piece lacks are null.

        Their paths are read a piece at a time, as those of many days would not fit in memory.
        """
        files = {}
        for name in sorted({name for piece in pieces for name in piece}):
            if any(len(piece[name]) for piece in pieces if name in piece):
                files[name] = encoded(_rows(pieces, name))
        starts = [{_PATHS: _first_samples(piece[_PATHS])} for piece in pieces if _PATHS in piece]
        tables = {
            name: pa.concat_tables(_rows(starts if name == _PATHS else pieces, name))
            for name in files.keys() & _DESCRIBING
        }
        return replace(cls._described(number, tables, files), unsaved=files)

    @classmethod
    def of_files(cls, number: int, places: Mapping[str, Place]) -> Self:
        """Describe a part that is already stored. `places` has its file for each table."""
        files, tables = {name: place.read_bytes() for name, place in places.items()}, {}
        for name in files.keys() & _DESCRIBING:
            batches = pq.ParquetFile(pa.BufferReader(files[name])).iter_batches()
            tables[name] = pa.Table.from_batches(map(_first_samples, batches) if name == _PATHS else batches)
        return cls._described(number, tables, files)

    @classmethod
    def _described(cls, number: int, tables: Tables, files: Mapping[str, bytes]) -> Self:
        """Make a part's tally and stamps. `tables` need hold only the first sample of each path."""
        flights, flight = tables["episodes"].to_pandas(), _flight_columns(tables[_PATHS])
        starts = tables[_PATHS].to_pandas().drop_duplicates(flight)
        # With its first sample in its row, a flight is not taken for a copy of one that only ends alike.
        counted = tally(flights.merge(starts, "left", flight, suffixes=("", "_at_start")))
        stamps = {name: Stamp.of(content) for name, content in files.items()}
        errors = tables[ERRORS]["reason"].to_pylist() if ERRORS in tables else []
        return cls(number, flights["episode"].nunique(), counted, stamps, errors)

    def saved(self, folder: Place) -> Self:
        """Store the files in `folder`, and return the part without their content."""
        for table, content in self.unsaved.items():
            save(folder / table / part_name(self.number), content)
        return replace(self, unsaved={})


@dataclass(frozen=True)
class Outbox:
    """Lets a worker store parts of one iteration, if it sees the same `folder` as the driver."""

    folder: str
    token: str
    """The name of a file that is in the folder only while this driver writes this iteration."""
    part_episodes: int

    def post(self, first: int, pieces: Sequence[Tables]) -> Part:
        """Encode and store the part that begins at position `first`, or else return it `unsaved`."""
        part = Part.of_rows(first // self.part_episodes, pieces)
        with suppress(OSError, InputError):  # if the driver cannot write there either, it will say so
            if ((folder := _located(self.folder)) / self.token).exists():
                return part.saved(folder)
        return part


_located = cache(locate)  # opening a store takes requests


class WaitingRoom:
    """Keeps pieces of parts, which arrive in any order, in a local `folder` until their parts are whole.

    They lie there in Arrow's raw format, so memory grows neither with the episodes nor with the jobs.
    """

    def __init__(self, folder: Path, part_episodes: int) -> None:
        self.folder, self._span = folder, part_episodes
        self.arrived: dict[int, set[int]] = {}
        """The positions that have arrived, by the number of each part that is still open."""

    def add(self, tables: Tables, first: int, count: int, row: int) -> None:
        """Keep a piece, as described at `IterationWriter.add`. It is cut where one part ends."""
        tables = {name: _canonical(table) for name, table in tables.items()}
        if row or not count:
            self._keep(tables, range(first, first + count), row)
            return
        numbers = np.unique(tables["episodes"]["episode"].to_numpy())
        if len(numbers) != count:
            raise ValueError(f"the piece at position {first} has {len(numbers)} episodes, not {count}")
        cuts = range((first // self._span + 1) * self._span, first + count, self._span)
        for start, stop in pairwise([first, *cuts, first + count]):
            lowest, highest = numbers[start - first], numbers[stop - first - 1]
            self._keep({name: _between(t, lowest, highest) for name, t in tables.items()}, range(start, stop))

    def take(self, number: int, *more: Tables) -> Part:
        """Encode the pieces of one part, followed by `more`, and remove them from the room."""
        folder = self.folder / str(number)
        part = Part.of_rows(number, [*map(_Waiting, sorted(folder.glob("*/*"))), *more])
        shutil.rmtree(folder)
        del self.arrived[number]
        return part

    def _keep(self, tables: Tables, positions: range, row: int = 0) -> None:
        number, offset = divmod(positions.start, self._span)
        if not self.arrived.setdefault(number, set()).isdisjoint(positions):
            raise ValueError(f"some of the positions {positions.start} to {positions.stop - 1} arrived twice")
        folder = self.folder / str(number) / f"{offset:05}"
        with writing_to(self.folder):
            if not row and folder.exists():  # it holds the portions of a worker that was lost
                shutil.rmtree(folder)
            (folder := folder / f"{row:09}").mkdir(parents=True)
            for name, table in tables.items():
                with (folder / name).open("wb") as file, pa.ipc.new_file(file, table.schema) as out:
                    out.write_table(table)
        self.arrived[number].update(positions)


class _Waiting(Mapping[str, pa.Table]):
    """A piece on the disk. A table of it takes memory only while it is in use."""

    def __init__(self, folder: Path) -> None:
        self._files = {file.name: str(file) for file in folder.iterdir()}

    def __getitem__(self, name: str) -> pa.Table:
        with pa.memory_map(self._files[name]) as file:
            return pa.ipc.open_file(file).read_all()

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)


def _between(table: pa.Table, lowest: int, highest: int) -> pa.Table:
    episode = table["episode"].to_numpy()
    return table[np.searchsorted(episode, lowest) : np.searchsorted(episode, highest, side="right")]


def encoded(tables: Iterable[pa.Table]) -> bytes:
    """Return one Parquet file with all the rows of `tables`, which share a schema."""
    tables = iter(tables)
    table = next(tables)
    # Floats seldom repeat, and trying a dictionary on them would take most of the time.
    repetitive = [field.name for field in table.schema if not pa.types.is_floating(field.type)]
    file = pa.BufferOutputStream()
    with pq.ParquetWriter(
        file, table.schema, use_dictionary=repetitive, compression="snappy", write_page_checksum=True
    ) as writer:
        for more in tables:
            table = pa.concat_tables([table, more])
            full = len(table) // _ROW_GROUP * _ROW_GROUP
            _write_groups(writer, table[:full])
            table = table[full:]
        _write_groups(writer, table)
    return file.getvalue().to_pybytes()


def _write_groups(writer: pq.ParquetWriter, table: pa.Table) -> None:
    for start in range(0, len(table), _ROW_GROUP):
        # Joined, because pages would otherwise end where the pieces did.
        writer.write_table(table.slice(start, _ROW_GROUP).combine_chunks())


def _canonical(table: pa.Table) -> pa.Table:
    """Sort a table by episode, and rid it of what differs between pieces: dictionaries and metadata."""
    table = table.cast(_plain(table.schema))
    episode = table["episode"].to_numpy()
    return table if (episode[:-1] <= episode[1:]).all() else table.take(np.argsort(episode, kind="stable"))


def _first_samples(trajectories: pa.Table | pa.RecordBatch) -> pa.Table | pa.RecordBatch:
    """Keep only the first row of each flight."""
    changes = [np.diff(trajectories[name].to_numpy(), prepend=-1) for name in _flight_columns(trajectories)]
    return trajectories.take(np.flatnonzero(np.any(changes, axis=0)))


def _flight_columns(trajectories: pa.Table | pa.RecordBatch) -> list[str]:
    return [name for name in ("episode", "aircraft") if name in trajectories.schema.names]


def _plain(schema: pa.Schema) -> pa.Schema:
    types = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in schema.types]
    return pa.schema(zip(schema.names, types, strict=True))


def _rows(pieces: Sequence[Tables], name: str) -> Iterator[pa.Table]:
    """Yield the table of this name from each piece that has one, with the columns of the widest."""
    having = [piece for piece in pieces if name in piece]
    schema = _plain(max((piece[name].schema for piece in having), key=len))
    for table in (_canonical(piece[name]) for piece in having):
        for column in set(schema.names) - set(table.column_names):
            table = table.append_column(column, pa.nulls(len(table)))
        yield table.select(schema.names).cast(schema)
