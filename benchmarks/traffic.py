"""Pass rates in wind, gusts, traffic and days, by the examiner; saturation; and what traffic costs in time.

python benchmarks/traffic.py [--seed N] [--only wind aircraft replay day saturation cost]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from grading import SHARED, shared_tool

from models.serving import ModelServer
from models.training import one_thread
from planner.flight.airport import KBTP
from planner.flight.scenarios import random_scenarios
from planner.policies.model import load_model
from planner.results import Run
from planner.results.measures import day_totals
from planner.run import run
from planner.run.assembly import assemble
from planner.run.inputs import FlightInputs
from planner.settings import RunSettings

CROWDS = {4: 250, 16: 32}
"""The episodes, by their aircraft."""
RATES = (30, 45, 60, 90)


def graded(case, folder, **settings):
    out = run(RunSettings(out=folder / case.replace(" ", "_"), **settings))
    examiner, episodes = shared_tool("examiner"), pd.read_parquet(out / "episodes")
    grades = examiner.grade_run(out, standard=examiner.Standard(landing_kt=70, smooth=True))
    row = {
        "case": case,
        "flights": len(grades),
        "passed": grades["passed"].sum(),
        "rate": grades["passed"].mean(),
        "overclaimed": grades["overclaimed"].sum(),
        "pilot_like": grades["pilot_like"].mean(),
        "near_collisions": (episodes["near_collisions"] > 0).sum(),
        "mean_delay_s": episodes["delay_s"].mean(),
        "pilots_separated": (episodes["pilot_separation"].dropna() >= 1).mean(),
        "seconds": pd.read_parquet(out / "iterations")["seconds"].sum(),
    }
    print(row, flush=True)
    return row


def wind_cases(folder, seed):
    rng = np.random.default_rng(seed)
    toward = rng.uniform(0, 2 * np.pi, 1000)
    scenarios = random_scenarios(len(toward), rng, KBTP)
    scenarios.assign(wind_x=5 * np.cos(toward), wind_y=5 * np.sin(toward)).to_csv(
        folder / "wind.csv", index=False
    )
    yield graded("wind and gusts", folder, scenarios=folder / "wind.csv", gust=2, seed=seed)


def with_and_without_looking(case, folder, **settings):
    yield graded(case, folder, **settings)
    yield graded(f"{case} ignored", folder, ignore_traffic=True, **settings)


def saturation(folder, seed):
    for rate in RATES:
        day = {"scenarios": "day", "hours": 1.5, "rate": rate, "episodes": 2}
        yield day_totals(Run(run(RunSettings(out=folder / f"rate-{rate}", seed=seed, **day))))


def cost(aircraft, seed, flights=1000):
    """Milliseconds of one core for each flight, with its tables."""
    settings = RunSettings(out="unused", aircraft=aircraft, episodes=flights // aircraft, seed=seed)
    inputs, model = FlightInputs(settings), load_model()
    setup, scenarios = assemble(inputs, model), inputs.scenarios(0)
    predict = ModelServer(model.weights, gpu=False).predict
    list(setup.play(scenarios[:16], predict))  # loads the compiled code
    began = time.process_time()
    list(setup.play(scenarios, predict))
    return {"aircraft": aircraft, "ms_a_flight": 1000 * (time.process_time() - began) / len(scenarios)}


def main():
    parts = ["wind", "aircraft", "replay", "day", "saturation", "cost"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments, rows = parser.parse_args(), []
    seed = arguments.seed
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if "wind" in arguments.only:
            rows += wind_cases(folder, seed)
        for count, episodes in CROWDS.items() if "aircraft" in arguments.only else ():
            rows += with_and_without_looking(
                f"{count} aircraft", folder, aircraft=count, episodes=episodes, seed=seed
            )
        if "replay" in arguments.only:
            data = SHARED / "data" / "7days1"
            rows += with_and_without_looking("replay", folder, data=data, traffic="replay", wind="recorded")
        if "day" in arguments.only:
            day = {"scenarios": "day", "hours": 1, "rate": 30, "episodes": 16, "wind": "3,4", "gust": 2}
            rows.append(graded("day", folder, seed=seed, **day))
        if "saturation" in arguments.only:
            print(pd.DataFrame(saturation(folder, seed)).round(2).to_string(index=False))
    if rows:
        print(pd.DataFrame(rows).round(4).to_string(index=False))
    if "cost" in arguments.only:
        with one_thread():
            print(pd.DataFrame([cost(count, seed) for count in (1, 4)]).round(1).to_string(index=False))


if __name__ == "__main__":
    main()
