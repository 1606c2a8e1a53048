"""Open one run or many, by their folders or by their sweep's.

An agent is a choice of settings: one run, or all the seeds of one entry in a sweep's `sweep.json`.
"""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa

from planner.airports.file import airport_from_record
from planner.errors import InputError
from planner.flight.airport import Airport
from planner.results.layout import (
    FAILURES_FILE,
    RUN_FILE,
    finished_iterations,
    partition,
    read_json,
    read_run_file,
    write_json,
)
from planner.results.location import Place, Remote, locate
from planner.results.reader import open_table, read_table
from planner.results.summary import summarise, tally
from planner.settings.run import DAY_HOURS

_RULE_COLUMNS = ["episode", "aircraft", "rule", "robustness", "satisfied", "t", "predicate"]

_BATCHES_AT_ONCE = 64  # given one at a time, pandas would spend longer on each call than on its rows

SWEEP_FILE, _SWEEP_FORMAT = "sweep.json", 1
LONGEST_NAME = 120
NAME = re.compile(rf"\w[\w.+-]{{0,{LONGEST_NAME - 1}}}")
"""An agent's name is its folder's. It has no `=`, which Parquet readers would take for a column."""


class Run:
    """A run's folder as it stood when opened. Open it again to see iterations that have finished since.

    Runs of one `agent` differ only in their seed, and comparisons pool them.
    """

    def __init__(
        self, path: str | os.PathLike | Remote, name: str | None = None, agent: str | None = None
    ) -> None:
        self.path = locate(path)
        self.record: dict[str, Any] = read_run_file(self.path)
        """The content of run.json."""
        self.name = name or (Path(str(path)).resolve() if self.path.name in ("", "..") else self.path).name
        self.agent = agent or self.name
        self.iterations = finished_iterations(self.path)
        """The numbers of the iterations that are whole."""
        parts = "settings", "airport" if self.flies else "task", "inputs"
        if not all(isinstance(self.record.get(part), dict) for part in parts):
            raise InputError(f"{self.path / RUN_FILE}: damaged: it lacks the settings, airport or inputs")

    def __repr__(self) -> str:
        return f"<Run {self.name!r}: {len(self.iterations)} of {self.settings.get('iterations')} iterations>"

    @property
    def settings(self) -> dict[str, Any]:
        return self.record["settings"]

    @property
    def flies(self) -> bool:
        """Whether its episodes are flights, and not those of a user's own task."""
        return "task" not in self.record

    @property
    def noun(self) -> str:
        """What its rows of `episodes` are called."""
        return "flights" if self.flies else "episodes"

    @property
    def has_goal(self) -> bool:
        return self.flies or bool(self.record["task"].get("goal"))

    @property
    def is_search(self) -> bool:
        """Whether `planner stress` wrote it. Its tables then hold chosen failures, and no fair sample."""
        return (self.path / FAILURES_FILE).exists()

    @property
    def is_days(self) -> bool:
        """Whether its episodes are days of traffic. A safety study draws from days, but flies encounters."""
        return self.record["inputs"].get("scenarios") == "day" and "ownship" not in self.settings

    @property
    def hours(self) -> float:
        """The length of its days."""
        return self.settings.get("hours") or DAY_HOURS

    @property
    def finished(self) -> bool:
        return len(self.iterations) >= self.settings.get("iterations", 1)

    @property
    def last(self) -> int:
        """The number of the last whole iteration."""
        if not self.iterations:
            raise InputError(f"{self.path}: the run has not finished an iteration yet")
        return self.iterations[-1]

    @cached_property
    def airport(self) -> Airport:
        self.require_flights()
        try:
            return airport_from_record(self.record["airport"])
        except (KeyError, TypeError, AttributeError):
            raise InputError(f"{self.path / RUN_FILE}: damaged: its airport cannot be read") from None

    def require_flights(self) -> None:
        if not self.flies:
            raise InputError(f"{self.path}: this needs flights, and the run is of your own task")

    def no_such_episode(self, episode: int, iteration: int | None) -> InputError:
        first, last = self.table("episodes", ["episode"], iteration)["episode"].agg(["min", "max"])
        return InputError(f"{self.path}: no episode {episode}; they run from {first} to {last}")

    def has_table(self, name: str, iteration: int | None = None) -> bool:
        """Whether the iteration has this table. A table without rows is not stored."""
        return partition(self.path, name, self.last if iteration is None else iteration).is_dir()

    def table(
        self,
        name: str,
        columns: Sequence[str] | None = None,
        iterations: int | Iterable[int] | None = None,
        episodes: Iterable[int] | None = None,
    ) -> pd.DataFrame:
        """The rows of a table, with an `iteration` column, from the last iteration unless told otherwise.

        Only these `columns`, `iterations` and `episodes` are read.
        """
        if name == "rules" and not (self.flies or self.record["rules"] or self.record["watched"]):
            return pd.DataFrame(columns=columns or _RULE_COLUMNS)  # a table without rows is not stored
        wanted = self.last if iterations is None else iterations
        numbers = list(wanted) if isinstance(wanted, Iterable) else [wanted]
        stored = None if columns is None else [column for column in columns if column != "iteration"]
        episodes = None if episodes is None else list(episodes)
        parts = [read_table(self.path, name, n, stored, episodes).assign(iteration=n) for n in numbers]
        return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=columns)

    def columns(self, name: str, iteration: int | None = None) -> list[str]:
        """List a table's columns. Earlier releases wrote fewer, and so do runs of a user's own task."""
        with open_table(self.path, name, self.last if iteration is None else iteration) as dataset:
            return dataset.schema.names

    def results(self, columns: Sequence[str], iteration: int | None = None) -> pd.DataFrame:
        """Read these columns of the table `episodes`, with NaN for any that this run did not store."""
        stored = [name for name in self.columns("episodes", iteration) if name in columns]
        return self.table("episodes", stored, iteration).reindex(columns=columns)

    def batches(self, name: str, columns: Sequence[str]) -> Iterator[pd.DataFrame]:
        """Read the last iteration of a table a piece at a time, with NaN for a column that it lacks.

        Text is categorical, which is several times faster to group by.
        """
        with open_table(self.path, name, self.last) as dataset:
            batches = dataset.to_batches(columns=[each for each in columns if each in dataset.schema.names])
            while group := list(islice(batches, _BATCHES_AT_ONCE)):
                rows = pa.Table.from_batches(group).to_pandas(strings_to_categorical=True)
                yield rows.reindex(columns=columns)

    def summary(self, iteration: int | None = None) -> pd.DataFrame:
        """Read the `summary` table. One without `trials`, whose intervals were too narrow, is made again."""
        summary = read_table(self.path, "summary", iteration := self.last if iteration is None else iteration)
        if "trials" in summary:
            return summary
        return summarise([tally(read_table(self.path, "episodes", iteration))])


