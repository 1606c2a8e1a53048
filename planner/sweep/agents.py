"""A folder of named agents, which can be added, run, trained further and dropped."""

import hashlib
import json
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields, replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, Self

import pandas as pd

from cluster import CrewError, ResourceError, connect
from models.devices import gpu_allowed
from planner.errors import InputError, did_you_mean
from planner.files.atomic import HALF_WRITTEN
from planner.learn import learn
from planner.policies.model import save_model
from planner.results.layout import LOCK, MODEL_FILE
from planner.results.location import locate
from planner.results.runs import (
    NAME,
    SWEEP_FILE,
    SweepAgent,
    list_trials,
    read_agents,
    trial_name,
    write_agents,
)
from planner.results.stores import locked
from planner.run import run
from planner.run.inputs import read_inputs
from planner.settings import LearnSettings
from planner.settings.run import WhereToRun
from planner.sweep import grid
from planner.train import train

_WHERE = {entry.name for entry in fields(WhereToRun)} - {"half"}  # the settings that change no flight
_TRAINED = ".models"  # the folder of the models that trials share


class Sweep(os.PathLike):
    """The sweep in `folder`, which may be new. Every change is saved there at once.

    It stands for its folder wherever `planner.results` takes one.
    """

    def __init__(self, folder: str | Path) -> None:
        if not isinstance(place := locate(folder), Path):
            raise InputError(f"{folder}: a sweep needs a folder, not a URL")
        self.folder = place
        self._agents()

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """A sweep that must exist."""
        read_agents(Path(folder))
        return cls(folder)

    def __fspath__(self) -> str:
        return str(self.folder)

    def __str__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"<Sweep in {self.folder}: {', '.join(self.names) or 'no agents'}>"

    @property
    def names(self) -> list[str]:
        return list(self._agents())

    def add(self, name: str, command: str = "run", seeds: int | Iterable[int] = 1, **settings: Any) -> None:
        """Add an agent with any settings of its `command`, or give one more seeds. `run` runs it."""
        self._add({name: grid.agent_from_keywords(command, seeds, settings, f"agent {name!r}")})

    def add_grid(self, file: str | Path) -> list[str]:
        """Add the agents of a grid file, and return their names."""
        return self._add(grid.read_grid(file), keep_names=True)

    def drop(self, name: str, delete: bool = False) -> None:
        """Take an agent off the list. Unless you `delete` its results, adding it again finds them."""
        with self._changing() as agents:
            self._named(agents, name)
            if delete and (self.folder / name).exists():
                shutil.rmtree(self.folder / name)
            del agents[name]

    def run(self, *names: str, **where: Any) -> pd.DataFrame:
        """Finish the trials of these agents, or of all, and return `list_trials`. Failures don't stop it.

        `where` says where to run, as `address`, `workers` and `gpus` do for a single run.
        """
        with connect(WhereToRun(**where).address), self._changing() as agents:
            trials = [(name, seed) for name in names or agents for seed in self._named(agents, name).seeds]
            write_agents(self.folder, agents)  # the folder may be new
            finished = set(list_trials(self.folder).query("state == 'finished'")["trial"])
            for number, (name, seed) in enumerate(trials, start=1):
                agent, trial = agents[name], trial_name(name, seed)
                done = ", already finished" * (trial in finished)
                print(f"Trial {number} of {len(trials)}: {trial}{done}", file=sys.stderr)
                agent.errors.pop(str(seed), None)
                try:
                    run_trial(self.folder, name, agent, seed, where)
                except Exception as error:
                    if isinstance(error, ResourceError) and not _WHERE.intersection(agent.settings):
                        raise  # a wrong address, say, is no fault of this trial
                    agent.errors[str(seed)] = _explained(error)
                    print(f"{trial} failed: {agent.errors[str(seed)]}", file=sys.stderr)
                write_agents(self.folder, agents)
        return list_trials(self.folder)

    def train(self, name: str, iterations: int, **where: Any) -> pd.DataFrame:
        """Give an agent `iterations` more, and `run` it."""
        if type(iterations) is not int or iterations < 1:
            raise InputError(f"iterations must be a whole number of at least 1, not {iterations!r}")
        with self._changing() as agents:
            self._named(agents, name).settings["iterations"] += iterations
        return self.run(name, **where)

    def model(self, name: str, seed: int | None = None) -> Path:
        """The file of a trial's model, by default the first seed's."""
        seeds = self._named(self._agents(), name).seeds
        file = self.folder / trial_name(name, seeds[0] if seed is None else seed) / MODEL_FILE
        if not file.exists():
            raise InputError(f"{file.parent}: this trial has no model yet")
        return file

    def _add(self, new: dict[str, SweepAgent], keep_names: bool = False) -> list[str]:
        """Add or update agents, and return their names.

        With `keep_names`, one whose settings are here already under another name keeps that name.
        """
        settings = {name: grid.in_full(agent) for name, agent in new.items()}
        if wrong := [name for name in new if not NAME.fullmatch(name) or name.lower() == SWEEP_FILE]:
            raise InputError(f"{wrong[0]!r} cannot name an agent; use letters, digits and _ . + -")
        with self._changing() as agents:
            others = [name for name in agents if keep_names and name not in new]
            aliases = {repr(grid.in_full(agents[name])): name for name in others}
            names = [name if name in agents else aliases.pop(repr(settings[name]), name) for name in new]
            for name, (given, agent) in zip(names, new.items(), strict=True):
                agent.settings["iterations"] = settings[given]["iterations"]
                agents[name] = self._updated(name, agents[name], agent) if name in agents else agent
        return names

    def _updated(self, name: str, old: SweepAgent, new: SweepAgent) -> SweepAgent:
        """Give an agent more seeds or iterations. Any other change is refused once it has results."""
        was, now = grid.in_full(old), grid.in_full(new)
        fixed = (key for key in was if key in now and key not in {"iterations", *_WHERE})
        changed = [key for key in fixed if was[key] != now[key]]
        if changed and any(self.folder.glob(f"{name}/*/*/iteration=*")):
            changes = "; ".join(f"{key} was {was[key]!r} and is now {now[key]!r}" for key in changed)
            raise InputError(f"{self.folder}: {name} has results, but {changes}; use another name or folder")
        new.settings["iterations"] = max(was["iterations"], now["iterations"])
        return SweepAgent(new.command, new.settings, list(dict.fromkeys(old.seeds + new.seeds)), old.errors)

    def _named(self, agents: dict[str, SweepAgent], name: str) -> SweepAgent:
        if name not in agents:
            raise InputError(f"{self.folder}: no agent {name!r}; {did_you_mean(name, agents)}")
        return agents[name]

    def _agents(self) -> dict[str, SweepAgent]:
        if (self.folder / SWEEP_FILE).exists():
            return read_agents(self.folder)
        held = (path.name for path in self.folder.glob("*") if path.name not in (LOCK, ".DS_Store"))
        if self.folder.is_file() or any(not fnmatch(name, HALF_WRITTEN) for name in held):
            raise InputError(f"{self.folder}: holds something else; a sweep needs a new or empty folder")
        return {}

    @contextmanager
    def _changing(self) -> Iterator[dict[str, SweepAgent]]:
        """The agents, locked against other processes, and saved if the block ends without an error."""
        with locked(self.folder, "sweep"):
            agents = self._agents()
            yield agents
            write_agents(self.folder, agents)


