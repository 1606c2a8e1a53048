"""Start a crew's actors, replace those that are lost, and keep each one up to date with the model."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any

import ray
from ray import cloudpickle
from ray.exceptions import RayError, RayTaskError, RuntimeEnvSetupError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from cluster import resources
from cluster.actors import EpisodeActor, ModelActor
from cluster.errors import CrewError, ResourceError, last_line
from cluster.resources import JOINING_SECONDS, ClusterNode, CrewSpec, SizeLimits
from cluster.shipping import ShippedCode, search_path
from models.devices import choose_device
from models.weights import Weights

MOST_FAILED_STARTS = 8  # in a row, for each actor that a node has room for

log = logging.getLogger("cluster")

MAINTAIN_SECONDS = 0.5
STRAGGLER_SECONDS = 30  # how long the workers that have started wait for the others, before the first jobs

_CONTROL_THREAD: dict[str, Any] = {"concurrency_groups": {"control": 1}}  # answers while jobs run
_MODEL, _EPISODE = ray.remote(ModelActor), ray.remote(**_CONTROL_THREAD)(EpisodeActor)


@dataclass(eq=False)
class Member:
    """An actor in a group."""

    actor: Any
    node: ClusterNode
    probe: Any
    """The reference to a `greet` that has not been answered yet."""
    greeting: Any = None
    """The actor's answer to `greet`. It is None while the actor is starting."""
    model: Any = None
    """The address that an episode actor was last given."""


class ActorGroup:
    """Keeps `size` actors, or all that fit, each taking one `resource`. With none, it keeps one here."""

    def __init__(
        self,
        name: str,
        start: Callable[[ClusterNode], Any],
        resource: str | None,
        size: int | None,
        patience: float,
    ) -> None:
        self.members: list[Member] = []
        self.lost = 0
        self._name, self._start, self._resource, self._size = name, start, resource, size
        self._patience = patience
        self._empty_since: float | None = None
        self._failed_starts = Counter[str]()
        self._unfit: dict[str, str] = {}  # nodes on which actors do not start, and why

    @property
    def ready(self) -> list[Member]:
        return [member for member in self.members if member.greeting]

    @property
    def starting(self) -> list[Member]:
        return [member for member in self.members if not member.greeting]

    def take_greetings(self) -> None:
        """Take in the greetings that have come, and the deaths that they show."""
        probed = {member.probe: member for member in self.members if member.probe}
        for probe in ray.wait(list(probed), num_returns=len(probed), timeout=0)[0] if probed else []:
            member = probed[probe]
            try:
                member.greeting, member.probe = ray.get(probe), None
                self._failed_starts[member.node.id] = 0
            except RayError as error:
                self.lose(member, error)

    def probe_all(self) -> None:
        for member in self.members:
            member.probe = member.probe or member.actor.greet.remote()

    def lose(self, member: Member, error: Exception) -> None:
        if member not in self.members:
            return
        self.members.remove(member)
        ray.kill(member.actor)  # one that is only out of reach must not keep its core
        node = member.node
        if member.greeting:
            self.lost += 1
            log.warning(f"Lost {self._name} on {node.host}; its work goes to another.")
            return
        self._failed_starts[node.id] += 1
        broken = getattr(error, "actor_init_failed", False) or isinstance(error, RuntimeEnvSetupError)
        if broken or self._failed_starts[node.id] >= MOST_FAILED_STARTS * max(self._room(node), 1):
            reason = f"{self._name} did not start on {node.host}: {last_line(error)}"
            if node.id not in self._unfit and self.members:
                log.warning(f"Leaving out a node, because {reason}")
            self._unfit[node.id] = reason

    def fill(self, nodes: list[ClusterNode]) -> None:
        """Start the actors that are missing, spread over the nodes. Raises if there is no hope of any."""
        own, starting = (Counter(member.node.id for member in some) for some in (self.members, self.starting))
        usable = [node for node in nodes if self._room(node) and node.id not in self._unfit]
        places = [
            (own[node.id] + place, node)
            for node in usable
            for place in range(min(self._room(node) - own[node.id], self._free(node) - starting[node.id]))
        ]
        places.sort(key=lambda place: place[0])
        for _, node in places[: None if self._size is None else self._size - len(self.members)]:
            actor = self._start(node)
            self.members.append(Member(actor, node, actor.greet.remote()))

        if self._unfit and not usable and not self.members:
            raise CrewError(next(iter(self._unfit.values())))
        self._empty_since = None if self.ready else self._empty_since or time.monotonic()
        if self._empty_since and time.monotonic() - self._empty_since > self._patience:
            raise CrewError(f"no node has had room for {self._name} for {self._patience:.0f} s")

    def restart_wait(self) -> None:
        """Time in which nobody asked for the actors does not count as waiting for them."""
        self._empty_since = None

    def stop(self) -> None:
        for member in self.members:
            ray.kill(member.actor)
        self.members.clear()

    def _room(self, node: ClusterNode) -> int:
        if self._resource is None:
            return int(node.id == ray.get_runtime_context().get_node_id())
        return int(node.total.get(self._resource, 0))

    def _free(self, node: ClusterNode) -> int:
        return 1 if self._resource is None else int(node.free.get(self._resource, 0))


