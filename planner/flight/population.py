"""Who flies: groups of pilots, each with its aircraft, its ways, its rules and its eyesight.

A population is read from, and written as, a TOML file (format 1).
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from planner.errors import InputError, did_you_mean
from planner.files.toml import Section, read_section
from planner.flight.airport import RUNWAYS, Airport
from planner.flight.entries import ENTRIES, placed_for_entries, suited
from planner.flight.eyes import ACUITY, REACTION_S, SEES, VISIBILITY_KM
from planner.flight.piloted.types import MIXED, AircraftType, TypeChoice, read_type
from planner.flight.scenarios import FILE_SEPARATOR, PILOT_NUMBERS, PILOT_WORDS, rolling_on
from planner.flight.state import USUAL_ROOM

PLANNED = "planned"
"""The default population, and its one group."""

FORMAT = 1
SHIPPED = Path(__file__).with_name("recorded.toml")
"""The population `recorded`, which was fitted to the train split of TrajAir's first week."""
ROUNDING = 0.015
"""Shares that come this near to 1 are taken to be everybody, as 0.33 three times is."""
MOST_SHARE = 1e9
_LIMITS = {f"{name}_{unit}".rstrip("_"): (low, high) for name, (low, high, unit) in PILOT_NUMBERS.items()}
_RANGES, _CHANCES = ("room", "runway_gap_s"), ("go_around", "touch_and_go", "other_runway")


@dataclass(frozen=True)
class Group:
    """Pilots who fly alike. The defaults are those of planned traffic, which sees everything."""

    name: str = PLANNED
    share: float = 1.0
    type: str = ""
    """A type's name, `mixed`, or nothing for the run's."""
    entry: Mapping[str, float] = field(default_factory=dict)
    """The share of each entry among its arrivals. Without any, they take the shortest way."""
    rules: Sequence[str] = ()
    """The files of the rules that its pilots keep besides the run's."""
    sees: str = "all"
    reaction_s: float | None = None
    """The delay from first knowing of an aircraft to acting on it. By default only eyes have one."""
    acuity: float = ACUITY
    visibility_km: float = VISIBILITY_KM
    room: Sequence[float] = (USUAL_ROOM, USUAL_ROOM)
    """The least and the most separation that its pilots like to keep, where 1 is just well clear."""
    runway_gap_s: Sequence[float] = (0.0, 0.0)
    """The least and the most seconds that they like to leave before landing on a runway that was in use."""
    go_around: float = 0.0
    touch_and_go: float = 0.0
    other_runway: float = 0.0
    """These three are chances: for each approach, each landing, and each visit to a calm field."""


@dataclass(frozen=True)
class Population:
    groups: tuple[Group, ...] = (Group(),)
    own_types: tuple[AircraftType, ...] = ()
    """The types of aircraft that its groups take from files."""

    @property
    def is_planned(self) -> bool:
        return self == Population()

    @property
    def rule_files(self) -> list[str]:
        return [file for group in self.groups for file in group.rules]

    def seat(
        self,
        scenarios: pd.DataFrame,
        types: TypeChoice,
        rng: np.random.Generator,
        airport: Airport,
        drawn: bool,
    ) -> pd.DataFrame:
        """`scenarios` with a pilot in each row. Whatever a row says itself goes before its group.

        An arrival that was `drawn` is moved to suit its entry. For any other, the entry suits the start.
        """
        if self.is_planned and not {*PILOT_WORDS, *PILOT_NUMBERS, "touch_and_go"} & {*scenarios}:
            return scenarios
        count, lands = len(scenarios), scenarios["goal"].isin(RUNWAYS).to_numpy()
        arrives = lands & ~scenarios["start"].isin(RUNWAYS).to_numpy()
        numbers = self._group_numbers(scenarios, rng)
        groups = pd.DataFrame(map(vars, self.groups)).iloc[numbers]
        by_group = np.array([[group.entry.get(name, 0.0) for name in ENTRIES] for group in self.groups])
        shares = by_group[numbers]
        fitting = shares if drawn else shares * suited(scenarios, airport)
        fitting = np.where(fitting.any(axis=1, keepdims=True), fitting, shares)  # or else it flies round
        entries = np.array(ENTRIES)[_choice(fitting, rng)]
        of_types = np.array([_type_shares(group.type, types) for group in self.groups])[numbers]
        theirs = {
            "group": "" if self.is_planned else groups["name"],
            "type": np.array(types.names)[_choice(of_types, rng)],
            "entry": np.where(arrives & shares.any(axis=1), entries, ""),
            "rules": groups["rules"].map(FILE_SEPARATOR.join),
            "go_around": lands & (rng.random(count) < groups["go_around"].to_numpy()),
            "sees": groups["sees"],
            "reaction": groups["reaction_s"].astype(float),
            "acuity": groups["acuity"],
            "visibility": groups["visibility_km"],
            "room": rng.uniform(*np.array(groups["room"].tolist()).T),
            "runway_gap": rng.uniform(*np.array(groups["runway_gap_s"].tolist()).T),
        }
        seated = scenarios.assign(**{name: _filled(scenarios, name, each) for name, each in theirs.items()})
        usual = np.where(seated["sees"] == "eyes", REACTION_S, 0.0)
        seated = rolling_on(seated.assign(reaction=_filled(seated, "reaction", usual)), airport)
        return placed_for_entries(seated, rng, airport) if drawn else seated

    def _group_numbers(self, scenarios: pd.DataFrame, rng: np.random.Generator) -> NDArray:
        """(N,): the group that each row names, or else one that is drawn by the groups' shares."""
        drawn = _choice(np.tile([group.share for group in self.groups], (len(scenarios), 1)), rng)
        names = pd.Index([group.name for group in self.groups])
        named = names.get_indexer(scenarios.get("group", [""] * len(scenarios)))
        return np.where(named >= 0, named, drawn)

    def chances(self, scenarios: pd.DataFrame, name: str) -> NDArray:
        """(N,): one of a `Group`'s chances, for rows that have been seated."""
        return scenarios["group"].map({group.name: getattr(group, name) for group in self.groups}).to_numpy()

    def record(self) -> dict[str, Any]:
        """The population as run.json stores it."""
        return asdict(self)

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Population:
        groups = tuple(Group(**group) for group in record["groups"])
        return cls(groups, tuple(AircraftType(**each) for each in record["own_types"]))


