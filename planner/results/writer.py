"""Claim a run's folder, check that it may be resumed, and add whole iterations to it or take them away."""

import json
import logging
import math
import os
import platform
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from fnmatch import fnmatch
from importlib import metadata
from pathlib import Path
from typing import Any, Self

from planner import __version__
from planner.errors import InputError
from planner.files.atomic import HALF_WRITTEN, WriteError, writing_to
from planner.results import layout
from planner.results.iteration import IterationWriter
from planner.results.layout import BOOKMARK, RUN_FILE, STAGING, finished_iterations, staged
from planner.results.location import Place, children, locate, remove, save
from planner.results.stores import DiskStore, UrlStore

_PACKAGES = ("numba", "numpy", "pandas", "pyarrow", "ray", "torch")
# A resumed run may differ in these. They change where and how far it goes, but none of its rows.
# The model's content has a hash of its own.
_MAY_CHANGE = {
    f"settings.{name}" for name in ("iterations", "workers", "gpus", "address", "inference", "wait", "model")
} | {"costs"}  # they belong to the search, which a later release may improve
# Later versions record more keys in these parts of run.json, and an earlier run may lack them.
_MAY_GROW = {"", "airport", "inputs", "inputs.own_type"}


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
        # Both are compared with run.json, so they must be as JSON gives them back.
        as_json = json.dumps([description, defaults or {}], default=os.fspath)
        self._description, self._defaults = json.loads(as_json)
        self._resume = resume

    def __enter__(self) -> Self:
        with ExitStack() as held:
            with self._reporting_write_errors():
                self._run_to_continue()  # a refusal must come before even the lock is made
                held.enter_context(self._store.claim())
                self._earlier = self._run_to_continue()
                self._discard_unfinished()
            if self._earlier is None:
                self._write_run_file()
            self._held = held.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._held.close()

    @property
    def finished(self) -> int:
        """The number of published iterations, which is also the number of the next one."""
        return len(finished_iterations(self.out))

    def damaged(self) -> list[int]:
        """Return the published iterations that have a lost or damaged file, and warn of each."""
        found = {
            number: layout.examine(self.out, number, thorough=True)[1] for number in range(self.finished)
        }
        for faults in filter(None, found.values()):
            logging.getLogger("planner").warning(f"Mending {faults[0]}")
        return [number for number, faults in found.items() if faults]

    @contextmanager
    def iteration(self, number: int) -> Iterator[IterationWriter]:
        """Write the next iteration, or mend a damaged one. Readers see nothing of it before its `finish`."""
        if number > self.finished:
            raise ValueError(f"the next iteration is {self.finished}, not {number}")
        if self._earlier is not None:  # only now, so that a resumption that is refused changes nothing
            self._write_run_file()
            self._earlier = None
        tables = IterationWriter(self._store, number, mending=number < self.finished)
        try:
            yield tables
        finally:
            with suppress(OSError, InputError):  # the next start tidies too, and the first error says more
                tables.close()
                self._discard_unfinished()

    def drop_from(self, iteration: int) -> None:
        """Remove this iteration and all later ones, with any that was begun."""
        self._store.confirm()
        with writing_to(self.out):
            for number in reversed(range(iteration, self.finished + 1)):
                remove(staged(self.out, number))
                self._withdraw(number)
            remove(self.out / STAGING)

    def fetch(self, name: str) -> Path:
        """Return a local path with the content of the run's file `name`. It is absent if that file is."""
        if isinstance(self._store, UrlStore) and (self.out / name).exists():
            save(self._store.local / name, (self.out / name).read_bytes())
        return self._store.local / name

    @contextmanager
    def file(self, name: str) -> Iterator[Path]:
        """Yield a local path to write or to add to. It is the run's file `name` once the block has ended."""
        yield self._store.local / name
        if isinstance(self._store, UrlStore):
            self._store.confirm()
            save(self.out / name, (self._store.local / name).read_bytes())

    def _run_to_continue(self) -> dict[str, Any] | None:
        """Return the folder's run.json, or None if it holds nothing worth keeping. Refuse any other."""
        out, description = self.out, self._description
        if out.exists() and not out.is_dir():
            raise InputError(f"{out}: this is a file; --out needs a new or empty folder")
        ignored = (layout.LOCK, HALF_WRITTEN, ".DS_Store")
        contents = [path for path in children(out) if not any(fnmatch(path.name, each) for each in ignored)]
        if not contents:
            return None
        if out / RUN_FILE not in contents:
            raise InputError(f"{out}: holds other files; --out needs a new or empty folder")
        earlier = layout.read_run_file(out)
        if all(_is_from_a_false_start(out, path) for path in contents):
            return None
        if not self._resume:
            raise InputError(f"{out}: already holds a run; choose another --out, or add --resume")
        recorded = {key: value for key, value in earlier.items() if key in description}
        if isinstance(recorded.get("settings"), dict):
            later = {name: value for name, value in self._defaults.items() if name in description["settings"]}
            recorded["settings"] = later | recorded["settings"]
        if changes := list(_changes(recorded, description)):
            raise InputError(f"{out}: cannot resume, because {'; '.join(changes)}")
        return earlier

    def _withdraw(self, number: int) -> None:
        for table in sorted(layout.tables_in(self.out), key=lambda table: table != layout.COMMIT_TABLE):
            if (published := layout.partition(self.out, table, number)).exists():
                self._store.withdraw(published)
                if not children(published.parent):
                    remove(published.parent)

    def _discard_unfinished(self) -> None:
        """Remove all that is not published, but for the next iteration's bookmarked parts."""
        self._store.confirm()
        self._withdraw(unfinished := self.finished)
        remove(self.out / layout.MENDING)
        if not ((kept := staged(self.out, unfinished)) / BOOKMARK).exists():
            remove(self.out / STAGING)
        for place in children(self.out / STAGING):
            if place != kept:
                remove(place)

    def _write_run_file(self) -> None:
        versions = _versions()
        record = {"format": layout.FORMAT, "versions": versions, **(self._earlier or {}), **self._description}
        if versions != record["versions"]:
            record["resumed_with_versions"] = versions
        with self.file(RUN_FILE) as path:
            layout.write_json(path, record)

    @contextmanager
    def _reporting_write_errors(self) -> Iterator[None]:
        """A store that fails at the very start has a wrong URL or wrong credentials, which is bad input."""
        try:
            with writing_to(self.out, any_error=not isinstance(self.out, Path)):
                yield
        except WriteError as error:
            if isinstance(self.out, Path):
                raise
            raise InputError(str(error)) from None


