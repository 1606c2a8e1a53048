"""What each part of the planner adds: the network, the tree and the frontier sweep are switched off in turn.

python benchmarks/parts.py [--flights N] [--seed N] [CASE...]

What is left gets more simulations until it has used at least the CPU time that the whole planner took.
Without the tree, there is nothing to spend them on.
"""

import argparse
import time
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from models.serving import ModelServer
from planner.policies.model import load_model
from planner.run.assembly import assemble
from planner.run.inputs import read_inputs
from planner.settings import RunSettings
from planner.task.planning import planner
from planner.task.planning.sweep import FrontierSweep

COOKBOOK = Path(__file__).parents[1] / "planner" / "flight" / "cookbook"
CASES = {
    "four": ({"aircraft": 4}, 1),
    "sixteen": ({"aircraft": 16}, 1 / 4),
    "entry_45": ({"rules": [COOKBOOK / "entry_45.stl"]}, 1 / 16),
    "go_around": ({"rules": [COOKBOOK / "go_around.stl"]}, 1 / 16),
}
"""Each one's settings, and its share of the flights."""
SIMULATIONS = (50, 100, 200, 400)
PARTS = ("nothing", "network", "tree", "sweep")


def fly(settings, without, sims):
    """The share of flights that pass, and the milliseconds of CPU that each takes."""
    model, inputs = load_model(), read_inputs(RunSettings(out="unused", sims=sims, **settings))
    setup, predict = assemble(inputs, model), ModelServer(model.weights, gpu=False).predict
    if without == "network":
        # A constant that leaves all to the pilot, and whose value may not stand for the rest of a flight.
        constant = np.zeros(setup.task.world.wait + 2, np.float32)
        constant[[0, -1]] = 5
        setup = replace(setup, task=replace(setup.task, trusts_values=False))

        def predict(features):
            return np.tile(constant, (len(features), 1))

    no_sweep = patch.dict(planner._SERVERS, {FrontierSweep: lambda _, requests: [None] * len(requests)})
    scenarios, began = inputs.scenarios(0), time.process_time()
    with no_sweep if without == "sweep" else nullcontext():
        episodes = pd.concat(piece.tables["episodes"].to_pandas() for piece in setup.play(scenarios, predict))
    return {
        "sims": sims,
        "flights": len(episodes),
        "failed": int((~(episodes["success"] & episodes["stl_satisfied"])).sum()),
        "changed": episodes["decisions_changed"].sum() / episodes["decisions"].sum(),
        "cpu_ms": 1000 * (time.process_time() - began) / len(episodes),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", default=list(CASES), help=f"any of {', '.join(CASES)}")
    parser.add_argument(
        "--flights", type=int, default=2048, help="among four aircraft; other cases fly fewer"
    )
    parser.add_argument("--seed", type=int, default=1230)
    arguments = parser.parse_args()
    fly({"aircraft": 4, "episodes": 1, **CASES["go_around"][0]}, "nothing", 1)  # loads the compiled code
    for case in arguments.cases:
        settings, share = CASES[case]
        episodes = int(arguments.flights * share / settings.get("aircraft", 1))
        settings, rows = settings | {"episodes": episodes, "seed": arguments.seed}, {}
        for without in PARTS:
            for sims in (0,) if without == "tree" else SIMULATIONS:
                rows[without] = fly(settings, without, sims)
                if rows[without]["cpu_ms"] >= 0.9 * rows["nothing"]["cpu_ms"]:
                    break
        table = pd.DataFrame.from_dict(rows, "index").rename_axis(f"{case}, without")
        print(table.round(4).to_string(), flush=True)


if __name__ == "__main__":
    main()
