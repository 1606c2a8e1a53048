"""Build one iteration's files out of readers' sight, and publish them when all are there.

The parts gather in a hidden staging folder. A bookmark there lists those that are whole, so that an iteration
which was stopped flies only the others. A published iteration that has lost files is mended in the same way:
its whole parts stay where they are, and only the others are staged.
"""

import secrets
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from planner.errors import InputError
from planner.files.atomic import WriteError, writing_to
from planner.results import layout
from planner.results.layout import BOOKMARK, PART_EPISODES, SKIPPED, Fault, Manifest, Stamp, part_name
from planner.results.location import Place, children, open_dataset, remove, save
from planner.results.parts import Outbox, Part, Tables, WaitingRoom, encoded
from planner.results.stores import Store
from planner.results.summary import summarise

BOOKMARK_SECONDS = 2.0  # between its writes, each of which lists every part


class IterationWriter:
    """Builds the tables of one iteration. It begins with the whole parts that an earlier try left."""

    def __init__(self, store: Store, iteration: int, mending: bool) -> None:
        self._store, self._iteration, self._mending = store, iteration, mending
        self._folder = folder = store.out / layout.MENDING if mending else layout.staged(store.out, iteration)
        self._former, faults = self._earlier_try()
        self._span, self._started = self._former.part_episodes, time.perf_counter() - self._former.seconds
        self._kept = self._former.files.get("episodes", {}).keys() - {fault.part for fault in faults}
        self._parts = {number: self._stored_part(number) for number in self._kept}
        self._next_bookmark, self._is_sealed, self._skipped = 0.0, False, pd.DataFrame()
        for place in children(folder):
            if place.name.startswith("."):  # an earlier try's token and waiting rows
                remove(place)
        self._waiting = WaitingRoom(
            (folder if isinstance(folder, Path) else store.local) / ".waiting", self._span
        )
        seen_by_workers = folder.resolve() if isinstance(folder, Path) else folder
        self.outbox = Outbox(str(seen_by_workers), f".open-{secrets.token_hex(8)}", self._span)
        """Workers post whole parts here. Each of those must then be given to `add_part`."""
        save(folder / self.outbox.token, b"")

    def missing(self, episodes: int) -> list[range]:
        """Return the stretches of positions below `episodes` that no stored part holds."""
        stretches: list[range] = []
        for first in range(0, episodes, self._span):
            if first // self._span not in self._parts:
                start = stretches.pop().start if stretches and stretches[-1].stop == first else first
                stretches.append(range(start, min(first + self._span, episodes)))
        return stretches

    def add(self, tables: Tables, first: int, count: int, row: int = 0) -> None:
        """Take all the rows of the `count` episodes from position `first` on.

        Every table has an `episode` column, whose numbers rise with position, and `episodes` has a
        row for each of them. The rows of one episode keep their order. Columns that other pieces have,
        and this one lacks, are null.

        A long episode may come in portions, in order, each from some `row` of its scenarios. All but the
        last have a `count` of 0. A portion from row 0 begins the episode anew.
        """
        self._waiting.add(tables, first, count, row)
        for number, positions in list(self._waiting.arrived.items()):
            if len(positions) == self._span or number in self._parts:
                self.add_part(self._waiting.take(number))

    def add_part(self, part: Part) -> None:
        """Take a whole part, and store its files unless its worker has."""
        if part.number in self._parts or part.number in self._waiting.arrived:
            raise ValueError(f"some of part {part.number} arrived twice")
        if part.unsaved:
            self._store.confirm()
        self._parts[part.number] = part.saved(self._folder)
        if self._seconds >= self._next_bookmark:
            self._write_bookmark()

    def add_skipped(self, frame: pd.DataFrame) -> None:
        """Take all the scenarios that cannot be flown, a row each."""
        self._skipped = frame

    def finish(self, extra: Mapping[str, float | int | str | bool]) -> pd.DataFrame:
        """Publish the iteration and return its summary.

        `extra` adds columns to the `iterations` table. Give the same names and types every time:
        readers take a table's columns from its first file. A mended iteration keeps the row that it had.
        """
        parts = self._all_parts()
        summary, seconds = summarise([part.tally for part in parts]), self._seconds
        counts = {
            "episodes": sum(part.episodes for part in parts),
            "simulations": sum(part.tally.total("simulations") for part in parts),
            "errors": sum(len(part.errors) for part in parts),
            "decisions": sum(part.tally.total("decisions") for part in parts),
            "decisions_changed": sum(part.tally.total("decisions_changed") for part in parts),
        }
        row: dict[str, Any] = counts | {
            "seconds": seconds,
            "simulations_per_second": counts["simulations"] / seconds,
        }
        row |= {**extra, "part_episodes": self._span}
        unflown = [self._file(SKIPPED, part.number) for part in parts if SKIPPED in part.stamps]
        if unflown and self._skipped.empty:  # they are the flights for which a day was too busy
            row[SKIPPED] = sum(open_dataset(file).count_rows() for file in unflown)
        if (former := layout.read_whole(self._published("iterations"))) is not None:
            row |= former.to_dict("records")[0] | counts
        frames = {"summary": summary, "iterations": pd.DataFrame([row]), SKIPPED: self._skipped}
        tables = sorted(self._seal(frames), key=lambda table: (table == layout.COMMIT_TABLE, table))
        # The manifest goes first, so that an iteration which is half mended still counts as damaged.
        with writing_to(self._store.out, any_error=True):
            for table in [layout.MANIFESTS, *tables]:
                self._store.publish(self._staged(table), self._published(table))
        return summary

    def close(self) -> None:
        """Stop workers from storing more, and bookmark the whole parts if the iteration is unfinished."""
        self._store.confirm()
        remove(self._folder / self.outbox.token)
        remove(self._waiting.folder)
        if not self._is_sealed:
            self._write_bookmark()

    @property
    def _seconds(self) -> float:
        """The time spent on the iteration so far, earlier tries included."""
        return time.perf_counter() - self._started

    def _earlier_try(self) -> tuple[Manifest, list[Fault]]:
        """Return the manifest of what was stored before, and the faults of those files."""
        if self._mending:
            return layout.examine(self._store.out, self._iteration, thorough=True)
        if (self._folder / BOOKMARK).exists():
            with suppress(InputError):  # if it is damaged, all is flown again
                bookmark = Manifest.read(self._folder / BOOKMARK)
                return bookmark, list(bookmark.faults(self._staged, thorough=True))
        return Manifest(PART_EPISODES, {}), []

    def _stored_part(self, number: int) -> Part:
        tables = {name for name, parts in self._former.files.items() if number in parts}
        return Part.of_files(
            number, {name: self._file(name, number) for name in tables - layout.WHOLE_TABLES}
        )

    def _all_parts(self) -> list[Part]:
        """Check that no position is left out, close the last part, and return the parts in order."""
        held: list[Collection[int]] = [*self._waiting.arrived.values()]
        held += [range(n * self._span, n * self._span + part.episodes) for n, part in self._parts.items()]
        if not held:
            raise ValueError("an iteration needs at least one episode")
        episodes, end = sum(map(len, held)), max(max(positions) for positions in held) + 1
        if episodes < end:
            raise ValueError(f"{end - episodes} of {end} episodes never arrived")
        for number in list(self._waiting.arrived):
            # It may hold nothing but a crashed episode, so it takes its columns from the first part too.
            tables = self._parts[0].stamps if 0 in self._parts else {}
            no_rows = {table: open_dataset(self._file(table, 0)).schema.empty_table() for table in tables}
            self.add_part(self._waiting.take(number, no_rows))
        return [self._parts[number] for number in sorted(self._parts)]

    def _seal(self, frames: Mapping[str, pd.DataFrame]) -> set[str]:
        """Stage the tables of one file and the manifest. Return the tables that have files to publish."""
        self._store.confirm()
        remove(self._folder / self.outbox.token)
        manifest = self._manifest_of(self._parts)
        fresh = self._manifest_of(self._parts.keys() - self._kept if self._mending else self._parts)
        for name, frame in frames.items():
            if len(frame):
                table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
                save(self._staged(name) / part_name(0), content := encoded([table]))
                # Without the timings, the manifest is the same for every run of these flights.
                manifest.files[name] = fresh.files[name] = {
                    0: None if name == "iterations" else Stamp.of(content)
                }
        if fault := next(fresh.faults(self._staged), None):
            raise WriteError(f"{fault}, though the run had written it")
        for stray in fresh.strays(self._staged):  # left by a worker that was lost
            remove(stray)
        save(self._staged(layout.MANIFESTS) / layout.MANIFEST, manifest.encoded())
        if self._mending:  # flown again, a part may have no rows in a table that it had some in
            for name, stamps in self._former.files.items():
                for number in stamps.keys() - manifest.files.get(name, {}).keys():
                    remove(self._published(name) / part_name(number))
        self._is_sealed = True
        return set(fresh.files)

    def _write_bookmark(self) -> None:
        full = [number for number, part in self._parts.items() if part.episodes == self._span]
        if full and not self._mending:
            self._store.confirm()
            save(self._folder / BOOKMARK, replace(self._manifest_of(full), seconds=self._seconds).encoded())
            self._next_bookmark = self._seconds + BOOKMARK_SECONDS

    def _manifest_of(self, parts: Iterable[int]) -> Manifest:
        files = defaultdict[str, dict[int, Stamp | None]](dict)
        for number in parts:
            for table, stamp in self._parts[number].stamps.items():
                files[table][number] = stamp
        return Manifest(self._span, dict(files))

    def _staged(self, table: str) -> Place:
        return self._folder / table

    def _published(self, table: str) -> Place:
        return layout.partition(self._store.out, table, self._iteration)

    def _file(self, table: str, number: int) -> Place:
        folder_of = self._published if self._mending and number in self._kept else self._staged
        return folder_of(table) / part_name(number)
