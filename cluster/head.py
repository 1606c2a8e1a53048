"""The process that hosts a local Ray: `python -m cluster.head`, in a session of its own.

It prints Ray's address. When its standard input closes, which the kernel sees to however the driver
ends, it kills Ray's processes and removes Ray's folder.
"""

from __future__ import annotations

import ctypes
import os
import shutil
import signal
import sys
import tempfile
from contextlib import suppress
from typing import Any

import psutil

from cluster.resources import local_cores

PR_SET_CHILD_SUBREAPER = 36
LONGEST_TEMP_DIR = 48  # bytes; Ray's Unix sockets lie under it, and their paths hold little over 100
STORE_BYTES = 80 << 20
STORE_BYTES_PER_CORE = 32 << 20

# No idle workers, and no records that only a dashboard would read.
SYSTEM_CONFIG: dict[str, Any] = {
    "enable_worker_prestart": False,
    "prestart_worker_first_driver": False,
    "enable_metrics_collection": False,
    "task_events_report_interval_ms": 0,
    "event_stats": False,
    "gcs_rpc_server_reconnect_timeout_s": 10,  # nothing would restart it, so do not wait a minute
}


def start_ray(folder: str) -> object:
    """Start a one-node Ray and print its address. Ray's processes die with this one."""
    from ray._private import utils
    from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    class BareNode(Node):
        def start_api_server(self, **_: object) -> None:
            """Even with no dashboard, that server is slow to start and asks clouds where it runs."""

    # As if the dashboard's packages were missing: with them, Ray's agent takes a second more to start.
    utils.get_dashboard_dependency_error = ImportError
    cores = local_cores()
    ensure_token_if_auth_enabled()
    settings = RayParams(
        num_cpus=cores,
        object_store_memory=STORE_BYTES + cores * STORE_BYTES_PER_CORE,
        temp_dir=f"{folder}/ray",  # Ray opens its folder to all users; the one around it stays private
        session_name="session",
        no_monitor=True,
        include_log_monitor=False,  # type: ignore[arg-type]
        include_dashboard=False,
        dashboard_agent_listen_port=0,  # any free port, so that two runs can share a machine
        _system_config=SYSTEM_CONFIG,
    )
    node = BareNode(settings, head=True, shutdown_at_exit=False)
    print(node.gcs_address, flush=True)
    return node


def kill_descendants() -> None:
    """Returns once they are all gone, with any that they were starting."""
    while descendants := psutil.Process().children(recursive=True):
        for process in descendants:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(descendants, timeout=0.05)


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    if sys.platform == "linux":  # adopt orphans, so that none can escape
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    short_enough = len(os.fsencode(tempfile.gettempdir())) <= LONGEST_TEMP_DIR
    folder = tempfile.mkdtemp(prefix="crew-", dir=None if short_enough else "/tmp")
    try:
        _node = start_ray(folder)
        sys.stdin.read()
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        kill_descendants()
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
