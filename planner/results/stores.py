"""The steps by which a run's folder changes: on a disk by renaming, and at a URL by copying."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from planner.files.atomic import HALF_WRITTEN, sync
from planner.results.layout import LOCK, STAGING, part_name, partition
from planner.results.lease import Held, Lease
from planner.results.location import Remote


class DiskStore:
    """`folder` is where files are made. Here it is the run's own."""

    def __init__(self, out: Path) -> None:
        self.folder = out

    @contextmanager
    def claim(self) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.folder / LOCK, timeout=0).acquire()
        except Timeout:
            raise Held from None
        with held:
            for path in self.folder.glob(f"**/{HALF_WRITTEN}"):
                path.unlink()
            yield

    def fetch(self, name: str) -> None:
        """Bring a file of the run into `folder`, if it exists."""

    def keep(self, name: str) -> None:
        """Make a file of `folder` part of the run."""

    def publish(self, table: str, iteration: int) -> None:
        """Move a table from the staging folder into readers' sight."""
        staged = self.folder / STAGING / table
        sync(staged)
        (self.folder / table).mkdir(exist_ok=True)
        sync(self.folder)
        staged.rename(partition(self.folder, table, iteration))
        sync(self.folder / table)

    def withdraw(self, table: str, iteration: int) -> None:
        """Take a folder out of readers' sight in one step; deleting it in place would take many."""
        (self.folder / STAGING).mkdir(exist_ok=True)
        partition(self.folder, table, iteration).rename(self.folder / STAGING / f"{table}-{iteration}")
        sync(self.folder / table)
        if not any((self.folder / table).iterdir()):
            (self.folder / table).rmdir()

    def clear_staging(self) -> None:
        if (self.folder / STAGING).exists():
            shutil.rmtree(self.folder / STAGING)


class UrlStore:
    """The same steps, where `folder` is a temporary one. Each first makes sure that the run is still ours."""

    def __init__(self, out: Remote) -> None:
        self._out, self._lease = out, Lease(out / LOCK)

    @contextmanager
    def claim(self) -> Iterator[None]:
        with self._lease, tempfile.TemporaryDirectory(prefix="planner-") as folder:
            self.folder = Path(folder)
            yield

    def fetch(self, name: str) -> None:
        if (self._out / name).exists():
            with (self._out / name).reading() as source, (self.folder / name).open("wb") as target:
                shutil.copyfileobj(source, target)

    def keep(self, name: str) -> None:
        self._lease.confirm()
        _upload(self.folder / name, self._out / name)

    def publish(self, table: str, iteration: int) -> None:
        self._begin_change()
        for file in sorted((self.folder / STAGING / table).iterdir(), reverse=True):
            _upload(file, partition(self._out, table, iteration) / file.name)

    def withdraw(self, table: str, iteration: int) -> None:
        self._begin_change()
        (partition(self._out, table, iteration) / part_name(0)).remove()
        partition(self._out, table, iteration).remove()
        if not any((self._out / table).iterdir()):
            (self._out / table).remove()

    def clear_staging(self) -> None:
        shutil.rmtree(self.folder / STAGING, ignore_errors=True)
        self._lease.confirm()
        (self._out / STAGING).remove()

    def _begin_change(self) -> None:
        self._lease.confirm()
        (self._out / STAGING).write_bytes(b"")  # as on a disk, it shows that half an iteration is ours


def _upload(file: Path, target: Remote) -> None:
    # In one write, because a stream that Ctrl-C closes early would replace the object with half of it.
    target.write_bytes(file.read_bytes())