def _is_from_a_false_start(out: Place, path: Place) -> bool:
    """Whether `path` is no more than what a run leaves that stops before it has stored any work."""
    if path.name == STAGING:
        return not any((folder / BOOKMARK).exists() for folder in (staged(out, 0), path))
    if path.name == RUN_FILE:
        return True
    # The staging folder still stands if a kill came while the first iteration was being moved.
    half_published = (out / STAGING).exists() and not finished_iterations(out) and path.is_dir()
    return half_published and {child.name for child in children(path)} <= {"iteration=0"}


def _changes(old: Any, new: Any, name: str = "") -> Iterator[str]:
    """Say in words how two values differ, which stand in run.json under the dotted key `name`."""
    if name in _MAY_CHANGE:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old if name in _MAY_GROW else old | new:
            yield from _changes(old.get(key), new.get(key), f"{name}.{key}" if name else key)
    elif name.startswith("inputs.own_type.") and type(old) is type(new) is float:
        if not math.isclose(old, new, rel_tol=1e-6):  # release 0.2 converted knots with six digits
            yield f"{name} was {old} and is now {new}"
    else:
        was, now = json.dumps(old, sort_keys=True), json.dumps(new, sort_keys=True)
        if old != new and was != now:  # NaN is unequal to itself, but has not changed
            yield f"{name} was {was} and is now {now}" if len(was + now) < 80 else f"{name} changed"


def _versions() -> dict[str, str]:
    versions = {"planner": __version__, "python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
