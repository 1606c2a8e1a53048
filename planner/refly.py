"""Fly a stored episode again, in this process: to check it, or to see the search behind its decisions."""

from dataclasses import fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from models.serving import ModelServer
from planner import __version__
from planner.errors import InputError
from planner.flight import state as s
from planner.flight.mix import Mix
from planner.flight.piloted.types import DEFAULT, choose_types
from planner.flight.population import Population
from planner.flight.primitives import bank_of
from planner.flight.rulebook import stored_rulebook
from planner.ownship.sensor import Sensor
from planner.policies.model import AnyModel, shipped_model
from planner.results.figures.tree import ReflownDecision
from planner.results.flown import POSITION, StoredFlight, read_flight
from planner.results.layout import ERRORS, MODEL_FILE
from planner.results.location import Place
from planner.results.runs import Run, Source, as_run
from planner.results.verdicts import why
from planner.run.assembly import assemble
from planner.run.inputs import EncounterInputs, Inputs, OwnInputs
from planner.run.inputs.common import LISTED, SCENARIOS
from planner.run.inputs.flights import DRAWN, FlightInputs
from planner.search import Snapshot, Watch
from planner.settings import RiskSettings, RunSettings
from planner.settings.run import PLANNED, PLANNER


class Moved(NamedTuple):
    """Where a run's files are now. A user's classes must be named, as a folder never causes an import."""

    model: str | Path | None = None
    data: str | Path | None = None
    scenarios: str | Path | None = None
    task: str | type | None = None
    network: str | type | None = None
    ownship: str | type | None = None


class Replay(NamedTuple):
    scenarios: pd.DataFrame
    tables: dict[str, pd.DataFrame]
    difference: str
    """How this differs from what was stored. It is empty if every sample is the same."""

    def flights(self) -> list[dict[str, Any]]:
        """For each flight, whether it passed this time, and a sentence that says why."""
        rules = list(self.tables.get("rules", pd.DataFrame()).itertuples())
        errors = list(self.tables.get(ERRORS, pd.DataFrame()).itertuples())
        return [
            {
                "aircraft": f.aircraft,
                "passed": bool(f.success and f.stl_satisfied),
                "why": why(f, rules, errors, pd.notna(f.goal)),
            }
            for f in self.tables["episodes"].itertuples()
        ]


def replay(
    run: Source, episode: int, iteration: int | None, moved: Moved, watch: Watch | None = None
) -> Replay:
    """Fly one episode again, by default of the last iteration. This needs no Ray."""
    run = as_run(run)
    iteration = run.last if iteration is None else iteration
    if (rows := run.table("episodes", iterations=iteration, episodes=[episode])).empty:
        raise run.no_such_episode(episode, iteration)
    if ((rows["outcome"] == "error") & (rows["steps"] == 0)).any():
        raise InputError(f"{run.path}: episode {episode} crashed; the table `errors` says why")
    inputs = _stored_inputs(run, moved)
    model = _stored_model(run, inputs, rows["model"].iloc[0], moved.model)
    scenarios = _stored_scenarios(run, inputs, episode, iteration)

    device = run.table("iterations", iterations=iteration).iloc[0].get("device", "cpu")
    server = ModelServer(model.weights, gpu=device != "cpu", half=inputs.settings.half)
    (piece,) = assemble(inputs, model).play(scenarios, server.predict, watch=watch)
    tables = {name: table.to_pandas() for name, table in piece.tables.items()}
    stored = run.table("trajectories", iterations=iteration, episodes=[episode]).drop(columns="iteration")
    names = POSITION if run.flies else stored.columns.intersection(tables["trajectories"].columns)
    then, now = (each[names].to_numpy(float) for each in (stored, tables["trajectories"]))
    if np.array_equal(then, now, equal_nan=True):
        return Replay(scenarios, tables, "")
    cause = _what_changed(run, inputs, moved_from_gpu=device != "cpu" and server.device == "cpu")
    return Replay(scenarios, tables, f"took another path this time; {cause}")