Source: TypeAlias = str | os.PathLike | Remote | Run
Sources: TypeAlias = Source | Iterable[Source]


def as_run(source: Source) -> Run:
    return source if isinstance(source, Run) else Run(source)


def open_runs(sources: Sources) -> list[Run]:
    """Open the runs that have results. A source is a run, a sweep, or a folder that holds those."""
    sources = as_list(sources)
    runs = [run for run in _opened(sources) if run.iterations]
    if not runs:
        where = ", ".join(str(place_of(source)) for source in sources)
        raise InputError(f"{where}: no run has finished an iteration yet" if where else "no run was given")
    return runs


def by_agent(sources: Sources) -> dict[str, list[Run]]:
    """Open runs as `open_runs` does, and group them by their agent's name."""
    agents: dict[str, list[Run]] = {}
    for run in open_runs(sources):
        agents.setdefault(run.agent, []).append(run)
    return agents


def read(
    sources: Sources, table: str, columns: Sequence[str] | None = None, every_iteration: bool = False
) -> pd.DataFrame:
    """Read a table of many runs, with `agent`, `run` and `iteration` columns.

    Only each run's last iteration is read, unless you ask for `every_iteration`.
    """
    parts = []
    for run in open_runs(sources):
        rows = run.table(table, columns, run.iterations if every_iteration else None)
        parts.append(rows.assign(agent=run.agent, run=run.name))
    return pd.concat(parts, ignore_index=True)


def list_trials(sweep: str | os.PathLike) -> pd.DataFrame:
    """A row for each trial of a sweep. Its `state` is finished, unfinished, failed or waiting."""
    if not isinstance(place := place_of(sweep), Path):
        raise InputError(f"{sweep}: a sweep lies in a folder, not at a URL")
    rows = []
    for name, agent in read_agents(place).items():
        for seed in agent.seeds:
            folder, error = place / trial_name(name, seed), agent.errors.get(str(seed), "")
            done, wanted = len(finished_iterations(folder)), agent.settings.get("iterations", 1)
            state = "finished" if done >= wanted else "unfinished" if done else "waiting"
            rows.append((trial_name(name, seed), name, seed, "failed" if error else state, done, error))
    return pd.DataFrame(rows, columns=["trial", "agent", "seed", "state", "iterations", "error"])


