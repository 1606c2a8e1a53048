"""Which Ray a crew uses, and how several crews share it.

Without a cluster, this process starts a Ray of its own, which listens on loopback only and contacts nothing.
"""

from __future__ import annotations

import logging
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from cluster.errors import CrewError, ResourceError, last_line
from cluster.resources import CrewSpec, SizeLimits
from cluster.shipping import driver_environment

if TYPE_CHECKING:
    from cluster.supervisor import Supervisor
    from models.weights import Weights

KNOCK_SECONDS = 5
"""How long to wait for a cluster's port to answer."""
HEAD = "cluster.head"
STAY_LOCAL = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this binds every socket to loopback
    "RAY_USAGE_STATS_ENABLED": "0",
    # The part of Ray that asks clouds where it runs is not started. Should another, it gets no further.
    "http_proxy": "http://127.0.0.1:9",
    "no_proxy": "127.0.0.1,localhost",
}


def is_ray_job() -> bool:
    """Whether `ray job submit` started this process."""
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def _has_ray() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


class _Session:
    """This process's Ray, from the first crew that needs it until the last `connect` block ends."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.users, self.stack = 0, ExitStack()
        self.address: str | None = None
        self.limits: SizeLimits | None = None
        """The sizes that the cluster may have. It is None until Ray has been started or joined."""
        self.local: LocalRay | None = None
        """A local Ray that is starting, and that this process has not joined yet."""
        self.own = False
        """Whether the Ray in use is a local one that this process started."""
        self.idle: list[Supervisor] = []

    def prepare(self) -> None:
        """Begin to start a local Ray, unless there is another to use."""
        if not (self.local or self.address or is_ray_job() or _has_ray()):
            self.local = LocalRay(self.stack)

    def start(self) -> SizeLimits:
        """Make this process a driver, if it is none yet."""
        if self.limits is None:
            self.prepare()
            local, self.local = self.local, None
            self.own = local is not None
            if local:
                local.join()
            elif not _has_ray():
                _join(self.address or "auto", self.stack)
            self.limits = SizeLimits() if local else SizeLimits.of_this_head()
        return self.limits

    def stop_idle(self) -> None:
        while self.idle:
            self.idle.pop().stop()


_session = _Session()


@contextmanager
def connect(address: str | None = None, *, early: bool = False) -> Iterator[None]:
    """Let all crews in the block share one Ray, and hand their actors on to the next that asks for the same.

    `address` is a cluster's `HOST:PORT` or `auto`. Without it, this is the Ray that the program or its
    Ray job already has, or else a local one. That starts with the first crew, or at once if `early`.
    """
    with _session.lock:
        if address and address != _session.address:
            if not (_session.address or _session.limits or _session.local):
                _session.address = address
            elif address != "auto":
                raise ResourceError(f"cannot join {address}: this program is using another Ray")
        _session.users += 1
    try:
        if early:
            with _session.lock:
                _session.prepare()
        yield
    finally:
        with _session.lock:
            _session.users -= 1
            if not _session.users:
                _session.address = _session.limits = _session.local = None
                with _session.stack:
                    _session.stop_idle()


@contextmanager
def supervised(spec: CrewSpec, weights: Weights) -> Iterator[Supervisor]:
    """Actors that serve `weights`: idle ones of the same `spec`, or new ones. It needs a `connect` block."""
    with _session.lock, ExitStack() as undo:
        limits = _session.start()
        from cluster.supervisor import Supervisor

        if supervisor := next((idle for idle in _session.idle if idle.spec == spec), None):
            _session.idle.remove(supervisor)
            undo.callback(supervisor.stop)
            supervisor.set_weights(weights)
        else:
            _session.stop_idle()
            supervisor = Supervisor(spec, limits, _session.own)
            undo.callback(supervisor.stop)
            supervisor.start(weights)
        undo.pop_all()
    try:
        yield supervisor
    except CrewError:
        supervisor.stop()
        raise
    finally:
        if supervisor.workers.members:
            _session.idle.append(supervisor)


def _join(address: str, undo: ExitStack) -> None:
    if "://" in address:
        raise ResourceError(
            f"cannot join {address}: the driver must run on a node of the cluster, so start it with "
            "`ray submit` or `ray job submit`"
        )
    try:
        if address == "auto":
            from cluster.ray_private import resolve_address

            address = resolve_address(address) or address
        where = urlsplit(f"//{address}")
        if not where.hostname or not where.port:
            raise ValueError("an address is HOST:PORT or auto")
        socket.create_connection((where.hostname, where.port), KNOCK_SECONDS).close()  # Ray tries for minutes
        _attach(address, undo, loopback_only=False)
    except (OSError, ValueError) as error:
        cause = "no Ray is running on this machine" if address == "auto" else last_line(error)
        raise ResourceError(f"cannot join the Ray cluster at {address}: {cause}") from None


class LocalRay:
    """A Ray that starts in the background, and stops when `undo` closes.

    The caller's environment and signal handlers stay as they were.
    """

    def __init__(self, undo: ExitStack) -> None:
        self._undo, self._log = undo, undo.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        # Settings meant for another Ray, such as its address or its Redis, must not reach this one.
        foreign = {
            name for name in os.environ if name.startswith("RAY_") and not name.startswith("RAY_AUTH_")
        }
        environment = {name: value for name, value in os.environ.items() if name not in foreign}
        with _guarding_signals():
            self._head = subprocess.Popen(
                [sys.executable, "-P", "-m", HEAD],
                env=environment | STAY_LOCAL | driver_environment(),  # Ray's workers inherit it
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                text=True,
                start_new_session=True,  # out of the reach of Ctrl-C, which is the driver's to handle
            )
            undo.callback(self._stop)

    def join(self) -> None:
        """Wait until it has started, and make this process its driver."""
        with _guarding_signals():
            import ray  # noqa: F401  (slow, so do it while the head starts)
        assert self._head.stdout is not None
        if not (address := self._head.stdout.readline().strip()):
            self._head.wait()
            self._log.seek(0)
            cause = last_line(self._log.read().decode(errors="replace"))
            raise CrewError(f"Ray did not start: {cause or 'its process was killed'}")
        _attach(address, self._undo, loopback_only=True)

    def _stop(self) -> None:
        with self._head as head:
            head.terminate()  # cuts a start-up short
            head.communicate()  # closes its standard input, and waits until it has cleaned up


def _attach(address: str, undo: ExitStack, loopback_only: bool) -> None:
    """Make this process a driver of the Ray at `address`, and a quiet one, until `undo` closes."""
    with _guarding_signals():
        import ray

        from cluster.ray_private import driver_options

        options = driver_options(undo, loopback_only)
        logger = logging.getLogger("ray")
        undo.callback(logger.setLevel, logger.level)
        undo.callback(ray.shutdown)
        ray.init(address, logging_level=logging.CRITICAL, log_to_driver=False, **options)


@contextmanager
def _guarding_signals() -> Iterator[None]:
    """Hold Ctrl-C back, as Ray's start-up can swallow it. Then undo Ray's variables and signal handlers."""
    environment = dict(os.environ)
    handlers = {}
    interrupted = threading.Event()
    if threading.current_thread() is threading.main_thread():
        handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
        signal.signal(signal.SIGINT, lambda *_: interrupted.set())
    try:
        yield
    finally:
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)
        for number, handler in handlers.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        if interrupted.is_set():
            signal.raise_signal(signal.SIGINT)
