"""Check `planner stress` against brute force on flights, and against tasks whose rates are known exactly.

    python -m benchmarks.rare_failures

It flies in this process, without Ray, for about an hour, and prints a line for each seed. Most of that is
brute force, whose interval must be far narrower than those that it judges.
"""

from __future__ import annotations

import argparse
from collections import Counter
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.special import ndtri
from tqdm import tqdm

from benchmarks.rare_shapes import summary
from models.serving import ModelServer
from planner.results.failures import Failures, odds
from planner.results.intervals import clopper_pearson
from planner.run.assembly import assemble
from planner.run.inputs import read_inputs
from planner.run.runner import open_run
from planner.settings import RunSettings, StressSettings
from planner.stress.runner import FailureSearch
from planner.stress.sampling import RateEstimate
from planner.task.setup import Setup

FLIGHTS: dict[str, tuple[dict[str, Any], str]] = {
    "starts": ({"sims": 0, "typical_pilot": True}, "G(t < 412)"),
    "styles": ({"sims": 0, "scenarios": "circuits"}, "G(t < 454)"),
    "both": ({"sims": 0}, "G(t < 466)"),
    "gusts": ({"sims": 0, "typical_pilot": True, "gust": 2.0}, "G(speed < 61.1)"),
}
"""By where its chance lies: a run's flags, and a watched rule that about 1 in 1,000 of its flights break."""


def search_here(**flags: Any) -> Failures:
    """As `planner.stress.stress`, into a folder that is thrown away unless `out` names one."""
    with TemporaryDirectory() as scratch:
        inputs = read_inputs(settings := StressSettings(**{"out": scratch, **flags}))
        model = inputs.starting_model()
        server = ModelServer(model.weights, gpu=False)
        play = partial(Setup.play, predict=server.predict)
        with open_run(inputs, model.digest) as writer:
            return FailureSearch(inputs, model, settings.budget).run(writer, play, tqdm(disable=True))


class Walk:
    """It ends at a standard normal place."""

    actions, max_moves, noises = 1, 25, 1

    def starts(self, count: int, rng: np.random.Generator) -> tuple[NDArray, list[str]]:
        return np.zeros((count, 1)), ["origin"] * count

    def step(self, states: NDArray, actions: NDArray, noise: NDArray) -> NDArray:
        return states + noise / 5

    def signals(self, states: NDArray) -> dict[str, NDArray]:
        return {"place": states[:, 0]}


def brute_force(flights: int, **flags: Any) -> tuple[float, str]:
    """The share of so many plain flights that fail in any way, and a line about it."""
    inputs = read_inputs(RunSettings(out="unused", episodes=flights, seed=2**32, **flags))
    model, failed = inputs.starting_model(), 0
    setup, predict = assemble(inputs, model), ModelServer(model.weights).predict
    for piece in (piece for block in inputs.blocks(0) for piece in setup.play(block, predict)):
        broke = piece.tables["rules"].filter(~pc.field("satisfied"))
        missed = piece.tables["episodes"].filter(~pc.field("success"))
        failed += len({*broke["episode"].to_pylist(), *missed["episode"].to_pylist()})
    low, high = map(odds, clopper_pearson(failed / flights, flights)[1:])
    return failed / flights, f"{failed:,} of {flights:,} plain flights fail ({low} to {high})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["walk", *FLIGHTS])
    parser.add_argument("--budget", type=int, default=5000)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--brute-force", type=int, default=1_500_000, metavar="FLIGHTS")
    arguments = parser.parse_args()
    for case in arguments.cases:
        with TemporaryDirectory() as scratch:
            file = Path(scratch) / "limit.stl"
            if case == "walk":
                flags, rate, about = {"task": Walk, "sims": 0}, 1e-6, "exactly 1 in 1,000,000"
                file.write_text(f"limit = G[25,25](place < {-ndtri(rate)})")
            else:
                flags, rule = FLIGHTS[case]
                file.write_text(f"limit = {rule}")
                rate, about = brute_force(arguments.brute_force, watch=[file], **flags)
            print(f"{case}: {about}", flush=True)
            found = []
            for seed in range(arguments.seeds):
                found.append(search_here(watch=[file], budget=arguments.budget, seed=seed, **flags))
                print(f"  seed {seed}: {' '.join(found[-1].verdict()[:-1])}", flush=True)
        estimates = [
            RateEstimate(each.failure_rate, each.low, each.high, each.steered_low, each.steered_high)
            for each in found
        ]
        methods = dict(Counter(each.method for each in found))
        print(f"  {summary(estimates, rate, arguments.budget)}  {methods}", flush=True)


if __name__ == "__main__":
    main()
