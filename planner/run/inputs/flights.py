"""The inputs of a run of flights."""

import hashlib
import math
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from planner.airports import airport_record, with_terrain
from planner.data.dataset import choose_airport, load_dataset
from planner.data.flights import find_flights
from planner.data.population import count_mix, recorded_population
from planner.data.starts import recorded_scenarios
from planner.errors import InputError, did_you_mean
from planner.flight.airport import Airport
from planner.flight.costs import COSTS
from planner.flight.crowds import crowd
from planner.flight.day import day_scenarios, flights_a_day, peopled
from planner.flight.dynamics import Dynamics
from planner.flight.idle import idle_rules
from planner.flight.mix import Mix
from planner.flight.piloted.types import DEFAULT, MIXED, AircraftType, TypeChoice, choose_types
from planner.flight.population import PLANNED, SHIPPED, Population, read_population
from planner.flight.rulebook import Rulebook, read_rulebook
from planner.flight.scenario_file import STRONGEST_WIND, read_scenarios
from planner.flight.scenarios import (
    CHOICES,
    FILE_SEPARATOR,
    circuit_scenarios,
    clear_of_terrain,
    into_wind,
    paper_scenarios,
    random_scenarios,
)
from planner.flight.vocabulary import stored_legs
from planner.policies.model import Model, blaming, load_model, shipped_model
from planner.results.layout import RUN_FILE, read_run_file
from planner.results.location import locate
from planner.run.inputs.common import DRAWN_EPISODES, Inputs
from planner.settings.run import DAY_HOURS, DAY_RATE, RunSettings
from planner.simulator import simulator_for
from planner.stl import Formula
from planner.stl.idle import Idle
from planner.task.scenarios import repeat_to

DRAWN = {"paper": paper_scenarios, "random": random_scenarios, "circuits": circuit_scenarios}
MOST_DAY_FLIGHTS = 10_000
"""The most flights in one day. One worker flies a day, and after a kill flies it again from its start."""


