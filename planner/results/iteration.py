"""Turns pieces that arrive in any order into files that do not depend on that order.

An episode's position is its place in the iteration, from 0. Each span of positions becomes one
Parquet file a table. Pieces wait for the rest of their span on the disk, in Arrow's raw format, so
memory grows neither with the episodes nor with the number of jobs that have a span open.

A bookmark counts the leading spans that are whole, so that a stopped iteration goes on after them.
"""

from __future__ import annotations

import json
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from planner.files.atomic import replacing, sync
from planner.results.layout import ERRORS, part_name
from planner.results.summary import summarise, tally

__all__ = ["IterationWriter"]

SPAN = 4096  # about 1.2 million trajectory rows
BOOKMARK, _BOOKMARK_FORMAT = "bookmark.json", 1
_ROW_GROUP = 2**17  # the least that a reader of one flight must decode
_WRITTEN_LAST = ("summary", "skipped", "iterations")


class IterationWriter:
    """Builds one iteration's tables in `staging`, and hands their names to `publish` at the end."""

    def __init__(self, staging: Path, publish: Callable[[set[str]], None], number: int = 0) -> None:
        self._staging, self._number = staging, number
        self._publish = publish
        self._started = time.perf_counter()
        self._schemas: dict[str, pa.Schema] = {}  # the widest of each table
        self._arrived = defaultdict[int, np.ndarray](lambda: np.zeros(SPAN, dtype=bool))  # open spans
        self._tallies: dict[int, pd.DataFrame] = {}  # written spans
        self._skipped: list[pd.DataFrame] = []
        self._whole = 0  # leading spans
        staging.mkdir(exist_ok=True)
        if (staging / BOOKMARK).exists():
            self._go_on()
        self.first = self._episodes = self._end = self._whole * SPAN
        """The position of the first episode that is not stored yet."""

    def add(self, tables: Mapping[str, pa.Table], first: int, count: int) -> None:
        """Take all the rows of the `count` episodes from position `first` on.

        Every table has an `episode` column, whose numbers rise with position, and `episodes` has a
        row for each of them. The rows of one episode keep their order. Columns that other pieces have,
        and this one lacks, are null.
        """
        numbers = np.unique(tables["episodes"]["episode"].to_numpy())
        if len(numbers) != count:
            raise ValueError(f"the piece at position {first} has {len(numbers)} episodes, not {count}")
        tables = {name: _canonical(table) for name, table in tables.items()}
        for name, table in tables.items():
            self._schemas[name] = max(self._schemas.get(name, table.schema), table.schema, key=len)
        start = first
        while start < first + count:
            stop = min((start // SPAN + 1) * SPAN, first + count)
            lowest, highest = numbers[start - first], numbers[stop - first - 1]
            self._hold({name: _between(t, lowest, highest) for name, t in tables.items()}, start, stop)
            start = stop

    def add_skipped(self, frame: pd.DataFrame) -> None:
        """Take scenarios that were not flown, a row each."""
        if len(frame):
            self._skipped.append(frame)

    def finish(self, extra: Mapping[str, float | int | str | bool]) -> pd.DataFrame:
        """Publish the iteration and return its summary.

        `extra` adds columns to the `iterations` table. Give the same names and types every time:
        readers take a table's columns from its first file.
        """
        if not self._episodes:
            raise ValueError("an iteration needs at least one episode")
        if self._episodes < self._end:
            raise ValueError(f"{self._end - self._episodes} of {self._end} episodes never arrived")
        for span in list(self._arrived):
            self._write_span(span)
        tallies = [self._tallies[span] for span in sorted(self._tallies)]
        summary = summarise(tallies)
        self._write_frame("summary", summary)
        if self._skipped:
            self._write_frame("skipped", pd.concat(self._skipped))
        simulations = sum(int(part["simulations"].sum()) for part in tallies)
        seconds = time.perf_counter() - self._started
        row = {
            "episodes": self._episodes,
            "simulations": simulations,
            "seconds": seconds,
            "simulations_per_second": simulations / seconds,
            "errors": sum(pq.read_metadata(file).num_rows for file in self._staging.glob(f"{ERRORS}/*")),
        }
        self._write_frame("iterations", pd.DataFrame([{**row, **extra}]))
        (self._staging / BOOKMARK).unlink(missing_ok=True)
        self._publish({folder.name for folder in self._staging.iterdir()})
        return summary

    def drop_loose_ends(self) -> None:
        """Remove all that the bookmark does not cover."""
        whole = set(map(part_name, range(self._whole)))
        for folder in filter(Path.is_dir, list(self._staging.iterdir())):
            for file in folder.glob("*.parquet"):
                if file.name not in whole or folder.name in _WRITTEN_LAST:
                    file.unlink()
            if not any(folder.glob("*.parquet")):
                shutil.rmtree(folder)

    def _go_on(self) -> None:
        bookmark = json.loads((self._staging / BOOKMARK).read_bytes())
        if bookmark["format"] == _BOOKMARK_FORMAT and bookmark["iteration"] == self._number:
            self._whole = bookmark["spans"]
            self._started -= bookmark["seconds"]
        else:
            (self._staging / BOOKMARK).unlink()
        self.drop_loose_ends()
        for span in range(self._whole):
            self._tallies[span] = tally(pd.read_parquet(self._staging / "episodes" / part_name(span)))
        for file in self._staging.glob(f"*/{part_name(0)}"):
            self._schemas[file.parent.name] = pq.read_schema(file)

    def _move_bookmark(self) -> None:
        while self._whole in self._tallies:
            self._whole += 1
        if not self._whole:
            return
        for folder in filter(Path.is_dir, self._staging.iterdir()):
            sync(folder)
        bookmark = {"format": _BOOKMARK_FORMAT, "iteration": self._number, "spans": self._whole}
        with replacing(self._staging / BOOKMARK) as file:
            file.write_text(json.dumps(bookmark | {"seconds": time.perf_counter() - self._started}))

    def _hold(self, tables: dict[str, pa.Table], start: int, stop: int) -> None:
        span, offset = divmod(start, SPAN)
        places = slice(offset, offset + stop - start)
        if span in self._tallies or self._arrived[span][places].any():
            raise ValueError(f"some of the positions {start} to {stop - 1} arrived twice")
        for name, table in tables.items():
            if len(table):
                folder = self._waiting_room(span) / name
                folder.mkdir(parents=True, exist_ok=True)
                with (folder / f"{offset:05}").open("wb") as file, pa.ipc.new_file(file, table.schema) as out:
                    out.write_table(table)
        self._arrived[span][places] = True
        self._episodes += stop - start
        self._end = max(self._end, stop)
        if self._arrived[span].all():
            self._write_span(span)
            self._move_bookmark()

    def _waiting_room(self, span: int) -> Path:
        return self._staging / f"span-{span}"

    def _write_span(self, span: int) -> None:
        for folder in self._waiting_room(span).iterdir():
            pieces = [pa.ipc.open_file(path.read_bytes()).read_all() for path in sorted(folder.iterdir())]
            table = pa.concat_tables(_widened(piece, self._schemas[folder.name]) for piece in pieces)
            self._write(folder.name, span, table)
            if folder.name == "episodes":
                self._tallies[span] = tally(table.to_pandas())
        shutil.rmtree(self._waiting_room(span))
        del self._arrived[span]

    def _write_frame(self, name: str, frame: pd.DataFrame) -> None:
        self._write(name, 0, pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata())

    def _write(self, name: str, part: int, table: pa.Table) -> None:
        path = self._staging / name / part_name(part)
        path.parent.mkdir(exist_ok=True)
        # Floats seldom repeat, and trying a dictionary on them would take most of the time.
        repetitive = [field.name for field in table.schema if not pa.types.is_floating(field.type)]
        with pq.ParquetWriter(path, table.schema, use_dictionary=repetitive, compression="snappy") as writer:
            for start in range(0, len(table), _ROW_GROUP):
                # Joined, because pages would otherwise end where the pieces did.
                writer.write_table(table.slice(start, _ROW_GROUP).combine_chunks())
        sync(path)


def _canonical(table: pa.Table) -> pa.Table:
    """Sorted by episode, and rid of what differs from piece to piece: dictionaries and metadata."""
    types = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in table.schema.types]
    table = table.cast(pa.schema(zip(table.column_names, types, strict=True)))
    episode = table["episode"].to_numpy()
    return table if (episode[:-1] <= episode[1:]).all() else table.take(np.argsort(episode, kind="stable"))


def _widened(table: pa.Table, schema: pa.Schema) -> pa.Table:
    if table.schema == schema:
        return table
    have = table.column_names
    columns = [table[name] if name in have else pa.nulls(len(table)) for name in schema.names]
    return pa.table(columns, schema.names).cast(schema)


def _between(table: pa.Table, lowest: int, highest: int) -> pa.Table:
    episode = table["episode"].to_numpy()
    return table[np.searchsorted(episode, lowest) : np.searchsorted(episode, highest, side="right")]
