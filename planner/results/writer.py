"""Claims a run's folder, and adds whole iterations to it or takes them away."""

from __future__ import annotations

import json
import os
import platform
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any, Self

from planner import __version__
from planner.errors import InputError
from planner.files.atomic import replacing
from planner.results.iteration import BOOKMARK, IterationWriter
from planner.results.layout import (
    COMMIT_TABLE,
    FORMAT,
    RUN_FILE,
    STAGING,
    finished_iterations,
    partition,
    tables_in,
)
from planner.results.lease import Held
from planner.results.location import Place, locate
from planner.results.resuming import run_to_continue
from planner.results.stores import DiskStore, UrlStore

__all__ = ["RunWriter"]

_PACKAGES = ("numba", "numpy", "pandas", "pyarrow", "ray", "torch")


class RunWriter:
    """The only writer of the folder or URL `out`, for as long as its `with` block lasts.

    `description` goes into run.json, and says everything that the results depend on. With `resume`,
    a run of the same description is continued; otherwise a folder with results in it is refused.
    `defaults` stand for the settings that an older run.json lacks.
    """

    def __init__(
        self,
        out: str | Place,
        description: dict[str, Any],
        resume: bool = False,
        defaults: Mapping[str, Any] | None = None,
    ) -> None:
        self.out = locate(out)
        self._store = DiskStore(self.out) if isinstance(self.out, Path) else UrlStore(self.out)
        self._description, self._defaults = json.loads(json.dumps([description, defaults], default=os.fspath))
        self._resume = resume

    def __enter__(self) -> Self:
        check = partial(run_to_continue, self.out, self._description, self._resume, self._defaults or {})
        with ExitStack() as held:
            with self._blaming_the_place():
                check()  # a refusal must come before even the lock is made
                held.enter_context(self._store.claim())
            self._earlier = check()
            self._discard_unfinished()
            if self._earlier is None:
                self._write_run_file()
            self._held = held.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._held.close()

    @property
    def finished(self) -> int:
        """The number of whole iterations, which is also the number of the next one."""
        return len(finished_iterations(self.out))

    @contextmanager
    def iteration(self, number: int) -> Iterator[IterationWriter]:
        """Write the next iteration. Readers see nothing of it unless its `finish` is called."""
        if number != self.finished:
            raise ValueError(f"the next iteration is {self.finished}, not {number}")
        if self._earlier is not None:  # only now, so that a resumption that is refused changes nothing
            self._write_run_file()
            self._earlier = None
        tables = IterationWriter(self._store.folder / STAGING, partial(self._publish, number), number)
        try:
            yield tables
        finally:
            tables.drop_loose_ends()
            self._discard_unfinished()

    def drop_from(self, iteration: int) -> None:
        """Remove this iteration and all later ones, with any that was begun."""
        self._store.clear_staging()
        for number in reversed(range(iteration, self.finished)):
            self._store.withdraw(COMMIT_TABLE, number)
            self._discard_unfinished()

    def fetch(self, name: str) -> Path:
        """A local path with the content of one of the run's own files. It is absent if that file is."""
        self._store.fetch(name)
        return self._store.folder / name

    @contextmanager
    def file(self, name: str) -> Iterator[Path]:
        """A local path to write or to add to, which is the run's file `name` once the block has ended."""
        yield self._store.folder / name
        self._store.keep(name)

    def _publish(self, number: int, tables: set[str]) -> None:
        for table in [*sorted(tables - {COMMIT_TABLE}), COMMIT_TABLE]:
            self._store.publish(table, number)

    def _discard_unfinished(self) -> None:
        unfinished = self.finished
        for table in tables_in(self.out):
            if partition(self.out, table, unfinished).exists():
                self._store.withdraw(table, unfinished)
        if not (self._store.folder / STAGING / BOOKMARK).exists():
            self._store.clear_staging()

    def _write_run_file(self) -> None:
        versions = _versions()
        record = {"format": FORMAT, "versions": versions, **(self._earlier or {}), **self._description}
        if versions != record["versions"]:
            record["resumed_with_versions"] = versions
        with self.file(RUN_FILE) as path, replacing(path) as temporary:
            temporary.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")

    @contextmanager
    def _blaming_the_place(self) -> Iterator[None]:
        try:
            yield
        except Held:
            raise InputError(f"{self.out}: another run is writing to this folder") from None
        except (OSError, NotImplementedError) as error:
            misplaced = isinstance(error, PermissionError | NotADirectoryError | FileExistsError)
            if isinstance(self.out, Path) and not misplaced:
                raise
            cause = getattr(error, "strerror", None) or str(error).partition("\n")[0] or "it is read-only"
            raise InputError(f"{self.out}: cannot write there: {cause}") from None


def _versions() -> dict[str, str]:
    versions = {"planner": __version__, "python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
