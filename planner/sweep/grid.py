"""Read and check agents' settings, from a grid file or from keywords.

An agent may have any setting of its command. Its `model` may also be a table of the settings of
`planner train`, and is then trained for it.
"""

import hashlib
import json
import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import product
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from planner.errors import InputError, did_you_mean
from planner.files.delimited import fold
from planner.files.toml import read_toml, where_in_toml
from planner.results.runs import LONGEST_NAME, SweepAgent
from planner.settings import LearnSettings, RunSettings, TrainSettings
from planner.settings.config import values_in
from planner.settings.fields import class_name

_HASH_DIGITS = 6

COMMANDS: dict[str, type[RunSettings]] = {"run": RunSettings, "learn": LearnSettings}
MOST_TRIALS = 10_000
PLOT = "plot"  # a flag of both commands that is no setting, as it changes no result
_DEEPEST = 4
_THE_SWEEPS_OWN = ("out", "resume", "seed", "address")


class _Choice(NamedTuple):
    """One value on an axis of the grid."""

    label: str
    settings: dict[str, Any]


def read_grid(path: str | Path) -> dict[str, SweepAgent]:
    """Make an agent for each combination of the values in `[grid]`. Other keys hold for all of them."""
    command, seeds, axes = "run", None, []
    fixed: dict[str, Any] = {}
    content = list(_leaves(read_toml(path), str(path)))
    for keys, value in content:
        if [*map(fold, keys)] == ["command"]:
            command = _command(value, where_in_toml(path, *keys))
    for keys, value in content:
        folded, where = [*map(fold, keys)], where_in_toml(path, *keys)
        if folded[-1] in ("seed", "seeds") and folded[:-1] in ([], ["grid"]):
            if seeds is not None:
                raise InputError(f"{where}: the seeds are set twice")
            seeds = _checked_seeds([value] if folded[-1] == "seed" and type(value) is int else value, where)
        elif folded[0] == "grid":
            axes.append((where, _axis(command, keys, value, path)))
        elif folded != ["command"]:
            fixed = _merged(fixed, _checked_setting(command, keys, value, path), where)
    seeds = seeds or [0]
    if (trials := len(seeds) * math.prod(len(choices) for _, choices in axes)) > MOST_TRIALS:
        raise InputError(f"{path}: the grid has {trials:,} trials, and the most is {MOST_TRIALS:,}")
    return {
        name: _checked_agent(SweepAgent(command, settings, list(seeds)), f"{path}, agent {name}")
        for name, settings in _combinations(fixed, axes)
    }


def agent_from_keywords(command: str, seeds: int | Iterable[int], settings: dict, where: str) -> SweepAgent:
    """Make an agent from the arguments of `Sweep.add`. `where` begins the message about a wrong one."""
    as_json = json.dumps([seeds if isinstance(seeds, int) else list(seeds), settings], default=_plain)
    listed, settings = json.loads(as_json)
    agent = SweepAgent(_command(command, where), {}, _checked_seeds(listed, where))
    for keys, value in _leaves(settings, where):
        if value is not None:
            agent.settings = _merged(
                agent.settings, _checked_setting(agent.command, keys, value, where), where
            )
    return _checked_agent(agent, where)


def _plain(value: Any) -> Any:
    """Convert paths, classes and NumPy's numbers for JSON."""
    if isinstance(value, type):
        return class_name(value)
    return value.tolist() if hasattr(value, "tolist") else os.fspath(value)


def _command(value: object, where: str) -> str:
    if (command := str(value).lower()) not in COMMANDS:
        raise InputError(f"{where}: the command cannot be {value!r}; {did_you_mean(command, COMMANDS)}")
    return command


def _axis(command: str, keys: tuple[str, ...], values: object, path: str | Path) -> list[_Choice]:
    """Check the values of one key under `[grid]`, and give each a label of its own."""
    where = where_in_toml(path, *keys)
    if len(keys) == 1:
        raise InputError(f"{where}: the grid is a table: write [grid], and then lines like sims = [0, 50]")
    values = values if isinstance(values, list) else [values]
    if not 0 < len(values) <= MOST_TRIALS:
        raise InputError(f"{where}: {keys[-1]} needs from 1 to {MOST_TRIALS:,} values")
    by_settings = {repr(c.settings): c for c in (_choice(command, keys, value, path) for value in values)}
    choices = list(by_settings.values())
    # Labels may clash, as do files of one name in two folders, or words that differ only in case.
    uses = Counter(choice.label.lower() for choice in choices)
    for number, (label, settings) in enumerate(choices):
        if uses[label.lower()] > 1:
            choices[number] = _Choice(f"{label}-{_hash(settings)}", settings)
    return choices


