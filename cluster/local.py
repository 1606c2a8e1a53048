"""Give this process a Ray of its own, which listens on loopback only and contacts nothing outside."""

from __future__ import annotations

import logging
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from cluster.errors import CrewError

STAY_LOCAL = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this binds every socket to loopback
    "RAY_USAGE_STATS_ENABLED": "0",
}


@contextmanager
def local_ray() -> Iterator[None]:
    """Start Ray and connect to it. The caller's environment and signal handlers stay as they were."""
    with tempfile.TemporaryFile() as log, _start_head(log.fileno()) as head:
        try:
            import ray  # noqa: F401  (slow, so do it while the head starts)

            assert head.stdout is not None
            address = head.stdout.readline().strip()
            if not address:
                head.wait()
                log.seek(0)
                last_lines = log.read().decode(errors="replace").strip().splitlines()[-1:]
                raise CrewError(f"Ray did not start: {''.join(last_lines) or 'its process was killed'}")
            with _connected(address):
                yield
        finally:
            head.terminate()
            head.wait()


def _start_head(log: int) -> subprocess.Popen[str]:
    # Settings meant for another Ray, such as its address or its Redis, must not reach this one.
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("RAY_") or name.startswith("RAY_AUTH_")
    }
    # Ray's processes find modules exactly where this one does.
    search_path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "cluster.head"],
        env=environment | STAY_LOCAL | {"PYTHONPATH": search_path},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=log,
        text=True,
        start_new_session=True,  # out of the reach of Ctrl-C, which is the driver's to handle
    )


@contextmanager
def _connected(address: str) -> Iterator[None]:
    import ray
    from ray._private import ray_constants
    from ray.job_config import JobConfig

    with ExitStack() as undo:
        # Ray read STAY_LOCAL's first variable when it was imported, which may have been long ago.
        undo.callback(setattr, ray_constants, "ENABLE_RAY_CLUSTER", ray_constants.ENABLE_RAY_CLUSTER)
        ray_constants.ENABLE_RAY_CLUSTER = False
        logger = logging.getLogger("ray")
        undo.callback(logger.setLevel, logger.level)
        undo.callback(ray.shutdown)
        with _keeping_sigterm_handler():
            ray.init(
                address,
                logging_level=logging.CRITICAL,
                log_to_driver=False,
                # Otherwise workers look in the working folder first, and find a user's own models.py.
                job_config=JobConfig(_client_job=True),
                _skip_env_hook=True,
            )
        yield


@contextmanager
def _keeping_sigterm_handler() -> Iterator[None]:
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)