def shortfalls(sources: Sources) -> list[str]:
    """A sentence on each run or sweep that is not whole."""
    notes = []
    for source in as_list(sources):
        if _is_sweep(source):
            trials = list_trials(str(source))
            if left := trials["state"].isin(["unfinished", "waiting"]).sum():
                notes.append(f"{source} is unfinished: {left} of its {len(trials)} trials have more to run.")
            notes += [f"{row.trial} failed: {row.error}" for row in trials.itertuples() if row.error]
        elif not (run := as_run(source)).finished:
            done = f"{len(run.iterations)} of {run.settings['iterations']}"
            notes.append(f"{run.name} is unfinished: it has {done} iterations.")
    return notes


def place_of(source: Source) -> Place:
    return source.path if isinstance(source, Run) else locate(source)


def _is_sweep(source: Source) -> bool:
    return isinstance(place := place_of(source), Path) and (place / SWEEP_FILE).is_file()


def as_list(sources: Sources) -> list[Source]:
    """The sources as a list without repeats. A folder that holds runs or sweeps stands for those."""
    given = [sources] if isinstance(sources, Source) else dict.fromkeys(sources)
    return list(dict.fromkeys(inner for source in given for inner in _held_by(source) or [source]))


def _held_by(source: Source) -> Sequence[Source]:
    """List the runs and sweeps inside a folder that is itself neither."""

    def has_results(folder: Path) -> bool:
        return (folder / RUN_FILE).exists() or (folder / SWEEP_FILE).exists()

    if not isinstance(place := place_of(source), Path) or has_results(place):
        return []
    held = sorted(filter(has_results, place.glob("*")))
    if _is_sweep(place.parent):  # the seeds of one of its agents
        return [Run(seed, str(seed), agent=str(place)) for seed in held]
    return held


def _opened(sources: list[Source]) -> list[Run]:
    """Open every run. It is named after its folder, or by its whole path where two would share a name."""
    groups = [_in_folder(source) for source in sources]
    uses = Counter(agent for group in groups for agent in {run.agent for run in group})
    for source, group in zip(sources, groups, strict=True):
        for run in group:
            if uses[run.agent] > 1 and not isinstance(source, Run):
                within = f"{source}/{run.agent}", f"{source}/{run.name}"
                run.agent, run.name = within if _is_sweep(source) else (str(source), str(source))
    return [run for group in groups for run in group]


def _in_folder(source: Source) -> list[Run]:
    if not _is_sweep(source):
        return [as_run(source)]
    started = list_trials(str(source)).query("iterations > 0")
    return [Run(place_of(source) / row.trial, row.trial, row.agent) for row in started.itertuples()]


@dataclass
class SweepAgent:
    """One choice of settings. It has a trial, which is a run's folder, for each seed."""

    command: str
    settings: dict[str, Any]
    seeds: list[int]
    errors: dict[str, str] = field(default_factory=dict)
    """Why a trial failed when it was last tried, by its seed."""


def trial_name(agent: str, seed: int) -> str:
    """A trial's name, which is also its folder within the sweep's."""
    return f"{agent}/seed-{seed}"


def read_agents(sweep: Path) -> dict[str, SweepAgent]:
    path = sweep / SWEEP_FILE
    if not path.is_file():
        raise InputError(f"{sweep}: not a sweep's folder; it has no {SWEEP_FILE}")
    match read_json(path, _SWEEP_FORMAT):
        case {"kind": "planner sweep", "format": int(), "agents": dict(agents)}:
            return {name: _sweep_agent(path, name, entry) for name, entry in agents.items()}
    raise InputError(f"{path}: not written by planner")


def write_agents(sweep: Path, agents: dict[str, SweepAgent]) -> None:
    record = {"kind": "planner sweep", "format": _SWEEP_FORMAT}
    write_json(sweep / SWEEP_FILE, record | {"agents": {name: asdict(each) for name, each in agents.items()}})


def _sweep_agent(path: Path, name: str, entry: object) -> SweepAgent:
    match entry:
        case {
            "command": "run" | "learn" as command,
            "settings": dict(settings),
            "seeds": list(seeds),
            "errors": dict(errors),
        } if NAME.fullmatch(name) and all(type(seed) is int for seed in seeds):
            return SweepAgent(command, settings, seeds, errors)
    raise InputError(f"{path}: damaged: the agent {name!r} is not as planner wrote it")
