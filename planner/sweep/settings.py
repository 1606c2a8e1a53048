"""An agent's settings: any of its command's, where `model` may be a table of `planner train`'s."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from planner.errors import InputError
from planner.files.delimited import fold
from planner.files.toml import where_in_toml
from planner.results.runs import SweepAgent
from planner.settings import LearnSettings, RunSettings, TrainSettings
from planner.settings.config import values_in

COMMANDS: dict[str, type[RunSettings]] = {"run": RunSettings, "learn": LearnSettings}
MOST_TRIALS = 10_000
PLOT = "plot"  # a flag of both commands that is no setting, as it changes no result
_DEEPEST = 4
_THE_SWEEPS_OWN = ("out", "resume", "seed", "address")


def leaves(table: Mapping[str, Any], where: str, *within: str) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each value in nested tables, with the keys that lead to it."""
    if len(within) >= _DEEPEST:
        raise InputError(f"{where}: {'.'.join(within)} is nested too deeply")
    for key, value in table.items():
        if isinstance(value, dict):
            yield from leaves(value, where, *within, key)
        else:
            yield (*within, key), value


def checked_setting(
    command: str, keys: Sequence[str], value: Any, source: str | Path, at: Sequence[str] = ()
) -> dict[str, Any]:
    """One setting, by its own name. `play.sims` is `play_sims`. In `source` it stands `at` these keys."""
    trains, at = len(keys) > 1 and fold(keys[0]) == "model", at or keys
    settings = TrainSettings if trains else COMMANDS[command]
    if [*map(fold, keys)] == [PLOT]:
        if not isinstance(value, bool):
            raise InputError(f"{where_in_toml(source, *at)}: {PLOT} must be true or false, not {value!r}")
        return {PLOT: value}
    try:
        ((name, value),) = values_in({"_".join(keys[trains:]): value}, settings, source, *at).items()
    except InputError as error:
        misplaced = isinstance(value, list) and at == keys and Path(source).is_file()
        raise InputError(f"{error}{'; to try several values, put them under [grid]' * misplaced}") from None
    if name in _THE_SWEEPS_OWN and not (trains and name == "seed"):
        raise InputError(f"{where_in_toml(source, *at)}: the sweep sets {name} for each trial; leave it out")
    setting = {name: list(value) if isinstance(value, tuple) else value}
    return {"model": setting} if trains else setting


def checked_seeds(seeds: object, where: str) -> list[int]:
    """A list of seeds, or how many to count from 0."""
    if type(seeds) is int and seeds <= MOST_TRIALS:
        seeds = list(range(seeds))
    if isinstance(seeds, list) and seeds and all(type(seed) is int and 0 <= seed <= 2**63 for seed in seeds):
        return list(dict.fromkeys(seeds))
    raise InputError(f"{where}: seeds must be a list like [0, 1, 2], or a count of up to {MOST_TRIALS:,}")


def checked_agent(agent: SweepAgent, where: str) -> SweepAgent:
    """Settings that are each right may still not go together."""
    try:
        in_full(agent)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    return agent


def merged(settings: dict[str, Any], more: dict[str, Any], where: str) -> dict[str, Any]:
    result = dict(settings)
    for name, value in more.items():
        if isinstance(value, dict) and isinstance(result.get(name), dict):
            result[name] = merged(result[name], value, where)
        elif name in result:
            raise InputError(f"{where}: {name} is set twice")
        else:
            result[name] = value
    return result


def trial_settings(agent: SweepAgent, **own: Any) -> RunSettings:
    """The settings of one trial. A model that is to be trained is left out, unless `own` names its file."""
    given = {name: value for name, value in agent.settings.items() if not isinstance(value, dict)}
    given.pop(PLOT, None)
    return COMMANDS[agent.command](**{**own, **given})


def training_settings(agent: SweepAgent, seed: int, out: str | Path) -> TrainSettings | None:
    """How to train the agent's model, if at all. By default it takes the trial's data and seed."""
    if not isinstance(table := agent.settings.get("model"), dict):
        return None
    known = {entry.name for entry in fields(TrainSettings)}
    shared = {
        name: agent.settings[name] for name in ("data", "airport") if name in agent.settings.keys() & known
    }
    if "data" not in shared | table:
        raise InputError("a model that is to be trained needs data")
    return TrainSettings(**{**shared, "seed": seed, **table, "out": out})


def in_full(agent: SweepAgent) -> dict[str, Any]:
    """An agent's settings with the defaults written out, so that two agents can be compared."""
    training = training_settings(agent, 0, ".")
    model = {"model": asdict(training)} if training else {}
    return {"command": agent.command, **asdict(trial_settings(agent, out=".")), **model}
