"""Check the model actor against the CPU, and print flights a second for both kinds of `--inference`.

    python benchmarks/gpu.py [--seconds N] [--workers N] [--aircraft N]

The model actor uses a GPU if torch finds one, and else one core. The larger networks are the shipped one
with idle units added, so all three fly the same flights and differ only in their arithmetic.
No GPU can gain more than "At most", which takes the network's share of the workers' time to be free.
The exit status is 1 if the actor's answers are not the CPU's, or depend on their batch.
"""

import argparse
import math
import sys
import tempfile
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
from timing.report import table

from cluster import connect
from cluster.resources import GPU_WORTHY_WEIGHTS
from models.serving import ModelServer
from models.training import widened
from models.weights import Perceptron
from planner import results
from planner.policies.model import load_model, save_model
from planner.run import run
from planner.settings import RunSettings

LARGER_SIZES = (300_000, 1_000_000)  # weights
TOLERANCE = 1e-3  # of an output, between two devices that both compute in 32 bits


def grown_to(weights, size):
    """`weights` with wider hidden layers, whose new units the next layer ignores."""
    (first, _), *_, (last, _) = Perceptron.layers(weights)
    wider = (widened(weights, first.shape[1], len(last) - 1, width, 0, 0) for width in count(16, 16))
    return next(each for each in wider if each.size >= size)


def check(weights):
    """The largest difference from the CPU's outputs, and whether a row's bits are the same in any batch."""
    rng = np.random.default_rng(0)
    # Random weights of the same shapes, because zeros would hide any difference in rounding.
    noise = {name: rng.normal(0, array.shape[-1] ** -0.5, array.shape) for name, array in weights.items()}
    weights = weights | {name: np.float32(array) for name, array in noise.items()}
    rows = rng.standard_normal((5000, Perceptron.layers(weights)[0][0].shape[1]), np.float32)
    server = ModelServer(weights)
    outputs = server.predict(rows)
    batches = (rng.integers(len(rows), size=size) for size in (1, 7, 513, 1500, 2049, 9000))
    repeatable = all(np.array_equal(server.predict(rows[batch]), outputs[batch]) for batch in batches)
    return np.abs(outputs - ModelServer(weights, gpu=False).predict(rows)).max(), repeatable


def flights_a_second(model, seconds, **settings):
    """Flies ever larger runs, until one lasts about `seconds`. Also returns its row of `iterations`."""
    episodes, is_warm = 16, False  # the first run may compile or load code
    while True:
        with tempfile.TemporaryDirectory() as folder:
            save_model(model, file := Path(folder, "model.pt"))
            out = run(RunSettings(out=Path(folder, "run"), model=file, episodes=episodes, **settings))
            totals, flights = results.read(out, "iterations").iloc[0], len(results.read(out, "episodes"))
        if is_warm and totals["seconds"] > seconds / 2:
            return flights / totals["seconds"], totals
        episodes, is_warm = math.ceil(episodes * seconds / totals["seconds"]), True


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=15, help="of each timed run (default: 15)")
    parser.add_argument("--workers", type=int, help="(default: one a core)")
    parser.add_argument("--aircraft", type=int, default=4, help="in each episode (default: 4)")
    settings, shipped = vars(parser.parse_args()), load_model()
    networks = [shipped.weights, *(grown_to(shipped.weights, size) for size in LARGER_SIZES)]
    checks, models = list(map(check, networks)), [replace(shipped, weights=each) for each in networks]
    with connect():
        own, shared = (
            [flights_a_second(model, inference=inference, **settings) for model in models]
            for inference in ("worker", "actor")
        )
    rows = [
        [
            f"{weights.size:,}",
            *(f"{worker:,.0f}", f"{actor:,.0f}", f"{actor / worker:.2f}"),
            f"{busy.workers_busy / (busy.workers_busy - busy.model_busy):.1f}",
            "actor" if served.device == "cuda" and weights.size >= GPU_WORTHY_WEIGHTS else "worker",
            *(f"{error:.1g}", "yes" if repeatable else "**no**"),
        ]
        for weights, (worker, busy), (actor, served), (error, repeatable) in zip(
            networks, own, shared, checks, strict=True
        )
    ]
    rates = (
        "Flights a second: `worker`",
        f"`actor` ({shared[0][1].device})",
        "Times",
        "At most",
        "`auto` takes",
    )
    print(table(["Weights", *rates, "Off the CPU's by", "Same bits in any batch"], rows))
    return int(not all(error < TOLERANCE and repeatable for error, repeatable in checks))


if __name__ == "__main__":
    sys.exit(main())
