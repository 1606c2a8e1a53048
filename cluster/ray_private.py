"""All that we use of Ray beyond its public API, and why. tests/cluster/test_ray_private.py pins each name."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import ray
from ray._private import ray_constants, services, state, utils, worker
from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled
from ray._private.node import Node
from ray._private.parameter import RayParams
from ray._private.runtime_env import packaging
from ray._raylet import persist_port  # type: ignore[attr-defined]
from ray.job_config import JobConfig

count_cpus = utils.get_num_cpus  # heeds a container's limits, and needs no running Ray
free_resources_by_node = state.available_resources_per_node  # the public call gives only their sum
resolve_address = services.canonicalize_bootstrap_address  # `ray.init` would try a dead one for minutes

# No idle workers, and no records that only a dashboard would read.
SYSTEM_CONFIG: dict[str, Any] = {
    "enable_worker_prestart": False,
    "prestart_worker_first_driver": False,
    "enable_metrics_collection": False,
    "task_events_report_interval_ms": 0,
    "event_stats": False,
    "gcs_rpc_server_reconnect_timeout_s": 10,  # nothing would restart it, so do not wait a minute
    # The node manager often looks for its object store just before that is up, and would then sleep a second.
    "raylet_client_connect_timeout_milliseconds": 20,
    "raylet_client_num_connect_attempts": 500,
}
IDLE_AGENT = [sys.executable, "-IS", "-c", "import sys; sys.stdin.read()"]  # until Ray closes the pipe
AGENT_PORTS = [
    f"{name}_port"
    for name in ("metrics_agent", "metrics_export", "dashboard_agent_listen", "runtime_env_agent")
]


class BareNode(Node):
    """A one-node Ray that dies with this process, without the servers that `ray.init` always starts."""

    def __init__(self, cores: int, store_bytes: int, folder: str) -> None:
        utils.get_dashboard_dependency_error = ImportError  # or Ray imports the dashboard's packages, to see
        ensure_token_if_auth_enabled()
        settings = RayParams(
            num_cpus=cores,
            object_store_memory=store_bytes,
            temp_dir=folder,
            session_name="session",
            no_monitor=True,
            include_log_monitor=False,  # type: ignore[arg-type]
            include_dashboard=False,
            _system_config=SYSTEM_CONFIG,
        )
        super().__init__(settings, head=True, shutdown_at_exit=False)

    def start_api_server(self, **_: object) -> None:
        """Even with no dashboard, that server is slow to start and asks clouds where it runs."""

    def start_raylet(self, *arguments: Any, **options: Any) -> None:
        """Start Ray's node manager without its two agents, which would take two CPU-seconds to start.

        It insists on a process for each, so they are idle ones. It waits for their ports, where -1 is none.
        """
        services._build_python_executable_command_memory_profileable = lambda *_: IDLE_AGENT
        for name in AGENT_PORTS:
            persist_port(self.get_session_dir_path(), self.node_id, name, -1)
        super().start_raylet(*arguments, **options)


def driver_options(undo: ExitStack, loopback_only: bool) -> dict[str, Any]:
    """The options for `ray.init`. This also turns off two switches of Ray's, until `undo` closes."""
    switches: dict[str, Any] = {"_worker_logs_enabled": worker}  # Ray reports a dead actor on standard output
    if loopback_only:  # read from the environment at import, perhaps long ago
        switches["ENABLE_RAY_CLUSTER"] = ray_constants
    for switch, module in switches.items():
        undo.callback(setattr, module, switch, getattr(module, switch))
        setattr(module, switch, False)
    return {
        "job_config": JobConfig(_client_job=True),  # or workers find a models.py in the working folder first
        "_skip_env_hook": loopback_only,  # a hook that is meant for another Ray
    }


def upload(digest: str, archive: Callable[[], bytes]) -> str:
    """The URI of a zip file for `py_modules`. The public way takes a folder only for a whole job."""
    uri = f"gcs://_ray_pkg_{digest}.zip"
    packaging.pin_runtime_env_uri(uri)  # Ray deletes an archive that no actor uses
    if not packaging.package_exists(uri):
        packaging.upload_package_to_gcs(uri, archive())
    return uri


def pausing_after(items: int) -> Any:
    """Decorates an actor's generator. Left alone, it would run ahead of its reader without bound."""
    return ray.method(_generator_backpressure_num_objects=items)
