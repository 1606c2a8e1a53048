"""Fly a stored episode again, in this process: to check it, or to see the search behind its decisions."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from models.serving import ModelServer
from planner import __version__
from planner.errors import InputError
from planner.flight import state as s
from planner.flight.primitives import bank_of
from planner.results.figures.tree import ReflownDecision
from planner.results.flown import POSITION, StoredFlight, read_flight
from planner.results.layout import ERRORS
from planner.results.runs import Run, Source, as_run
from planner.results.verdicts import why
from planner.run.assembly import assemble
from planner.run.inputs import Inputs
from planner.run.stored import Moved, stored_inputs, stored_model, stored_scenarios
from planner.search import Snapshot, Watch


class Replay(NamedTuple):
    scenarios: pd.DataFrame
    tables: dict[str, pd.DataFrame]
    difference: str
    """How this differs from what was stored. It is empty if every sample is the same."""

    def flights(self) -> list[dict[str, Any]]:
        """How each went this time."""
        rules, errors = (
            list(self.tables.get(name, pd.DataFrame()).itertuples()) for name in ("rules", ERRORS)
        )
        return [
            {
                "aircraft": f.aircraft,
                "passed": bool(f.success and f.stl_satisfied),
                "why": why(f, rules, errors, pd.notna(f.goal)),
            }
            for f in self.tables["episodes"].itertuples()
        ]


def replay(
    run: Source,
    episode: int,
    iteration: int | None,
    moved: Moved,
    watch: Watch | None = None,
) -> Replay:
    """Fly one episode again, by default of the last iteration. This needs no Ray."""
    run = as_run(run)
    iteration = run.last if iteration is None else iteration
    if (rows := run.table("episodes", iterations=iteration, episodes=[episode])).empty:
        raise run.no_such_episode(episode, iteration)
    if ((rows["outcome"] == "error") & (rows["steps"] == 0)).any():
        raise InputError(f"{run.path}: episode {episode} crashed; the table `errors` says why")
    inputs = stored_inputs(run, moved)
    model = stored_model(run, inputs, rows["model"].iloc[0], moved.model)
    scenarios = stored_scenarios(run, inputs, episode, iteration)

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


def _what_changed(run: Run, inputs: Inputs, moved_from_gpu: bool) -> str:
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
        return (
            "your code may draw random numbers of its own, or a library or the kind of processor has changed"
        )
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
    return ReflownDecision(
        run, flight, int(snapshot.moves[tree]), t, nodes[(parents >= 0) | (nodes.index == 0)]
    )