def fly_again(
    run: Source,
    episode: int,
    aircraft: int | None = None,
    iteration: int | None = None,
    *,
    model: str | Path | None = None,
    data: str | Path | None = None,
    scenarios: str | Path | None = None,
) -> list[ReflownDecision]:
    """Fly one flight again, and return each of its decisions with its tree. This needs no Ray.

    The airport and the rules come from run.json. The `model`, `data` and `scenarios` are read where the run
    read them, unless you say where they have moved. A path unlike the stored one is refused.
    """
    run, snapshots = as_run(run), list[Snapshot]()
    run.require_flights()
    flight = read_flight(run, episode, aircraft, iteration)
    again = replay(run, episode, iteration, Moved(model, data, scenarios), snapshots.append)
    if again.difference:
        raise InputError(
            f"{run.path}: its trees would be wrong, because episode {episode} {again.difference}"
        )
    row = again.scenarios["aircraft"].tolist().index(flight.track.aircraft)
    trees = ((each, int(tree)) for each in snapshots for tree in np.flatnonzero(each.episodes == row))
    return [_decision(run, flight, *each) for each in trees]


def _stored_inputs(run: Run, moved: Moved) -> Inputs:
    """The inputs that the run had. Its airport, rules, types and population are rebuilt from run.json."""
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


def _stored_scenarios(run: Run, inputs: Inputs, episode: int, iteration: int) -> pd.DataFrame:
    if not run.has_table(SCENARIOS, iteration):
        return _drawn_again(run, inputs, episode, iteration)
    rows = run.table(SCENARIOS, iterations=iteration, episodes=[episode]).drop(columns="iteration")
    if inputs.settings.traffic == "replay":
        rows["recording"] = _drawn_again(run, inputs, rows[LISTED].iloc[0], 0)["recording"].tolist()
    return rows


def _stored_model(run: Run, inputs: Inputs, digest: str, named: str | Path | None) -> AnyModel:
    """The model with this digest: from the run's folder, the file that was `named`, or the package."""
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


def _what_changed(run: Run, inputs: Inputs, moved_from_gpu: bool) -> str:
    """The likeliest reason why an episode took another path than the stored one."""
    then, now = run.record, inputs.description(None)
    if then.get("code") != now.get("code"):
        return "your code is not that which the run read"
    if then["inputs"].get("scenarios_sha256") != now["inputs"].get("scenarios_sha256"):
        return "its scenarios are not those that the run read"
    if moved_from_gpu:
        return "it was flown on a GPU, which rounds differently"
    if (version := then["versions"]["planner"]) != __version__:
        return f"it was flown by planner {version}, and this is {__version__}"
    if then.get("code"):
        return "your code may draw random numbers itself, or a library or the kind of processor has changed"
    return "planner's code, a library or the kind of processor has changed"


def _decision(run: Run, flight: StoredFlight, snapshot: Snapshot, tree: int) -> ReflownDecision:
    parents, actions, states = snapshot.parents[tree], snapshot.actions[tree], snapshot.states[tree]
    speed, turn, climb = states[:, s.SPEED : s.CLIMB + 1].T
    manoeuvres = {"speed": speed, "bank": bank_of(speed, turn * states[0, s.SIDE]), "climb": climb}
    nodes = pd.DataFrame(
        {
            "parent": parents,
            "visits": snapshot.visits[tree],
            "prior": snapshot.priors[tree],
            "q": snapshot.q[tree],
            "value": snapshot.values[tree],
            **dict(zip(POSITION, states[:, s.X : s.HEIGHT + 1].T, strict=True)),
            **{name: np.where(actions >= 0, values, np.nan) for name, values in manoeuvres.items()},
            "chosen": (parents == 0) & (actions == snapshot.chosen[tree]),
        }
    )
    t = int(states[0, s.START_T] + states[0, s.ELAPSED])
    in_use = (parents >= 0) | (nodes.index == 0)
    return ReflownDecision(run, flight, int(snapshot.moves[tree]), t, nodes[in_use])
