"""What a request to the model actor costs, beside the same request as a plain Ray call.

    python benchmarks/model_actor.py

CPU time is summed over the driver and every Ray process. Each figure is the median of several rounds.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import psutil

from cluster import Crew
from cluster.link import Predict, Rows

FEATURES, HIDDEN, ACTIONS = 32, (128, 128), 47
BATCHES = (64, 256, 512, 1024, 2048)
REQUESTS, ROUNDS = 400, 5


class CalledModel:
    """The same server behind an ordinary actor method, with raw bytes each way."""

    def __init__(self, weights: dict[str, Rows]) -> None:
        from models.serving import ModelServer

        self.server = ModelServer(weights, gpu=False)

    def predict(self, features: bytes) -> bytes:
        return self.server.predict(np.frombuffer(features, np.float32).reshape(-1, FEATURES)).tobytes()


def ask(rows: int, predict: Predict) -> Iterator[float]:
    """A job that yields the mean seconds of a request."""
    features = np.random.default_rng(0).random((rows, FEATURES), np.float32)
    start = time.perf_counter()
    for _ in range(REQUESTS):
        predict(features)
    yield (time.perf_counter() - start) / REQUESTS


def ask_by_ray_call(actor: Any, rows: int, _: Predict) -> Iterator[float]:
    import ray

    return ask(rows, lambda features: ray.get(actor.predict.remote(features.tobytes())))


def processes() -> list[psutil.Process]:
    return [psutil.Process(), *psutil.Process().children(recursive=True)]


def cpu_seconds() -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes())


def measure(job: Callable[[], Iterator[float]]) -> tuple[float, float]:
    """Microseconds a request: of CPU, and of waiting."""
    before = cpu_seconds()
    (latency,) = job()
    return (cpu_seconds() - before) / REQUESTS * 1e6, latency * 1e6


def main() -> None:
    import torch

    from cluster.actors import ONE_THREAD
    from models.network import PolicyValueNetwork
    from models.serving import ModelServer

    torch.set_num_threads(1)
    weights = PolicyValueNetwork(FEATURES, HIDDEN, ACTIONS).weights()
    server = ModelServer(weights, gpu=False)
    start = time.perf_counter()
    with Crew(weights, workers=2, gpus=0) as crew:
        import ray

        entered = time.perf_counter() - start
        list(crew.run([lambda predict: [predict(np.zeros((1, FEATURES), np.float32))]] * crew.workers))
        print(f"`with` returns in {entered:.1f} s; first replies in {time.perf_counter() - start:.1f} s")
        memory = sum(process.memory_full_info().pss for process in processes()[1:])
        print(f"Ray and the actors hold {memory / 1e6:.0f} MB\n")

        called = ray.remote(CalledModel).options(num_cpus=0, runtime_env=ONE_THREAD).remote(weights)
        ways = {
            "in process": lambda rows: ask(rows, server.predict),
            "crew": lambda rows: crew.run([partial(ask, rows)]),
            "Ray call": lambda rows: crew.run([partial(ask_by_ray_call, called, rows)]),
        }
        print("Microseconds a request, CPU / latency")
        print(f"{'rows':>5}" + "".join(f"{name:>16}" for name in ways))
        for rows in BATCHES:
            rounds = [[measure(partial(way, rows)) for way in ways.values()] for _ in range(ROUNDS)]
            cells = (f"{cpu:.0f} / {latency:.0f}" for cpu, latency in np.median(rounds, axis=0))
            print(f"{rows:>5}" + "".join(f"{cell:>16}" for cell in cells))


if __name__ == "__main__":
    main()
