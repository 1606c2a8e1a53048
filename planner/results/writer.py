"""Claims a run's folder, and adds whole iterations to it or takes them away."""

from __future__ import annotations

import json
import os
import platform
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from planner import __version__
from planner.errors import InputError
from planner.files.atomic import replacing, sync
from planner.results.iteration import IterationWriter
from planner.results.layout import (
    COMMIT_TABLE,
    FORMAT,
    RUN_FILE,
    iterations_in,
    partition,
    read_run_file,
    tables_in,
)

__all__ = ["RunWriter"]

_LOCK = ".lock"
_STAGING = ".staging"
_HALF_WRITTEN = ".*.[0-9]*.tmp"  # what a kill leaves of `atomic.replacing`
_PACKAGES = ("numba", "numpy", "pandas", "pyarrow", "ray", "torch")
# These change how far and how fast a run goes, but none of its rows.
_MAY_CHANGE = {"settings.iterations", "settings.workers", "settings.gpus"}


class RunWriter:
    """The only writer of the folder `out`, for as long as its `with` block lasts.

    `description` goes into run.json, and says everything that the results depend on. With `resume`,
    a run of the same description is continued; otherwise a folder with results in it is refused.
    """

    def __init__(self, out: str | Path, description: dict[str, Any], resume: bool = False) -> None:
        self._out = Path(out)
        self._staging = self._out / _STAGING
        self._description = json.loads(json.dumps(description, default=os.fspath))
        self._resume = resume

    def __enter__(self) -> Self:
        self._run_to_continue()  # a refusal must come before even the lock file is made
        with ExitStack() as held:
            try:
                self._out.mkdir(parents=True, exist_ok=True)
                held.enter_context(FileLock(self._out / _LOCK, timeout=0))
            except Timeout:
                raise InputError(f"{self._out}: another run is writing to this folder") from None
            except (PermissionError, NotADirectoryError, FileExistsError) as error:
                raise InputError(f"{self._out}: cannot write there: {error.strerror}") from None
            earlier = self._run_to_continue()
            self._discard_unfinished()
            for path in self._out.glob(_HALF_WRITTEN):
                path.unlink()
            self._write_run_file(earlier)
            self._held = held.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._held.close()

    @property
    def finished(self) -> int:
        """The number of whole iterations, which is also the number of the next one."""
        return len(iterations_in(self._out / COMMIT_TABLE))

    @contextmanager
    def iteration(self, number: int) -> Iterator[IterationWriter]:
        """Write the next iteration. Nothing of it is kept unless its `finish` is called."""
        if number != self.finished:
            raise ValueError(f"the next iteration is {self.finished}, not {number}")
        self._staging.mkdir()
        try:
            yield IterationWriter(self._staging, publish=partial(self._publish, number))
        finally:
            self._discard_unfinished()

    def drop_from(self, iteration: int) -> None:
        """Remove this iteration and all later ones."""
        for number in reversed(range(iteration, self.finished)):
            self._withdraw(COMMIT_TABLE, number)
            self._discard_unfinished()

    def _publish(self, number: int, tables: set[str]) -> None:
        for table in [*sorted(tables - {COMMIT_TABLE}), COMMIT_TABLE]:
            sync(self._staging / table)
            (self._out / table).mkdir(exist_ok=True)
            sync(self._out)
            (self._staging / table).rename(partition(self._out, table, number))
            sync(self._out / table)

    def _withdraw(self, table: str, number: int) -> None:
        """Take a folder out of readers' sight in one step; deleting it in place would take many."""
        self._staging.mkdir(exist_ok=True)
        partition(self._out, table, number).rename(self._staging / f"{table}-{number}")
        sync(self._out / table)
        if not any((self._out / table).iterdir()):
            (self._out / table).rmdir()

    def _discard_unfinished(self) -> None:
        unfinished = self.finished
        for table in tables_in(self._out):
            if partition(self._out, table, unfinished).exists():
                self._withdraw(table, unfinished)
        if self._staging.exists():
            shutil.rmtree(self._staging)

    def _run_to_continue(self) -> dict[str, Any] | None:
        """The folder's run.json, or None where there is nothing to lose. Changes nothing."""
        out = self._out
        if out.exists() and not out.is_dir():
            raise InputError(f"{out}: this is a file; --out needs a new or empty folder")
        contents = set(out.glob("*")) - {out / _LOCK, out / ".DS_Store", *out.glob(_HALF_WRITTEN)}
        if not contents:
            return None
        if out / RUN_FILE not in contents:
            raise InputError(f"{out}: holds other files; --out needs a new or empty folder")
        earlier = read_run_file(out)
        if all(map(self._is_from_a_false_start, contents)):
            return None
        if not self._resume:
            raise InputError(f"{out}: already holds a run; choose another --out, or add --resume")
        changes = list(_changes({key: earlier.get(key) for key in self._description}, self._description))
        if changes:
            raise InputError(f"{out}: cannot resume, because {'; '.join(changes)}")
        self._check_for_gaps()
        return earlier

    def _is_from_a_false_start(self, path: Path) -> bool:
        if path.name in (RUN_FILE, _STAGING):
            return True
        # The staging folder still stands if a kill came while the first iteration was being moved.
        half_published = self._staging.exists() and self.finished == 0 and path.is_dir()
        return half_published and {child.name for child in path.iterdir()} <= {"iteration=0"}

    def _check_for_gaps(self) -> None:
        whole = set(iterations_in(self._out / COMMIT_TABLE))
        last = max((iterations_in(self._out / table)[-1] for table in tables_in(self._out)), default=0)
        for number in range(last):
            if number not in whole:
                missing = partition(self._out, COMMIT_TABLE, number)
                raise InputError(f"{self._out}: cannot resume, because {missing} is missing")

    def _write_run_file(self, earlier: dict[str, Any] | None) -> None:
        versions = _versions()
        record = {"format": FORMAT, "versions": versions, **(earlier or {}), **self._description}
        if versions != record["versions"]:
            record["resumed_with_versions"] = versions
        with replacing(self._out / RUN_FILE) as temporary:
            temporary.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")


def _versions() -> dict[str, str]:
    versions = {"planner": __version__, "python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions


def _changes(old: Any, new: Any, name: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _changes(old.get(key), new.get(key), f"{name}.{key}" if name else key)
    elif name not in _MAY_CHANGE:
        was, now = json.dumps(old, sort_keys=True), json.dumps(new, sort_keys=True)
        if old != new and was != now:  # NaN is unequal to itself, but has not changed
            yield f"{name} was {was} and is now {now}" if len(was + now) < 80 else f"{name} changed"
