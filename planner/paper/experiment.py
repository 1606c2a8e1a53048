"""The paper's experiment: three models, each alone, with search, and with search and STL."""

from dataclasses import fields
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from cluster import CrewError
from planner.data.dataset import load_dataset
from planner.errors import InputError
from planner.flight.airport import RUNWAYS, Airport
from planner.paper.table import MODELS, PLANNERS
from planner.policies.model import load_model
from planner.results import Run, open_runs
from planner.run.inputs import FlightInputs
from planner.settings import RunSettings
from planner.settings.run import TableSettings, WhereToRun
from planner.sweep import Sweep

TIME_LIMIT_S = 600  # the paper's 30 steps of 20 s

WITHIN_KM, WITHIN_DEGREES = 0.2, 20.0
HIGHEST_KM = 0.32  # "about 1,000 ft", which must admit the 0.305 km at which the paper's arrivals start

FLIGHT = ["episode", "aircraft"]


def fly_all(settings: TableSettings) -> pd.DataFrame:
    """Train and fly, as a sweep, whatever `settings.out` still lacks. Returns a row for each flight."""
    _check_inputs(settings)
    sweep, agents = Sweep(settings.out), {"_".join(pair): pair for pair in product(MODELS, PLANNERS)}
    for name, pair in agents.items():
        sweep.add(name, seeds=[settings.seed], **_agent(settings, *pair))
    trials = sweep.run(*agents, **{entry.name: getattr(settings, entry.name) for entry in fields(WhereToRun)})
    trials = trials[trials["agent"].isin(agents) & (trials["seed"] == settings.seed)]
    if failures := [f"{trial.trial} failed: {trial.error}" for trial in trials.itertuples() if trial.error]:
        raise CrewError(failures[0])
    runs = {run.agent: run for run in open_runs(sweep) if run.name in trials["trial"].array}
    parts = (_flights(runs[name]).assign(model=model, planner=how) for name, (model, how) in agents.items())
    return pd.concat(parts, ignore_index=True)


def _check_inputs(settings: TableSettings) -> None:
    """Refuse bad input now. A sweep would meet it anew in each trial, and in some only after training."""
    inputs = FlightInputs(RunSettings(out=settings.out, data=settings.data, scenarios=settings.scenarios))
    load_model(settings.model)
    files = {"tcn": settings.tcn, "goalgail": settings.goalgail}
    if not all(files.values()):
        load_dataset(str(settings.data), inputs.airport, split="train")
    for algo, file in files.items():
        if file and load_model(file).card.get("algo") != algo:
            raise InputError(f"{file}: --{algo} needs a model from `planner train --algo {algo}`")


def _agent(settings: TableSettings, model: str, planner: str) -> dict[str, Any]:
    ours = model == "ours"
    return {
        "model": settings.model if ours else getattr(settings, model) or {"algo": model},
        "search": "standard" if ours else "paper",
        "sims": 0 if planner == "alone" else settings.sims,
        "blind": planner != "stl",
        "time_limit": TIME_LIMIT_S,
        **{name: getattr(settings, name) for name in ("data", "scenarios", "episodes")},
    }


def _flights(run: Run) -> pd.DataFrame:
    """Read a run's flights. Their `path` is a hash, equal only for the same way to the same goal."""
    flights = run.table("episodes", [*FLIGHT, "goal", "key", "success", "stl_satisfied", "stl_robustness"])
    samples = run.table("trajectories", [*FLIGHT, "t", "x", "y", "height"])
    hashed = samples.merge(flights[[*FLIGHT, "goal"]], on=FLIGHT).set_index(FLIGHT)
    paths = pd.util.hash_pandas_object(hashed, index=False).groupby(FLIGHT).sum().rename("path")
    flights = flights.join(paths, on=FLIGHT).sort_values(FLIGHT, ignore_index=True)
    return flights.assign(loose=loose_success(flights, samples, run.airport))


def loose_success(episodes: pd.DataFrame, trajectories: pd.DataFrame, airport: Airport) -> pd.Series:
    """For each row of `episodes`: an arrival flew through the loose gate, or a departure succeeded.

    This is the paper's own measure, for comparing with its figures. Nothing else here calls it success.
    """
    samples = trajectories.merge(episodes[[*FLIGHT, "goal"]].reset_index(names="row"), on=FLIGHT)
    moves = samples.sort_values("t").groupby("row")[["x", "y"]].diff().sort_index()
    inside = pd.Series(False, samples.index)
    for runway in RUNWAYS:
        end = airport.end(runway)
        near = np.maximum((samples["x"] - end.threshold_x).abs(), samples["y"].abs()) <= WITHIN_KM
        lined_up = np.degrees(np.arctan2(moves["y"].abs(), moves["x"] * end.along)) <= WITHIN_DEGREES
        inside |= (samples["goal"] == runway) & near & lined_up & (samples["height"] <= HIGHEST_KM)
    through = episodes.index.isin(samples["row"][inside])
    return episodes["success"].mask(episodes["goal"].isin(RUNWAYS), through)
