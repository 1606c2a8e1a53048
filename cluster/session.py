"""Which Ray a crew uses, and how several crews share it."""

from __future__ import annotations

import os
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from cluster.errors import CrewError, ResourceError, last_line
from cluster.local import attach, local_ray
from cluster.resources import Outlook

if TYPE_CHECKING:
    from cluster.crew import Request
    from cluster.staff import Staff
    from models.network import Weights

KNOCK_SECONDS = 5


def is_ray_job() -> bool:
    """Whether `ray job submit` started this process."""
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


class _Session:
    """This process's Ray, from the first crew that needs it until the last `connect` block ends."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.users, self.stack = 0, ExitStack()
        self.address: str | None = None
        self.outlook: Outlook | None = None
        """None until Ray has been started or joined."""
        self.idle: list[Staff] = []

    def start(self) -> Outlook:
        if self.outlook is None:
            if "ray" in sys.modules and sys.modules["ray"].is_initialized():
                self.outlook = Outlook.of_this_head()
            elif self.address or is_ray_job():
                _join(self.address or "auto", self.stack)
                self.outlook = Outlook.of_this_head()
            else:
                self.stack.enter_context(local_ray())
                self.outlook = Outlook()
        return self.outlook

    def dismiss_idle(self) -> None:
        while self.idle:
            self.idle.pop().dismiss()


_session = _Session()


@contextmanager
def connect(address: str | None = None) -> Iterator[None]:
    """Let all crews in the block share one Ray, and hand their actors on to the next that asks for the same.

    Nothing starts until a crew does. `address` is a cluster's `HOST:PORT` or `auto`. Without it, this is the
    Ray that the program or its Ray job already has, or else a local one.
    """
    with _session.lock:
        if address and address != _session.address:
            if not _session.address and _session.outlook is None:
                _session.address = address
            elif address != "auto":
                raise ResourceError(f"cannot join {address}: this program is using another Ray")
        _session.users += 1
    try:
        yield
    finally:
        with _session.lock:
            _session.users -= 1
            if not _session.users:
                _session.address = _session.outlook = None
                with _session.stack:
                    _session.dismiss_idle()


@contextmanager
def staffed(request: Request, weights: Weights) -> Iterator[Staff]:
    """Actors that serve `weights`, inside a `connect` block."""
    with _session.lock, ExitStack() as undo:
        outlook = _session.start()
        from cluster.staff import Staff

        if staff := next((staff for staff in _session.idle if staff.request == request), None):
            _session.idle.remove(staff)
            undo.callback(staff.dismiss)
            staff.set_weights(weights)
        else:
            _session.dismiss_idle()
            staff = Staff(request, outlook)
            undo.callback(staff.dismiss)
            staff.hire(weights)
        undo.pop_all()
    try:
        yield staff
    except CrewError:
        staff.dismiss()
        raise
    finally:
        if staff.workers.members:
            _session.idle.append(staff)


def _join(address: str, undo: ExitStack) -> None:
    if "://" in address:
        raise ResourceError(
            f"cannot join {address}: the driver must run on a node of the cluster, so start it with "
            "`ray submit` or `ray job submit`"
        )
    try:
        if address == "auto":
            from ray._private.services import canonicalize_bootstrap_address

            address = canonicalize_bootstrap_address(address) or address
        where = urlsplit(f"//{address}")
        if not where.hostname or not where.port:
            raise ValueError("an address is HOST:PORT or auto")
        socket.create_connection((where.hostname, where.port), KNOCK_SECONDS).close()  # Ray tries for minutes
        attach(address, undo, loopback_only=False)
    except (OSError, ValueError) as error:
        cause = "no Ray is running on this machine" if address == "auto" else last_line(error)
        raise ResourceError(f"cannot join the Ray cluster at {address}: {cause}") from None