class FlightInputs(Inputs):
    """Its scenarios are days of traffic, a list from a file or from recorded flights, or drawn one by one."""

    def __init__(
        self,
        settings: RunSettings,
        airport: Airport | None = None,
        rulebook: Rulebook | None = None,
        types: TypeChoice | None = None,
        mix: Mix | None = None,
        population: Population | None = None,
    ) -> None:
        """A replay passes the other arguments, in place of the files that the settings name."""
        super().__init__(settings)
        airport = airport or choose_airport(settings.airport, settings.data)
        self.airport = airport if airport.terrain else with_terrain(airport, settings.terrain)
        self._source = str(settings.scenarios or ("dataset" if settings.data else "random"))
        self._recorded = self._source == "dataset" or (self._source == "circuits" and bool(settings.data))
        self._population = population or _chosen_population(settings, self.airport)
        self.types = (types or choose_types(settings.type or DEFAULT)).knowing(self._population.own_types)
        self._wind = _steady_wind(settings.wind)
        self._simulator = settings.simulator and simulator_for(self.types)
        self._check_recorded_flags()
        self._hours, self._rate = settings.hours or DAY_HOURS, settings.rate or DAY_RATE
        self._mix = self._read_mix(mix)
        """The kinds of flight that a day holds. It is None unless the scenarios are days."""
        if settings.data and not (self._recorded or self._mix):
            load_dataset(settings.data, self.airport)  # so that a wrong path never passes in silence
        drawn = self._mix or (self._source in DRAWN and not self._recorded)
        self._listed = None if drawn else self._read_scenarios()
        named = FILE_SEPARATOR.join(self._stated("rules")).split(FILE_SEPARATOR)
        self.rulebook = rulebook or read_rulebook(
            self.airport,
            settings.rules,
            settings.replace_rules,
            settings.zones,
            settings.watch,
            legs=stored_legs(self._resumed_record()),
            for_some=[*self._population.rule_files, *filter(None, named)],
        )
        if settings.aircraft > 1:
            self._check_room()

    @property
    def episodes(self) -> int:
        listed = None if self._listed is None else self._listed["episode"].nunique()
        return self.settings.episodes or listed or (1 if self._mix else DRAWN_EPISODES)

    @property
    def flights_each(self) -> int | None:
        return flights_a_day(self._hours, self._rate) if self._mix else None

    @property
    def watched(self) -> Mapping[str, Formula]:
        return self.rulebook.watched

    @property
    def lists_episodes(self) -> bool:
        return self._listed is not None and self.settings.aircraft == 1

    def idle_rules(self) -> dict[str, Idle]:
        settings = self.settings
        count = 1 if self._mix else DRAWN_EPISODES // settings.aircraft
        scenarios = self.draw(self.episodes if self.lists_episodes else count, np.random.default_rng(0))
        fastest = max(each.top for each in self._types_flown(scenarios))
        calm = not (settings.gust or settings.simulator)
        alone = scenarios["episode"].is_unique and settings.traffic != "replay"
        return idle_rules(self.rulebook, self.airport, scenarios, fastest, calm, alone)

    def starting_model(self) -> Model:
        """A run that named none resumes with the shipped model that it began with."""
        settings = self.settings
        if settings.model:
            return self.model(settings.model)
        if self.network:
            raise InputError("--network needs its --model, which `planner learn --network` makes")
        resumed = self._resumed_record()
        return shipped_model(resumed.get("model")) if resumed else load_model()

    def model(self, file: str | Path) -> Model:
        return load_model(file, self.network.cls if self.network else None)

    def model_in(self, content: dict[str, Any]) -> Model:
        return Model.from_content(content, self.network.cls if self.network else None)

    def _resumed_record(self) -> dict[str, Any]:
        """The run.json of the run that these settings resume, which is empty for a new run."""
        resuming = self.settings.resume and (locate(self.settings.out) / RUN_FILE).is_file()
        return read_run_file(locate(self.settings.out)) if resuming else {}

    def _scenarios(self, first: int, end: int, rng: np.random.Generator) -> pd.DataFrame:
        return self._in_surroundings(self._block(first, end, rng))

    def _in_surroundings(self, block: pd.DataFrame) -> pd.DataFrame:
        """Add the run's terrain, weather and simulator to these scenarios."""
        if self._listed is None:
            block = clear_of_terrain(block, self.airport)
        if "rules" in block:
            block["rule_files"] = block["rules"].map(cache(self.rulebook.rule_files))
        if self._wind:
            block["wind_x"], block["wind_y"] = self._wind
        if self.settings.gust:
            block["gust"] = self.settings.gust
        if self.settings.simulator:
            block["simulator"] = self.settings.simulator
        return block

    def _description(self) -> dict[str, Any]:
        listed = None if self._listed is None else hashlib.sha256(self._listed.to_csv().encode()).hexdigest()
        return {
            **self.rulebook.record(),
            "airport": airport_record(self.airport),
            "costs": COSTS._asdict(),
            "inputs": {
                "scenarios": self._source,
                "scenarios_sha256": listed,
                "own_type": self.types.record(),
                **({"simulator": self._simulator} if self._simulator else {}),
                **({"mix": self._mix.record()} if self._mix else {}),
                **({} if self._population.is_planned else {"population": self._population.record()}),
            },
        }

    def check_flyable(self, dynamics: Dynamics) -> None:
        """Refuse what these dynamics, or the aircraft types, cannot do."""
        listed, settings = self._listed, self.settings
        if dynamics.touches_down:
            for each in self._types_flown(listed):
                each.check_fits(self.airport)
            return
        lists_circuits = listed is not None and (listed["start"] == listed["goal"]).any()
        asked = {
            "--type": settings.type or any(self._stated("type")),
            "--simulator": settings.simulator,
            "--typical-pilot": settings.typical_pilot,
            "a circuit": self._source == "circuits" or lists_circuits,
            "--population": not self._population.is_planned,
            **{f"the column {name}": self._stated(name) for name in CHOICES if name != "type"},
            "--scenarios day": self._mix,
        }
        if what := next(filter(asked.get, asked), None):
            raise InputError(
                f"{what} needs a model of piloted aircraft, and {settings.model} flies primitives"
            )

    def _types_flown(self, scenarios: pd.DataFrame | None) -> list[AircraftType]:
        """The aircraft types that the scenarios name or may draw, corrected for the airport's air."""
        named = {""} if scenarios is None else set(scenarios.get("type", [""]))
        if "" in named:
            of_groups = {group.type for group in self._population.groups}
            named = named - {""} | of_groups | {*(MIXED if "mixed" in of_groups else ())}
        shares = zip(self.types.at(self.airport).types, self.types.shares, strict=True)
        return [each for each, share in shares if each.name in named or (share and "" in named)]

    def _stated(self, column: str) -> set[Any]:
        """The values that a scenario file has in one of its optional columns."""
        return set() if self._listed is None else set(self._listed.get(column, ()))

    def _seated(self, scenarios: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        """Give each flight a group of the population, and so its aircraft type and its way of flying."""
        return self._population.seat(scenarios, self.types, rng, self.airport, drawn=self._listed is None)

    def _block(self, first: int, end: int, rng: np.random.Generator) -> pd.DataFrame:
        if self._mix:
            days = (self._day(self._mix, rng).assign(episode=number) for number in range(first, end))
            return pd.concat(days, ignore_index=True)
        aircraft, draw = self.settings.aircraft, self._draw
        if self._listed is not None and aircraft == 1:
            return self._seated(repeat_to(self._listed, self.episodes, slice(first, end)), rng)
        block = draw(end - first, rng) if aircraft == 1 else crowd(draw, end - first, aircraft, rng)
        return block.assign(episode=block["episode"] + first)

    def _draw(self, count: int, rng: np.random.Generator) -> pd.DataFrame:
        """Draw `count` lone flights, from the list if there is one."""
        if self._listed is None:
            wind_x, _ = self._wind or (0.0, 0.0)
            flights = into_wind(DRAWN[self._source](count, rng, self.airport), wind_x, self.airport)
        else:
            flights = self._listed.iloc[rng.integers(len(self._listed), size=count)].reset_index(drop=True)
        return self._seated(flights, rng)

    def _day(self, mix: Mix, rng: np.random.Generator) -> pd.DataFrame:
        day = day_scenarios(mix, self._hours, self._rate, self._days_wind(mix, rng), rng, self.airport)
        return peopled(day, self._population, self.types, self._hours, rng, self.airport)

    def _days_wind(self, mix: Mix, rng: np.random.Generator) -> tuple[float, float]:
        if self.settings.wind == "recorded":
            return mix.winds[rng.integers(len(mix.winds))]
        return self._wind or (0.0, 0.0)

    def _check_recorded_flags(self) -> None:
        settings = self.settings
        for flag, asked, possible in (
            ("--wind recorded", settings.wind == "recorded", self._recorded or self._source == "day"),
            ("--traffic replay", settings.traffic == "replay", self._recorded),
        ):
            if asked and not possible:
                raise InputError(f"{flag} needs --data and its recorded starts, not {self._source}")
            if asked and settings.aircraft > 1:
                raise InputError(f"{flag} belongs to one recorded pilot, so --aircraft must be 1")

    def _read_mix(self, stored: Mix | None) -> Mix | None:
        """Check the flags of a day, and take its mix from the data, or else from the model."""
        settings = self.settings
        if self._source != "day":
            if settings.hours or settings.rate:
                raise InputError(f"--{'hours' if settings.hours else 'rate'} needs --scenarios day")
            return None
        if settings.aircraft > 1:
            raise InputError("--aircraft does not go with --scenarios day; --rate says how busy it is")
        if (count := flights_a_day(self._hours, self._rate)) > MOST_DAY_FLIGHTS:
            asked = f"--hours {self._hours:g} at --rate {self._rate:g} is {count:,} flights"
            raise InputError(f"{asked}, and a day holds {MOST_DAY_FLIGHTS:,}; fly more days with --episodes")
        if stored or not settings.data:
            return stored or learned_mix(self.starting_model(), str(settings.model))
        if not (flights := find_flights(load_dataset(settings.data, self.airport).scenes, self.airport)):
            raise InputError(f"{settings.data}: no flight in it uses the runway, so it gives a day no mix")
        return count_mix(flights)

    def _check_room(self) -> None:
        """Draw a few episodes, so that starts which leave no room for `--aircraft` are refused at once."""
        if self._listed is not None and self._listed["episode"].duplicated().any():
            raise InputError(f"{self._source}: its episodes already have several aircraft; drop --aircraft")
        self._block(0, min(self.episodes, DRAWN_EPISODES), np.random.default_rng(0))

    def _read_scenarios(self) -> pd.DataFrame | None:
        source, settings = self._source, self.settings
        if not self._recorded:
            if source.isalpha() and not Path(source).exists():
                names = ["dataset", "day", *DRAWN]
                raise InputError(f"--scenarios {source} is no file or set; {did_you_mean(source, names)}")
            groups = [] if self._population.is_planned else [each.name for each in self._population.groups]
            return read_scenarios(source, self.airport, self.types.names, groups)
        if settings.data is None:
            raise InputError("--scenarios dataset needs --data")
        flights = find_flights(load_dataset(settings.data, self.airport, split="test").scenes, self.airport)
        scenarios, self.skipped = recorded_scenarios(
            flights,
            self.airport,
            wind=settings.wind == "recorded",
            traffic=settings.traffic == "replay",
            circuits=source == "circuits",
        )
        if not scenarios.empty:
            return scenarios
        kind = "circuit" if source == "circuits" else "arrival or departure"
        lack = f"{settings.data}: no recorded {kind} to fly again"
        if settings.scenarios or settings.wind == "recorded" or settings.traffic == "replay" or not flights:
            raise InputError(f"{lack}; try --scenarios random")
        print(f"{lack}, so the scenarios are random.", file=sys.stderr)
        self._source = "random"
        return None


def learned_mix(model: Model, name: str) -> Mix:
    """The mix of the model's training data. A model from before cards held one gets the shipped model's."""
    with blaming(name):
        return Mix.from_record(model.card.get("mix") or load_model().card["mix"])


def _chosen_population(settings: RunSettings, airport: Airport) -> Population:
    choice, names = str(settings.population), [PLANNED, "recorded"]
    if choice == PLANNED:
        return Population()
    if choice == "recorded":
        return recorded_population(settings.data, airport) if settings.data else read_population(SHIPPED)
    if choice.isalpha() and not Path(choice).exists():
        raise InputError(f"--population {choice} is no file or population; {did_you_mean(choice, names)}")
    return read_population(choice)


def _steady_wind(text: str | None) -> tuple[float, float] | None:
    """The wind that `--wind` gives to all scenarios, or None where each keeps its own."""
    if text is None or text == "recorded":
        return None
    try:  # from Python or TOML, it may have been a pair
        x, y = map(float, ("0,0" if text == "calm" else text).strip("()[] ").split(","))
    except ValueError:
        raise InputError(f"--wind must be calm, recorded, or X,Y in m/s such as -5,0, not {text!r}") from None
    if not math.hypot(x, y) <= STRONGEST_WIND:
        raise InputError(f"--wind {text} is over the limit of {STRONGEST_WIND:g} m/s")
    return x, y
