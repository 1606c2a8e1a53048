"""Check `planner stress` against brute force on flights, and against tasks whose rates are known exactly.

    python -m benchmarks.rare_failures

It flies in this process, without Ray, and prints a line for each seed.
"""

from __future__ import annotations

import argparse
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri
from tqdm import tqdm

from benchmarks.rare_shapes import summary
from models.serving import ModelServer
from planner.results.failures import Failures, odds
from planner.results.intervals import wilson_interval
from planner.run.assembly import assemble
from planner.run.inputs import read_inputs
from planner.run.runner import open_run
from planner.settings import RunSettings, StressSettings
from planner.stress.runner import Hunt
from planner.stress.sampling import Estimate
from planner.task.seams import Sink
from planner.task.setup import Setup

FLIGHTS: dict[str, tuple[dict[str, Any], str]] = {
    "starts": ({"sims": 0, "typical_pilot": True}, "t"),
    "styles": ({"sims": 0, "scenarios": "circuits"}, "t"),
    "both": ({"sims": 0}, "t"),
    "gusts": ({"sims": 0, "typical_pilot": True, "gust": 2.0}, "speed"),
}
"""By where its chance lies: a run's flags, and the signal that a watched rule limits."""


def search_here(**flags: Any) -> Failures:
    """As `planner.stress.stress`, into a folder that is thrown away unless `out` names one."""
    with TemporaryDirectory() as scratch:
        inputs = read_inputs(settings := StressSettings(**{"out": scratch, **flags}))
        model = inputs.starting_model()
        server = ModelServer(model.weights, gpu=False)

        def deal(setup: Setup, scenarios: pd.DataFrame, sink: Sink) -> None:
            for piece in setup.play(scenarios, server.predict):
                sink.add(piece)

        with open_run(inputs, model.digest) as writer:
            return Hunt(inputs, model, settings.budget).run(writer, deal, tqdm(disable=True))


class Walk:
    """It ends at a standard normal place."""

    actions, max_moves, noises = 1, 25, 1

    def starts(self, count: int, rng: np.random.Generator) -> tuple[NDArray, list[str]]:
        return np.zeros((count, 1)), ["origin"] * count

    def step(self, states: NDArray, actions: NDArray, noise: NDArray) -> NDArray:
        return states + noise / 5

    def signals(self, states: NDArray) -> dict[str, NDArray]:
        return {"place": states[:, 0]}


def at_one_in_a_thousand(flags: dict[str, Any], signal: str, flights: int, file: Path) -> tuple[float, str]:
    """Write to `file` the limit on `signal` that one in a thousand of these plain flights breaks.

    Returns the share that fail, by that rule or in any other way, and a line about it.
    """
    file.write_text(f"limit = G({signal} < 0)")
    inputs = read_inputs(RunSettings(out=file, episodes=flights, watch=[file], seed=2**32, **flags))
    model, peaks, passed = inputs.starting_model(), [], []
    for piece in assemble(inputs, model).play(inputs.scenarios(0), ModelServer(model.weights).predict):
        rules = piece.tables["rules"].select(["episode", "rule", "robustness", "satisfied"]).to_pandas()
        peaks += list(-rules.loc[rules["rule"] == "limit", "robustness"])
        kept = (rules["satisfied"] | (rules["rule"] == "limit")).groupby(rules["episode"]).all()
        passed += list(kept & piece.tables["episodes"]["success"].to_numpy(zero_copy_only=False))
    limit = float(f"{np.quantile(peaks, 0.999):.5g}")
    file.write_text(f"limit = G({signal} < {limit})")
    rate = float(np.mean((np.array(peaks) > limit) | ~np.array(passed)))
    low, high = (odds(float(end)) for end in wilson_interval(rate, flights))
    return rate, f"{file.read_text()}: {odds(rate)} of {flights:,} plain flights ({low} to {high})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["walk", *FLIGHTS])
    parser.add_argument("--budget", type=int, default=5000)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--brute-force", type=int, default=300_000, metavar="FLIGHTS")
    arguments = parser.parse_args()
    for case in arguments.cases:
        with TemporaryDirectory() as scratch:
            file = Path(scratch) / "limit.stl"
            if case == "walk":
                flags, rate, about = {"task": Walk, "sims": 0}, 1e-6, "exactly 1 in 1,000,000"
                file.write_text(f"limit = G[25,25](place < {-ndtri(rate)})")
            else:
                flags, signal = FLIGHTS[case]
                rate, about = at_one_in_a_thousand(flags, signal, arguments.brute_force, file)
            print(f"{case}: {about}", flush=True)
            found = []
            for seed in range(arguments.seeds):
                found.append(search_here(watch=[file], budget=arguments.budget, seed=seed, **flags))
                print(f"  seed {seed}: {found[-1].verdict()[0]}", flush=True)
        estimates = [Estimate(each.failure_rate, each.low, each.high) for each in found]
        methods = dict(Counter(each.method for each in found))
        print(f"  {summary(estimates, rate, arguments.budget)}  {methods}", flush=True)


if __name__ == "__main__":
    main()
