"""Expand a grid file into named agents."""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import product
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from planner.errors import InputError, did_you_mean
from planner.files.delimited import fold
from planner.files.toml import read_toml, where_in_toml
from planner.results.runs import LONGEST_NAME, SweepAgent
from planner.sweep.settings import (
    COMMANDS,
    MOST_TRIALS,
    checked_agent,
    checked_seeds,
    checked_setting,
    leaves,
    merged,
)

_HASH_DIGITS = 6


class _Choice(NamedTuple):
    """One value on an axis of the grid."""

    label: str
    settings: dict[str, Any]


def read_grid(path: str | Path) -> dict[str, SweepAgent]:
    """An agent for each combination of the values in `[grid]`. Other keys hold for all of them."""
    command, seeds, axes = "run", None, []
    fixed: dict[str, Any] = {}
    content = list(leaves(read_toml(path), str(path)))
    for keys, value in content:
        if [*map(fold, keys)] == ["command"]:
            command = _command(value, where_in_toml(path, *keys))
    for keys, value in content:
        folded, where = [*map(fold, keys)], where_in_toml(path, *keys)
        if folded[-1] in ("seed", "seeds") and folded[:-1] in ([], ["grid"]):
            if seeds is not None:
                raise InputError(f"{where}: the seeds are set twice")
            seeds = checked_seeds([value] if folded[-1] == "seed" and type(value) is int else value, where)
        elif folded[0] == "grid":
            axes.append((where, _axis(command, keys, value, path)))
        elif folded != ["command"]:
            fixed = merged(fixed, checked_setting(command, keys, value, path), where)
    seeds = seeds or [0]
    if (trials := len(seeds) * math.prod(len(choices) for _, choices in axes)) > MOST_TRIALS:
        raise InputError(f"{path}: the grid has {trials:,} trials, and the most is {MOST_TRIALS:,}")
    return {
        name: checked_agent(SweepAgent(command, settings, list(seeds)), f"{path}, agent {name}")
        for name, settings in _combinations(fixed, axes)
    }


def _command(value: object, where: str) -> str:
    if (command := str(value).lower()) not in COMMANDS:
        raise InputError(f"{where}: the command cannot be {value!r}; {did_you_mean(command, COMMANDS)}")
    return command


def _axis(command: str, keys: tuple[str, ...], values: object, path: str | Path) -> list[_Choice]:
    where = where_in_toml(path, *keys)
    if len(keys) == 1:
        raise InputError(
            f"{where}: the grid is a table: write [grid], and under it lines like sims = [0, 50]"
        )
    values = values if isinstance(values, list) else [values]
    if not 0 < len(values) <= MOST_TRIALS:
        raise InputError(f"{where}: {keys[-1]} needs from 1 to {MOST_TRIALS:,} values")
    by_settings = {repr(c.settings): c for c in (_choice(command, keys, value, path) for value in values)}
    choices = list(by_settings.values())
    # Files of one name in two folders, or words that a case-blind disk would take for one.
    uses = Counter(choice.label.lower() for choice in choices)
    return [
        choice._replace(label=f"{choice.label}-{_hash(choice.settings)}")
        if uses[choice.label.lower()] > 1
        else choice
        for choice in choices
    ]


def _choice(command: str, keys: tuple[str, ...], value: object, path: str | Path) -> _Choice:
    """A table among an axis's values holds settings that change together, and may have a `name`."""
    if not isinstance(value, dict):
        settings = checked_setting(command, keys[1:], value, path, keys)
        return _Choice(_label(settings), settings)
    table, settings, where = dict(value), {}, where_in_toml(path, *keys)
    name = table.pop("name", None)
    for inner, leaf in leaves({keys[-1]: table} if fold(keys[-1]) == "model" else table, where):
        settings = merged(settings, checked_setting(command, inner, leaf, path, keys), where)
    return _Choice(_label(settings) if name is None else _word(name), settings)


def _combinations(
    fixed: dict[str, Any], axes: list[tuple[str, list[_Choice]]]
) -> Iterator[tuple[str, dict[str, Any]]]:
    for choices in product(*(choices for _, choices in axes)):
        settings = fixed
        for (where, _), choice in zip(axes, choices, strict=True):
            settings = merged(settings, choice.settings, where)
        name = "_".join(choice.label for choice in choices) or "default"
        yield (
            name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 1 - _HASH_DIGITS]}-{_hash(name)}",
            settings,
        )


def _label(settings: dict[str, Any]) -> str:
    parts = (_label(v) if isinstance(v, dict) else f"{name}-{_shown(v)}" for name, v in settings.items())
    return "_".join(parts) or "default"


def _shown(value: object) -> str:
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