def _choice(weights: NDArray, rng: np.random.Generator) -> NDArray:
    """Draw a column for each row of `weights` (N, choices). Where they are all 0, it is the first."""
    totals = weights.cumsum(axis=1)
    return (totals < rng.random((len(totals), 1)) * totals[:, -1:]).sum(axis=1)


def _type_shares(name: str, types: TypeChoice) -> Sequence[float]:
    shares = MIXED if name == "mixed" else {name: 1.0}
    return [shares.get(each, 0.0) for each in types.names] if name else types.shares


def _filled(scenarios: pd.DataFrame, name: str, values: ArrayLike) -> NDArray:
    """A column of `scenarios`, with `values` where it is absent or blank."""
    values = np.broadcast_to(values, len(scenarios))
    if name not in scenarios:
        return values
    return np.where(scenarios[name].isna() | (scenarios[name] == ""), values, scenarios[name])


_KEYS = [each.name for each in fields(Group)]


def read_population(path: str | Path) -> Population:
    """Read a file. If its shares add up to less than 1, the rest is planned traffic."""
    groups, own_types = dict[str, Group](), dict[str, AircraftType]()
    for number, section in enumerate(read_section(path, ["group"], FORMAT).sections("group", _KEYS), start=1):
        group = _group(section, section.text("name", f"group {number}"), _type(section, own_types))
        if groups.setdefault(group.name, group) is not group:
            raise InputError(f"{section.where('name')}: two groups are called {group.name[:40]!r}")
    total = sum(group.share for group in groups.values())
    if not total:
        raise InputError(f"{path}: every group's share is 0")
    if total < 1 - ROUNDING:
        rest = groups.get(PLANNED, Group(share=0.0))
        groups[PLANNED] = replace(rest, share=rest.share + 1 - total)
    return Population(tuple(groups.values()), tuple(own_types.values()))


def population_text(population: Population) -> str:
    """A file that `read_population` reads, with each key that differs from its default."""
    lines = [f"format = {FORMAT}"]
    for group in population.groups:
        stated = {key: value for key, value in vars(group).items() if value != getattr(Group(share=0), key)}
        lines += ["", "[[group]]", *(f"{key} = {_toml(value)}" for key, value in stated.items())]
    return "\n".join(lines) + "\n"


def _group(section: Section, name: str, aircraft: str) -> Group:
    stated: dict[str, Any] = {
        key: (section.span if key in _RANGES else section.number)(key, limits)
        for key, limits in (_LIMITS | dict.fromkeys(_CHANCES, (0, 1))).items()
        if key in section
    }
    for file in section.files("rules"):
        if not Path(file).is_file() or FILE_SEPARATOR in file:
            cause = f"has a {FILE_SEPARATOR!r} in its path" if FILE_SEPARATOR in file else "is no file"
            raise InputError(f"{section.where('rules')}: {file} {cause}")
    share, sees = section.number("share", (0, MOST_SHARE)), section.choice("sees", SEES)
    return Group(name, share, aircraft, _entries(section), section.files("rules"), sees, **stated)


def _entries(section: Section) -> dict[str, float]:
    if not section.has_table("entry"):
        return {section.choice("entry", ENTRIES): 1.0} if "entry" in section else {}
    table = section.section("entry", ENTRIES, "the share of each entry")
    shares = {name: table.number(name, (0, MOST_SHARE)) for name in ENTRIES if name in table}
    if not any(shares.values()):
        raise InputError(f"{section.where('entry')}: no entry has a share")
    return shares


def _type(section: Section, own_types: dict[str, AircraftType]) -> str:
    """The name of the group's type. One that comes from a file is added to `own_types`."""
    if (name := section.text("type", "").lower()) in ("", "mixed", *MIXED):
        return name
    file = "".join(section.files("type"))
    if not Path(file).is_file():
        advice = did_you_mean(name, [*MIXED, "mixed"])
        raise InputError(f"{section.where('type')}: {name[:40]!r} is no type or file; {advice}")
    own = read_type(file)
    if own.name in MIXED or own_types.setdefault(own.name, own) != own:
        raise InputError(f"{section.where('type')}: another type is called {own.name!r}; rename it in {file}")
    return own.name


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {share}" for key, share in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)
