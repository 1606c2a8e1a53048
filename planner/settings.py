"""Each command's settings. A field is both a Python argument and a flag, and is checked here once."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import MISSING, dataclass, field, fields
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from planner.errors import InputError, did_you_mean

__all__ = ["LearnSettings", "RunSettings", "TrainSettings"]


def setting(
    default: Any,
    kind: type,
    help: str,
    *,
    within: tuple[float, float] = (0, math.inf),
    choices: Sequence[str] = (),
    metavar: str | None = None,
) -> Any:
    """A field of type `kind`, where `list` is a flag that may be repeated. Numbers must lie `within`."""
    about = {"kind": kind, "help": help, "within": within, "choices": choices, "metavar": metavar}
    return field(default=default, metadata=about)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


MOST_EPISODES = 10**7
MOST_SIMULATIONS = 100_000
_POSITIVE = (1, math.inf)
_ROOTS = ("puct", "gumbel")


@dataclass(frozen=True, kw_only=True)
class _Checked:
    def __post_init__(self) -> None:
        for entry in fields(self):
            value = getattr(self, entry.name)
            if value is not None or entry.default is not None:
                object.__setattr__(self, entry.name, _checked(flag(entry.name), value, entry.metadata))


def _checked(name: str, value: Any, about: Any) -> Any:
    """The value in plain types, which JSON and checkpoints can hold."""
    kind, (low, high) = about["kind"], about["within"]
    if kind is list:
        return tuple(map(str, [value] if isinstance(value, str | Path) else value))
    if kind in (int, float):
        is_finite_float = kind is float and isinstance(value, Real) and math.isfinite(value)
        if not (is_finite_float or isinstance(value, Integral)):
            raise InputError(f"{name} must be a {'whole ' * (kind is int)}number, not {value!r}")
        if not low <= value <= high:
            limits = f"at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
            raise InputError(f"{name} must be {limits}, not {value}")
    if about["choices"] and value not in about["choices"]:
        raise InputError(f"{name} cannot be {value!r}; {did_you_mean(str(value), about['choices'])}")
    if value is None or value == "":
        raise InputError(f"{name} needs a value")
    return kind(value)


@dataclass(frozen=True, kw_only=True)
class RunSettings(_Checked):
    out: str | Path = setting(MISSING, str, "the folder for the results", metavar="RUN")
    data: str | Path | None = setting(
        None, str, "a data set, a split, a file, or a zip of any", metavar="DIR"
    )
    scenarios: str | Path | None = setting(
        None, str, "dataset, paper, random or a CSV file (default: dataset with --data, else random)"
    )
    episodes: int | None = setting(
        None, int, "for each iteration (default: each scenario once, or 256 drawn)", within=(1, MOST_EPISODES)
    )
    iterations: int = setting(1, int, "how many times to fly and write results", within=_POSITIVE)
    model: str | Path | None = setting(None, str, "a model file (default: the shipped one)", metavar="FILE")
    rules: Sequence[str | Path] = setting((), list, "a file of STL rules to keep too", metavar="FILE")
    replace_rules: bool = setting(False, bool, "keep only the --rules, and not the airport's own")
    sims: int = setting(
        50, int, "simulations a decision; 0 flies the policy alone", within=(0, MOST_SIMULATIONS)
    )
    root: str = setting("puct", str, "how the root shares out its simulations", choices=_ROOTS)
    guidance: float = setting(1.0, float, "the weight of the STL guidance; 0 turns it off", within=(0, 10))
    seed: int = setting(0, int, "of every random choice", within=(0, 2**63))
    workers: int | None = setting(None, int, "episode actors (default: one a core)", within=_POSITIVE)
    gpus: int | None = setting(None, int, "0 or 1, for the model actor (default: 1 if there is one)")
    resume: bool = setting(False, bool, "go on from the last whole iteration in --out")


@dataclass(frozen=True, kw_only=True)
class LearnSettings(RunSettings):
    """The settings of a run describe the test flights that end each iteration."""

    iterations: int = setting(20, int, "rounds of play, training, arena and test", within=_POSITIVE)
    play_episodes: int = setting(1024, int, "self-play episodes an iteration", within=(1, 10**6))
    play_sims: int = setting(16, int, "simulations a decision in self-play", within=(1, MOST_SIMULATIONS))
    play_root: str = setting("gumbel", str, "the root's rule in self-play", choices=_ROOTS)
    explore_moves: int = setting(20, int, "moves drawn at random before the temperature drops to zero")
    noise: float = setting(0.25, float, "Dirichlet noise's share of a PUCT root's prior", within=(0, 1))
    detours: float = setting(0.05, float, "the chance a move of holding a random manoeuvre", within=(0, 1))
    buffer: int = setting(100_000, int, "the most examples that the replay buffer holds", within=(1, 10**7))
    train_steps: int = setting(500, int, "gradient steps an iteration", within=_POSITIVE)
    learning_rate: float = setting(0.002, float, "Adam's, at first; it falls as iterations pass")
    weight_decay: float = setting(0.01, float, "Adam's, decoupled")
    value_weight: float = setting(4.0, float, "of the value loss beside the policy's")
    arena_games: int = setting(128, int, "between candidate and incumbent; 0 is no gate", within=(0, 10**6))
    arena_sims: int = setting(16, int, "simulations a decision in the arena", within=(0, MOST_SIMULATIONS))
    arena_threshold: float = setting(0.55, float, "the score that a candidate needs", within=(0, 1))


@dataclass(frozen=True, kw_only=True)
class TrainSettings(_Checked):
    data: str | Path = setting(MISSING, str, "a data set; only its train split is read", metavar="DIR")
    out: str | Path = setting(MISSING, str, "the model file to write", metavar="FILE")
    algo: str = setting("bc", str, "the method: behaviour cloning", choices=("bc",))
    primitives: str = setting("standard", str, "the library of manoeuvres", choices=("standard", "paper"))
    steps: int = setting(6000, int, "gradient steps", within=_POSITIVE)
    seed: int = setting(0, int, "of every random choice", within=(0, 2**63))