def _explained(error: Exception) -> str:
    expected = isinstance(error, InputError | ResourceError | CrewError | FloatingPointError | OSError)
    return str(error) if expected else f"{type(error).__name__}: {error}"


def run_trial(sweep: Path, name: str, agent: SweepAgent, seed: int, where: dict[str, Any]) -> None:
    """Train any model that a trial needs, and run it. A finished one is only checked against its inputs."""
    out = sweep / trial_name(name, seed)
    settings = grid.trial_settings(agent, **{**where, "out": out, "seed": seed, "resume": True})
    if training := grid.training_settings(agent, seed, "."):
        # Named by how it is made, so that agents which differ only in how they fly share it.
        digest = hashlib.sha256(json.dumps(asdict(training), sort_keys=True).encode()).hexdigest()
        model = sweep / _TRAINED / f"{training.algo}-{digest[:12]}.pt"
        if not model.exists():
            with gpu_allowed(settings.gpus != 0):
                train(replace(training, out=model))
        settings = replace(settings, model=model)
    if isinstance(settings, LearnSettings):
        learn(settings)
    else:
        run(settings)
        if not (out / MODEL_FILE).exists():
            save_model(read_inputs(settings).starting_model(), out / MODEL_FILE)
    if agent.settings.get(grid.PLOT):
        from planner.results.plot import PLOT_FILE, plot_flights  # which loads matplotlib

        plot_flights(out, out / PLOT_FILE)
