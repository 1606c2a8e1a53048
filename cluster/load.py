"""How busy the workers, the model and the driver are, and so which of them sets the pace."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

LIMITING = 0.6  # a side that is busy for less of the time holds nobody up


@dataclass
class Usage:
    """Sums over some stretch of work. Times are in seconds."""

    requests: int = 0
    rows: int = 0
    passes: float = 0.0
    largest_pass: int = 0
    waited: float = 0.0
    computed: float = 0.0
    worked: float = 0.0

    def add(self, other: Usage) -> None:
        for name, value in vars(other).items():
            own = getattr(self, name)
            setattr(self, name, max(own, value) if name == "largest_pass" else own + value)


class Meter:
    """An episode actor's usage. The actor is at work while any of its jobs is."""

    def __init__(self) -> None:
        self._usage, self._lock = Usage(), threading.Lock()
        self._working, self._since = 0, 0.0

    @contextmanager
    def working(self, jobs: int = 1) -> Iterator[None]:
        """Count one more job as working during the block. With -1, count one less: it is waiting."""
        self._change(jobs)
        try:
            yield
        finally:
            self._change(-jobs)

    def count(self, rows: int, waited: float, computed: float, pass_rows: int) -> None:
        """Note a request of `rows`, which the network answered in a pass of `pass_rows`."""
        with self._lock:
            self._usage.add(Usage(1, rows, rows / max(pass_rows, 1), pass_rows, waited, computed))

    def take(self) -> Usage:
        """The usage since it was last taken."""
        self._change(0)
        with self._lock:
            usage, self._usage = self._usage, Usage()
        return usage

    def _change(self, jobs: int) -> None:
        with self._lock:
            now = time.perf_counter()
            self._usage.worked += (now - self._since) * (self._working > 0)
            self._working, self._since = self._working + jobs, now


@dataclass
class Load:
    """What the driver has seen of one run."""

    usage: Usage = field(default_factory=Usage)
    seconds: float = 0.0
    driver_idle: float = 0.0
    worker_seconds: float = 0.0
    """The time that passed, summed over the workers that were there."""
    model_seconds: float = 0.0
    """The same sum over the model actors. It is zero where the workers run the network."""
    nodes: set[str] = field(default_factory=set)
    """The nodes from which any item came."""
    actors_lost: int = 0

    def pass_time(self, seconds: float, workers: int, models: int) -> None:
        """The run is now `seconds` old, and has had this many actors since the last call."""
        self.worker_seconds += workers * (seconds - self.seconds)
        self.model_seconds += models * (seconds - self.seconds)
        self.seconds = seconds

    def figures(self) -> dict[str, float | int | str]:
        usage = self.usage
        busy = {
            "workers": _ratio(usage.worked, self.worker_seconds),
            "model": _ratio(usage.computed, self.model_seconds or self.worker_seconds),
            "driver": 1 - _ratio(self.driver_idle, self.seconds),
        }
        sides = busy if self.model_seconds else ["workers", "driver"]
        busiest = max(sides, key=busy.__getitem__)
        return {
            "nodes": len(self.nodes),
            "actors_lost": self.actors_lost,
            "request_rows": _ratio(usage.rows, usage.requests),
            "batch_rows": _ratio(usage.rows, usage.passes),
            "batch_rows_max": usage.largest_pass,
            "queue_wait_ms": 1000 * _ratio(usage.waited, usage.requests),
            **{f"{side}_busy": min(share, 1.0) for side, share in busy.items()},
            "limit": busiest if busy[busiest] >= LIMITING else "none",
        }


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0