def _choice(command: str, keys: tuple[str, ...], value: object, path: str | Path) -> _Choice:
    """A table among an axis's values holds settings that change together, and may have a `name`."""
    if not isinstance(value, dict):
        settings = _checked_setting(command, keys[1:], value, path, keys)
        return _Choice(_label(settings), settings)
    table, settings, where = dict(value), {}, where_in_toml(path, *keys)
    name = table.pop("name", None)
    for inner, leaf in _leaves({keys[-1]: table} if fold(keys[-1]) == "model" else table, where):
        settings = _merged(settings, _checked_setting(command, inner, leaf, path, keys), where)
    return _Choice(_label(settings) if name is None else _word(name), settings)


def _combinations(
    fixed: dict[str, Any], axes: list[tuple[str, list[_Choice]]]
) -> Iterator[tuple[str, dict[str, Any]]]:
    for choices in product(*(choices for _, choices in axes)):
        settings = fixed
        for (where, _), choice in zip(axes, choices, strict=True):
            settings = _merged(settings, choice.settings, where)
        name = "_".join(choice.label for choice in choices) or "default"
        if len(name) > LONGEST_NAME:
            name = f"{name[: LONGEST_NAME - 1 - _HASH_DIGITS]}-{_hash(name)}"
        yield name, settings


def _label(settings: dict[str, Any]) -> str:
    parts = (_label(v) if isinstance(v, dict) else f"{name}-{_shown(v)}" for name, v in settings.items())
    return "_".join(parts) or "default"


def _shown(value: object) -> str:
    """Shorten a setting's value to a word for an agent's name."""
    if isinstance(value, list):
        return "+".join(map(_shown, value)) or "none"
    if isinstance(value, str) and (named := re.fullmatch(r".+:(\w+)", value)) and named[1].isidentifier():
        return named[1]  # a class
    if isinstance(value, str) and re.search(r"[/\\]|\.[a-z]+$", value):
        path = PurePath(value)
        # Every learned model is a model.pt, so its folder says more.
        return _word(path.parent.name if path.stem == "model" and path.parent.name else path.stem)
    return _word(str(value).lower() if isinstance(value, bool) else value, start=False)


def _word(value: object, start: bool = True) -> str:
    word = re.sub(r"[^\w.+-]+", "_", str(value).replace(",", "+"))
    return (word.lstrip(".+-") if start else word) or "_"


def _hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:_HASH_DIGITS]


def _leaves(table: Mapping[str, Any], where: str, *within: str) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each value in nested tables, with the keys that lead to it."""
    if len(within) >= _DEEPEST:
        raise InputError(f"{where}: {'.'.join(within)} is nested too deeply")
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _leaves(value, where, *within, key)
        else:
            yield (*within, key), value


def _checked_setting(
    command: str, keys: Sequence[str], value: Any, source: str | Path, at: Sequence[str] = ()
) -> dict[str, Any]:
    """Check one setting, and return it under its own name, so that `play.sims` becomes `play_sims`.

    A message gives the line of `source` that has the keys `at`, which by default are the setting's own.
    """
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


def _checked_seeds(seeds: object, where: str) -> list[int]:
    """A list of seeds, or how many to count from 0."""
    if type(seeds) is int and seeds <= MOST_TRIALS:
        seeds = list(range(seeds))
    if isinstance(seeds, list) and seeds and all(type(seed) is int and 0 <= seed <= 2**63 for seed in seeds):
        return list(dict.fromkeys(seeds))
    raise InputError(f"{where}: seeds must be a list like [0, 1, 2], or a count of up to {MOST_TRIALS:,}")


def _checked_agent(agent: SweepAgent, where: str) -> SweepAgent:
    """Refuse an agent whose settings are each right, but do not go together."""
    try:
        in_full(agent)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    return agent


def _merged(settings: dict[str, Any], more: dict[str, Any], where: str) -> dict[str, Any]:
    """Join two tables of settings, and refuse a setting that both have."""
    result = dict(settings)
    for name, value in more.items():
        if isinstance(value, dict) and isinstance(result.get(name), dict):
            result[name] = _merged(result[name], value, where)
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
    shared = {name: agent.settings[name] for name in ("data", "airport") if name in agent.settings}
    if "data" not in shared | table:
        raise InputError("a model that is to be trained needs data")
    return TrainSettings(**{**shared, "seed": seed, **table, "out": out})


def in_full(agent: SweepAgent) -> dict[str, Any]:
    """An agent's settings with the defaults written out, so that two agents can be compared."""
    training = training_settings(agent, 0, ".")
    model = {"model": asdict(training)} if training else {}
    return {"command": agent.command, **asdict(trial_settings(agent, out=".")), **model}