class Supervisor:
    """The actors of one crew: its `workers`, and its `models` unless each worker runs the network itself."""

    def __init__(self, spec: CrewSpec, limits: SizeLimits, own_ray: bool) -> None:
        """`own_ray` says that this process started the Ray, whose actors then need no code sent."""
        self.spec, self._limits, self._own_ray = spec, limits, own_ray
        self.run = 0
        """The number of the only run whose jobs may go on."""
        self._code, self._serials = ShippedCode(spec.packages), count(1)
        self._groups: list[ActorGroup] = []
        self._maintained, self._awaited_workers = 0.0, False
        self._request: Any = None  # for more nodes, from the autoscaler

    def start(self, weights: Weights) -> None:
        """Returns while the actors are still starting."""
        spec, limits = self.spec, self._limits
        if limits.most_nodes > limits.fewest_nodes and (spec.workers or spec.gpus):
            from cluster.autoscaling import NodeRequest  # Ray's autoscaler is slow to import

            self._request = NodeRequest(spec.workers or 0, spec.gpus or 0)
        nodes = resources.await_resources(spec.workers, spec.gpus, spec.wait, limits)
        gpus = spec.gpus
        if gpus is None:
            gpus = int(spec.inference != "worker" and self._has_usable_gpu(nodes))
        self.shared = spec.inference == "actor" or gpus > 0
        """Whether the network runs in model actors, rather than in each worker."""
        self.jobs_per_actor = 2 if self.shared else 1  # one searches while the other waits for the model
        self._gpu, self._weights = gpus > 0, ray.put(cloudpickle.dumps(weights))
        patience = max(spec.wait or 0, JOINING_SECONDS)
        resource = "GPU" if gpus else None
        self.models = ActorGroup("a model actor", self._start_model, resource, gpus or 1, patience)
        self.workers = ActorGroup("an episode actor", self._start_worker, "CPU", spec.workers, patience)
        self._groups = [self.models, self.workers] if self.shared else [self.workers]
        self.maintain()
        if spec.gpus and self.device() != "cuda":
            raise ResourceError("a GPU was asked for, but this build of torch cannot use it")

    def stop(self) -> None:
        if ray.is_initialized():  # if the caller has shut it down, any Ray call would start another
            for group in self._groups:
                group.stop()
            if self._request:
                self._request.withdraw()
                self._request = None

    def maintain(self) -> None:
        """Replace what was lost, take on new nodes, and tell the workers where their model actor is."""
        for group in self._groups:
            group.take_greetings()
        if time.monotonic() - self._maintained >= MAINTAIN_SECONDS:
            self._maintained, nodes = time.monotonic(), resources.live_nodes()
            self.models.probe_all()  # a worker's death shows in its jobs, but a model actor's would not
            for group in self._groups:
                group.fill(nodes)
        addresses = [member.greeting[0] for member in self.models.ready] or [None]
        for index, worker in enumerate(self.workers.ready):
            if worker.model != (address := addresses[index % len(addresses)]):
                worker.model = address
                worker.actor.use_model.remote(next(self._serials), address)

    def wait(self, streams: list[Any]) -> list[Any]:
        """The streams that have something to take. Returns early if it is time to `maintain`."""
        awaited = [*streams, *(member.probe for group in self._groups for member in group.starting)]
        if not awaited:
            time.sleep(MAINTAIN_SECONDS)
        elif ray.wait(awaited, timeout=MAINTAIN_SECONDS)[0] and streams:
            return ray.wait(streams, num_returns=len(streams), timeout=0)[0]
        return []

    def await_workers(self) -> None:
        """Before the first jobs, wait for the workers, or the quickest would be dealt them all."""
        self._maintain_until(lambda: bool(self.workers.ready))
        deadline = time.monotonic() + STRAGGLER_SECONDS
        if not self._awaited_workers:
            self._maintain_until(lambda: not self.workers.starting or time.monotonic() > deadline)
        self._awaited_workers = True

    def device(self) -> str:
        if not self.shared:
            return "cpu"
        self._maintain_until(lambda: bool(self.models.ready))
        return self.models.ready[0].greeting[1]

    def own_weights(self) -> list[Any]:
        """The weights for a job whose worker runs the network. Ray does not fetch what is inside a list."""
        return [] if self.shared else [self._weights]

    def set_weights(self, weights: Weights) -> None:
        pickled = ray.put(cloudpickle.dumps(weights))
        calls = {member: member.actor.set_weights.remote(pickled) for member in self.models.members}
        for member, call in calls.items():
            try:
                ray.get(call)
            except RayTaskError as error:
                raise error.cause from error
            except RayError as error:
                self.models.lose(member, error)
        self._weights = pickled

    def _has_usable_gpu(self, nodes: list[ClusterNode]) -> bool:
        """Ray also counts Apple's GPU, and any that a CPU build of torch cannot use."""
        if not (node := next((node for node in nodes if node.free.get("GPU", 0) >= 1), None)):
            return False
        if node.id == ray.get_runtime_context().get_node_id():
            return choose_device() == "cuda"
        ask = ray.remote(choose_device).options(num_cpus=0, num_gpus=1, **self._placed_on(node))
        with suppress(RayError):  # the node is gone, or has no torch
            return ray.get(ask.remote(), timeout=JOINING_SECONDS) == "cuda"
        return False

    def _maintain_until(self, condition: Callable[[], bool]) -> None:
        for group in self._groups:
            group.restart_wait()
        self.maintain()
        while not condition():
            self.wait([])
            self.maintain()

    def _start_model(self, node: ClusterNode) -> Any:
        actor = _MODEL.options(num_cpus=0, num_gpus=int(self._gpu), **self._placed_on(node))
        return actor.remote(self._weights, self._gpu, self.spec.half, self._search_path())

    def _start_worker(self, node: ClusterNode) -> Any:
        actor = _EPISODE.options(num_cpus=1, max_concurrency=self.jobs_per_actor, **self._placed_on(node))
        return actor.remote(self.spec.half, self._search_path())

    def _search_path(self) -> list[str]:
        """The program may have added to it since its Ray started."""
        return search_path() if self._own_ray else []

    def _placed_on(self, node: ClusterNode) -> dict[str, Any]:
        return {
            "scheduling_strategy": NodeAffinitySchedulingStrategy(node.id, soft=False),
            "runtime_env": None if self._own_ray else self._code.runtime_env(node.id),
        }
