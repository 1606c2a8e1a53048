"""What a crew asks for, what the cluster has or may yet get, and whether to wait for it.

Left to itself, Ray would wait for ever for cores or GPUs that can never come.
"""

from __future__ import annotations

import logging
import math
import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cluster.errors import ResourceError

LAUNCHER_FILE = "~/ray_bootstrap_config.yaml"  # `ray up` leaves it on the head
INFERENCE = ("auto", "actor", "worker")
# A core needs about 8 microseconds a row for this many weights: several times what the way to a model actor
# and back costs. The choice is never made by timing, because a GPU rounds differently and so changes flights.
GPU_WORTHY_WEIGHTS = 250_000
JOINING_SECONDS = 600
RELEASE_SECONDS = 5  # Ray takes a moment to report what an earlier crew has given back

log = logging.getLogger("cluster")


@dataclass(frozen=True)
class CrewSpec:
    """The actors that a crew asks for."""

    workers: int | None
    gpus: int | None
    inference: str
    half: bool
    wait: float | None
    packages: tuple[str, ...]

    def __post_init__(self) -> None:
        if self.workers is not None and self.workers < 1:
            raise ResourceError(f"workers must be at least 1, not {self.workers}")
        if self.gpus is not None and self.gpus < 0:
            raise ResourceError(f"gpus must be at least 0, not {self.gpus}")
        if self.inference not in INFERENCE:
            raise ResourceError(f"inference must be one of {', '.join(INFERENCE)}, not {self.inference!r}")
        if self.gpus and self.inference == "worker":
            raise ResourceError("inference in the workers uses no GPU; only model actors do")


@dataclass(frozen=True)
class ClusterNode:
    id: str
    host: str
    total: dict[str, float]
    free: dict[str, float]


def local_cores() -> int:
    """The number of cores that a local Ray may use."""
    from cluster.ray_private import count_cpus

    cores = max(1, int(count_cpus()))  # Ray heeds a container's limits, but not the affinity
    return min(cores, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else cores


def live_nodes() -> list[ClusterNode]:
    import ray

    from cluster.ray_private import free_resources_by_node

    free = free_resources_by_node()
    return [
        ClusterNode(
            node["NodeID"], node["NodeManagerAddress"], node["Resources"], free.get(node["NodeID"], {})
        )
        for node in ray.nodes()
        if node["Alive"]
    ]


@dataclass(frozen=True)
class SizeLimits:
    """The sizes that the cluster's launcher file allows. Without one, the cluster is what it is."""

    fewest_nodes: int = 1
    most_nodes: int = 1
    most: dict[str, float] | None = None
    """CPUs and GPUs at full size, where the file gives them."""

    @classmethod
    def of_this_head(cls) -> SizeLimits:
        import yaml

        try:
            return cls.from_launcher(yaml.safe_load(Path(LAUNCHER_FILE).expanduser().read_bytes()))
        except (OSError, RuntimeError, yaml.YAMLError, LookupError, TypeError):
            return cls()

    @classmethod
    def from_launcher(cls, config: dict[str, Any]) -> SizeLimits:
        kinds, limit = config["available_node_types"], config["max_workers"]
        counts = [(kinds[config["head_node_type"]], 1)]
        counts += [(kind, min(kind.get("max_workers", limit), limit)) for kind in kinds.values()]
        most = None
        if all("CPU" in kind.get("resources", {}) for kind, count in counts if count):
            most = {
                name: sum(count * kind["resources"].get(name, 0) for kind, count in counts if count)
                for name in ("CPU", "GPU")
            }
        fewest = 1 + sum(kind.get("min_workers", 0) for kind in kinds.values())
        return cls(fewest, min(1 + limit, sum(count for _, count in counts)), most)

    def could_have(self, name: str, nodes: list[ClusterNode]) -> float:
        if len(nodes) >= self.most_nodes:
            return _sum(nodes, name)
        return max(self.most[name], _sum(nodes, name)) if self.most else math.inf


def await_resources(
    workers: int | None, gpus: int | None, wait: float | None, limits: SizeLimits
) -> list[ClusterNode]:
    """The nodes, once they have what was asked for and those that the launcher promised have joined.

    `wait` is in seconds. Giving it says that nodes may join of which no launcher file knows.
    """
    needs = {"CPU": workers or 1, "GPU": gpus or 0}
    deadline = time.monotonic() + (JOINING_SECONDS if wait is None else wait)
    announced = None
    while True:
        nodes, late = live_nodes(), time.monotonic() >= deadline
        short = [name for name in needs if _sum(nodes, name) < needs[name]]
        for name in short:
            hopeless = limits.could_have(name, nodes) < needs[name]
            if late or (hopeless and (wait is None or limits.most_nodes > 1)):
                what = "workers: each needs a CPU core" if name == "CPU" else "GPUs"
                found = _sum(nodes, name) if late else limits.could_have(name, nodes)
                raise ResourceError(f"too many {what} ({needs[name]} asked for, {found:.0f} found)")
        joining = workers is None and len(nodes) < limits.fewest_nodes
        if joining and late:
            log.warning(f"Starting on {len(nodes)} of {limits.fewest_nodes} nodes; the rest may join later.")
        if late or not (short or joining):
            return _await_release(needs, all_cores=workers is None)
        if announced != len(nodes):
            announced = len(nodes)
            log.warning(f"Waiting for nodes to join: {announced} so far, with {_sum(nodes, 'CPU')} cores.")
        time.sleep(0.25)


def _await_release(needs: dict[str, int], all_cores: bool) -> list[ClusterNode]:
    """The nodes, once what an earlier crew held is free again."""
    deadline = time.monotonic() + RELEASE_SECONDS
    while True:
        nodes, late = live_nodes(), time.monotonic() > deadline
        free = {name: sum(int(node.free.get(name, 0)) for node in nodes) for name in needs}
        held = [name for name in needs if free[name] < needs[name]]
        if not held and (late or not all_cores or free["CPU"] == _sum(nodes, "CPU")):
            return nodes
        if late:
            counts = f"{needs[held[0]]} asked for, {free[held[0]]} free"
            raise ResourceError(f"other work holds this Ray's {held[0]}s ({counts})")
        time.sleep(0.05)


def _sum(nodes: list[ClusterNode], name: str) -> int:
    return sum(int(node.total.get(name, 0)) for node in nodes)
