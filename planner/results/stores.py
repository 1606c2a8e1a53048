"""The steps of writing a run that differ between a disk and S3: claiming it, and moving files into sight."""

import secrets
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from planner.errors import InputError
from planner.files.atomic import HALF_WRITTEN, sync, writing_to
from planner.results.layout import LOCK, STAGING, part_name
from planner.results.location import Remote, file_sizes, remove, save

RENEW_SECONDS, EXPIRY_SECONDS = 2.0, 20.0  # of a lease on a URL
_COPIES_AT_ONCE = 16


@contextmanager
def locked(folder: Path, writer: str) -> Iterator[None]:
    """Make a folder, and keep other processes from writing to it. `writer` says what those would be."""
    try:
        with writing_to(folder):
            folder.mkdir(parents=True, exist_ok=True)
            held = FileLock(folder / LOCK, timeout=0).acquire()
    except Timeout:
        raise InputError(f"{folder}: another {writer} is writing to this folder") from None
    with held:
        yield


class DiskStore:
    """Stores the run `out` on a disk. Files are made in `local`, which here is the run's own folder."""

    def __init__(self, out: Path) -> None:
        self.out = self.local = out

    @contextmanager
    def claim(self) -> Iterator[None]:
        with locked(self.out, "run"):
            for path in self.out.glob(f"**/{HALF_WRITTEN}"):
                path.unlink()
            yield

    def confirm(self) -> None:
        """Raise if the run is no longer ours, which a lock on a disk rules out."""

    def publish(self, staged: Any, target: Any) -> None:
        """Move a staged folder into readers' sight: in one step, unless its files mend the `target`."""
        if target.exists():
            for file in staged.iterdir():
                file.replace(target / file.name)
            sync(target)
            return
        target.parent.mkdir(exist_ok=True)
        sync(self.out)
        staged.rename(target)
        sync(target.parent)

    def withdraw(self, published: Any) -> None:
        """Take a folder out of readers' sight in one step; deleting it in place would take many."""
        (self.out / STAGING).mkdir(exist_ok=True)
        published.rename(self.out / STAGING / f"withdrawn-{secrets.token_hex(8)}")
        sync(published.parent)


class UrlStore:
    """Stores the run `out` in S3. Files are made in a temporary folder, `local`, and then sent.

    S3 has no locks and no clock to trust. So each claimant writes a lease and then looks for others:
    of two that start together, at least one sees the other. The holder keeps rewriting its lease, and one
    that stays the same was left by a dead run.
    """

    def __init__(self, out: Remote) -> None:
        self.out, self._lease = out, out / LOCK / secrets.token_hex(8)

    @contextmanager
    def claim(self) -> Iterator[None]:
        self._lease.write_bytes(b"0")
        renewer = threading.Thread(target=self._renew, args=[released := threading.Event()], daemon=True)
        renewer.start()
        try:
            self._wait_out_other_leases()
            with tempfile.TemporaryDirectory(prefix="planner-") as folder:
                self.local = Path(folder)
                yield
        finally:
            released.set()
            renewer.join()
            with suppress(OSError):  # it will expire
                remove(self._lease)

    def confirm(self) -> None:
        """Raise if the lease is gone. A run that was paused for long may have been taken for dead."""
        if not self._lease.exists():
            raise OSError(f"{self.out}: another run has taken over this folder")

    def publish(self, staged: Any, target: Any) -> None:
        """Copy a staged folder's files. The first part goes last, and tells readers that all are there."""
        self.confirm()
        first, *others = sorted(file_sizes(staged))
        with ThreadPoolExecutor(_COPIES_AT_ONCE) as pool:
            list(pool.map(lambda name: (staged / name).copy_to(target / name), others))
        (staged / first).copy_to(target / first)

    def withdraw(self, published: Any) -> None:
        """Delete a folder, beginning with the first part, so that readers never take the rest for whole."""
        self.confirm()
        save(self.out / STAGING / "withdrawing", b"")  # while this folder exists, readers look for that part
        remove(published / part_name(0))
        remove(published)

    def _renew(self, released: threading.Event) -> None:
        for beat in count(1):
            if released.wait(RENEW_SECONDS):
                return
            with suppress(OSError):
                self.confirm()
                self._lease.write_bytes(b"%d" % beat)

    def _wait_out_other_leases(self) -> None:
        first, deadline = self._other_leases(), time.monotonic() + EXPIRY_SECONDS
        while rivals := self._other_leases():
            if not rivals.items() <= first.items():
                raise InputError(f"{self.out}: another run is writing to this folder")
            if time.monotonic() > deadline:
                for lease in rivals:
                    remove(lease)
                return
            time.sleep(RENEW_SECONDS / 2)

    def _other_leases(self) -> dict[Remote, bytes]:
        rivals = {}
        for lease in set(self._lease.parent.iterdir()) - {self._lease}:
            with suppress(FileNotFoundError):
                rivals[lease] = lease.read_bytes()
        return rivals


Store = DiskStore | UrlStore
