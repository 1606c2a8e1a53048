"""Turns pieces that arrive in any order into files that do not depend on that order.

An episode's position is its place in the iteration, from 0. Each span of positions becomes one
Parquet file a table. Pieces wait for the rest of their span on the disk, in Arrow's raw format, so
memory grows neither with the episodes nor with the number of jobs that have a span open.
"""

from __future__ import annotations

import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from planner.files.atomic import sync
from planner.results.summary import summarise, tally

__all__ = ["IterationWriter"]

SPAN = 4096  # about 1.2 million trajectory rows
_ROW_GROUP = 2**17  # the least that a reader of one flight must decode


class IterationWriter:
    """Builds one iteration's tables in `staging`, and hands their names to `publish` at the end."""

    def __init__(self, staging: Path, publish: Callable[[set[str]], None]) -> None:
        self._staging = staging
        self._publish = publish
        self._started = time.perf_counter()
        self._tables: set[str] = set()
        self._arrived = defaultdict[int, np.ndarray](lambda: np.zeros(SPAN, dtype=bool))  # open spans
        self._tallies: dict[int, pd.DataFrame] = {}  # written spans
        self._skipped: list[pd.DataFrame] = []
        self._episodes = 0
        self._end = 0

    def add(self, tables: Mapping[str, pa.Table], first: int, count: int) -> None:
        """Take all the rows of the `count` episodes from position `first` on.

        Every table has an `episode` column, whose numbers rise with position, and `episodes` has a
        row for each of them. The rows of one episode keep their order.
        """
        numbers = np.unique(tables["episodes"]["episode"].to_numpy())
        if len(numbers) != count:
            raise ValueError(f"the piece at position {first} has {len(numbers)} episodes, not {count}")
        tables = {name: _canonical(table) for name, table in tables.items()}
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
        }
        self._write_frame("iterations", pd.DataFrame([{**row, **extra}]))
        self._publish(self._tables)
        return summary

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

    def _waiting_room(self, span: int) -> Path:
        return self._staging / f"span-{span}"

    def _write_span(self, span: int) -> None:
        for folder in self._waiting_room(span).iterdir():
            pieces = [pa.ipc.open_file(path.read_bytes()).read_all() for path in sorted(folder.iterdir())]
            table = pa.concat_tables(pieces)
            self._write(folder.name, span, table)
            if folder.name == "episodes":
                self._tallies[span] = tally(table.to_pandas())
        shutil.rmtree(self._waiting_room(span))
        del self._arrived[span]

    def _write_frame(self, name: str, frame: pd.DataFrame) -> None:
        self._write(name, 0, pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata())

    def _write(self, name: str, part: int, table: pa.Table) -> None:
        path = self._staging / name / f"part-{part:05}.parquet"
        path.parent.mkdir(exist_ok=True)
        # Floats seldom repeat, and trying a dictionary on them would take most of the time.
        repetitive = [field.name for field in table.schema if not pa.types.is_floating(field.type)]
        with pq.ParquetWriter(path, table.schema, use_dictionary=repetitive, compression="snappy") as writer:
            for start in range(0, len(table), _ROW_GROUP):
                # Joined, because pages would otherwise end where the pieces did.
                writer.write_table(table.slice(start, _ROW_GROUP).combine_chunks())
        sync(path)
        self._tables.add(name)


def _canonical(table: pa.Table) -> pa.Table:
    """Sorted by episode, and rid of what differs from piece to piece: dictionaries and metadata."""
    types = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in table.schema.types]
    table = table.cast(pa.schema(zip(table.column_names, types, strict=True)))
    episode = table["episode"].to_numpy()
    return table if (episode[:-1] <= episode[1:]).all() else table.take(np.argsort(episode, kind="stable"))


def _between(table: pa.Table, lowest: int, highest: int) -> pa.Table:
    episode = table["episode"].to_numpy()
    return table[np.searchsorted(episode, lowest) : np.searchsorted(episode, highest, side="right")]
