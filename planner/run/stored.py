"""Put together again, from a run's folder, what flew one of its episodes."""

from dataclasses import fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from planner.errors import InputError
from planner.flight.mix import Mix
from planner.flight.piloted.types import DEFAULT, choose_types
from planner.flight.population import Population
from planner.flight.rulebook import stored_rulebook
from planner.ownship.sensor import Sensor
from planner.policies.model import AnyModel, shipped_model
from planner.results.layout import MODEL_FILE
from planner.results.location import Place
from planner.results.runs import Run
from planner.run.inputs import EncounterInputs, Inputs, OwnInputs
from planner.run.inputs.flights import DRAWN, FlightInputs
from planner.settings import RiskSettings, RunSettings
from planner.settings.run import PLANNED, PLANNER

SCENARIOS = "scenarios"
"""The table of a run whose scenarios do not follow from its seed."""
LISTED = "listed"
"""The column of that table that gives an episode's number in the list, by which its recording is found."""


class Moved(NamedTuple):
    """Where a run's files are now. A user's classes must be named, as a folder never causes an import."""

    model: str | Path | None = None
    data: str | Path | None = None
    scenarios: str | Path | None = None
    task: str | type | None = None
    network: str | type | None = None
    ownship: str | type | None = None


def storable(scenarios: pd.DataFrame) -> pa.Table:
    return pa.Table.from_pandas(scenarios.drop(columns="recording", errors="ignore"), preserve_index=False)


def stored_inputs(run: Run, moved: Moved) -> Inputs:
    """The airport and the rules come from run.json."""
    kind = RiskSettings if "ownship" in run.settings else RunSettings
    stored = {each.name: run.settings[each.name] for each in fields(kind) if each.name in run.settings}
    for name in "task", "network", "ownship":
        if stored.get(name) not in (None, PLANNER, PLANNED):
            if not getattr(moved, name):
                raise InputError(f"{run.path} needs its --{name} to be named again; it was {stored[name]}")
            stored[name] = getattr(moved, name)
    stored["out"] = str(run.path)
    if not run.flies:
        return OwnInputs(RunSettings(**stored), (run.record["rules"], run.record["watched"]))
    source = run.record["inputs"]["scenarios"]
    recorded = source == "dataset" or (source == "circuits" and stored["data"])
    stored |= {
        "data": (moved.data or stored["data"]) if recorded else None,
        "scenarios": source if recorded or source in DRAWN else moved.scenarios or source,
    }
    settings = kind(**stored)
    rulebook = stored_rulebook(run.airport, run.record)
    try:
        types = choose_types(settings.type or DEFAULT, run.record["inputs"].get("own_type"))
        mix, population = map(run.record["inputs"].get, ("mix", "population"))
        stored_parts = mix and Mix.from_record(mix), population and Population.from_record(population)
        if isinstance(settings, RiskSettings):
            sensor = Sensor(**run.record["inputs"]["sensor"])
            return EncounterInputs(settings, run.airport, rulebook, types, *stored_parts, sensor=sensor)
        return FlightInputs(settings, run.airport, rulebook, types, *stored_parts)
    except InputError as error:
        name = "data" if recorded else "scenarios"
        raise InputError(
            f"{run.path} needs its {name}, which {name}= or --{name} can name: {error}"
        ) from None


def stored_scenarios(run: Run, inputs: Inputs, episode: int, iteration: int) -> pd.DataFrame:
    if not run.has_table(SCENARIOS, iteration):
        return _drawn_again(run, inputs, episode, iteration)
    rows = run.table(SCENARIOS, iterations=iteration, episodes=[episode]).drop(columns="iteration")
    if inputs.settings.traffic == "replay":
        rows["recording"] = _drawn_again(run, inputs, rows[LISTED].iloc[0], 0)["recording"].tolist()
    return rows


def stored_model(run: Run, inputs: Inputs, digest: str, named: str | Path | None) -> AnyModel:
    for file in (run.path / "models" / f"{digest}.pt", run.path / MODEL_FILE):
        if file.is_file() and (model := _load(inputs, file)).digest == digest:
            return model
    if (named := named or inputs.settings.model) and Path(named).is_file():
        model = inputs.model(named)
    elif run.flies:
        model = shipped_model(digest)
    else:
        return inputs.starting_model()  # it is made from the task, and changes with the user's code
    if model.digest != digest:
        raise InputError(
            f"{run.path}: cannot find the model {digest} that flew this; name its file with model= or --model"
        )
    return model


def _drawn_again(run: Run, inputs: Inputs, episode: int, iteration: int) -> pd.DataFrame:
    block = next((each for each in inputs.blocks(iteration) if (each["episode"] == episode).any()), None)
    if block is None:
        raise InputError(f"{run.path}: its scenarios no longer hold episode {episode}")
    return block[block["episode"] == episode]


def _load(inputs: Inputs, file: Place) -> AnyModel:
    if isinstance(file, Path):
        return inputs.model(file)
    with TemporaryDirectory() as scratch:
        (copy := Path(scratch) / file.name).write_bytes(file.read_bytes())
        return inputs.model(copy)
