"""Fly a stored episode again, in this process, to see the search behind each of its decisions."""

from __future__ import annotations

from dataclasses import fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from models.serving import ModelServer
from planner.errors import InputError
from planner.flight import state as s
from planner.flight.primitives import Primitives
from planner.flight.rulebook import Rulebook
from planner.inputs import Inputs
from planner.model import Model, load_model
from planner.pilots import search_settings
from planner.plan import flight_plan
from planner.results.figures.tree import Decision
from planner.results.flown import POSITION, Flown, read_flight
from planner.results.location import Place
from planner.results.rules import own_rules
from planner.results.runs import Run, Source, as_run
from planner.results.sweep_file import MODEL_FILE
from planner.search import Snapshot
from planner.settings import RunSettings

__all__ = ["fly_again"]


def fly_again(
    run: Source, episode: int, aircraft: int | None = None, iteration: int | None = None, **moved: Any
) -> list[Decision]:
    """Each decision of one flight, by default of the last iteration. It needs torch, but no Ray.

    The rules come from run.json. Other inputs are read where the run read them, unless you say where they
    have `moved`: `model=`, `data=`, `scenarios=` or `airport=`. A path unlike the stored one is refused.
    """
    run = as_run(run)
    iteration = run.last if iteration is None else iteration
    flight = read_flight(run, episode, aircraft, iteration)
    stored = {
        entry.name: run.settings[entry.name] for entry in fields(RunSettings) if entry.name in run.settings
    }
    settings = RunSettings(**{**stored, **moved, "out": str(run.path), "rules": (), "replace_rules": False})
    inputs, model = Inputs(settings), _model(run, flight.row["model"], settings.model)
    inputs.rulebook = Rulebook(inputs.airport, own_rules(run), bool(stored.get("replace_rules")))
    block = next((b for b in inputs.blocks(iteration) if (b["episode"] == episode).any()), None)
    if block is None:
        raise InputError(f"{run.path}: its scenarios no longer hold episode {episode}")
    scenarios = block[block["episode"] == episode]

    snapshots: list[Snapshot] = []
    plan, server = flight_plan(model, inputs, search_settings(settings)), ModelServer(model.weights)
    (piece,) = plan.fly(scenarios, server.predict, watch=snapshots.append)
    samples = piece.tables["trajectories"].to_pandas()
    path = samples.loc[samples["aircraft"] == flight.track.aircraft, POSITION].to_numpy()
    if not np.array_equal(path, flight.track.path):
        raise InputError(
            f"{run.path}: episode {episode} took another path this time, so its trees would be wrong; "
            "an input, the version of planner or the kind of processor has changed"
        )
    row = scenarios["aircraft"].tolist().index(flight.track.aircraft)
    trees = [
        (snapshot, int(tree)) for snapshot in snapshots for tree in np.flatnonzero(snapshot.episodes == row)
    ]
    return [_decision(run, flight, model.primitives, *each) for each in trees]


def _model(run: Run, digest: str, named: str | Path | None) -> Model:
    for file in (run.path / "models" / f"{digest}.pt", run.path / MODEL_FILE):
        if file.is_file() and (model := _load(file)).digest == digest:
            return model
    if (named is None or Path(named).is_file()) and (model := load_model(named)).digest == digest:
        return model
    raise InputError(
        f"{run.path}: cannot find the model {digest}, which flew this; name its file with model="
    )


def _load(file: Place) -> Model:
    if isinstance(file, Path):
        return load_model(file)
    with TemporaryDirectory() as scratch:
        (copy := Path(scratch) / file.name).write_bytes(file.read_bytes())
        return load_model(copy)


def _decision(run: Run, flight: Flown, primitives: Primitives, snapshot: Snapshot, tree: int) -> Decision:
    parents, actions, states = snapshot.parents[tree], snapshot.actions[tree], snapshot.states[tree]
    manoeuvres = np.column_stack(
        [primitives.rates[:, 0], np.array(primitives.manoeuvres)[:, 1], primitives.rates[:, 2]]
    )
    nodes = pd.DataFrame(
        {
            "parent": parents,
            "visits": snapshot.visits[tree],
            "prior": snapshot.priors[tree],
            "q": snapshot.q[tree],
            "value": snapshot.values[tree],
            **dict(zip(POSITION, states[:, s.X : s.HEIGHT + 1].T, strict=True)),
            **dict(
                zip(
                    ("speed", "bank", "climb"),
                    np.where(actions >= 0, manoeuvres[actions].T, np.nan),
                    strict=True,
                )
            ),
            "chosen": (parents == 0) & (actions == snapshot.chosen[tree]),
        }
    )
    t = int(states[0, s.START_T] + states[0, s.ELAPSED])
    return Decision(run, flight, int(snapshot.moves[tree]), t, nodes[(parents >= 0) | (nodes.index == 0)])
