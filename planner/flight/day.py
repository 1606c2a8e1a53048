"""Days of traffic: arrivals, departures and circuits that come at random times."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.flight.airport import RUNWAYS, SECTOR_DEGREES, SECTORS, Airport, sector_bearing
from planner.flight.entries import placed_for_entries
from planner.flight.mix import Mix
from planner.flight.piloted.types import TypeChoice
from planner.flight.population import Population
from planner.flight.scenarios import (
    ROLLS_ON_KM,
    first_of_visit,
    inbound,
    rolling_on,
    scenario_table,
    threshold_starts,
)
from planner.units import HOUR_S

TICK_S = 10
"""Flights are due at whole moves, so that a day's aircraft decide in one batch."""
LEAST_CIRCUITS = 0.1  # the least share of a day's flights that are circuits
ENTRY_KM = 7.4
"""Arrivals appear at 4 NM. From the ring itself, a slow aircraft would have no time left to give way."""
ENTRY_HEIGHTS_KM = (0.33, 0.55)
ENTRY_SWING = 15.0
"""Degrees by which an arrival may point past the field."""
LONGEST_VISIT = 10
"""The most flights in a visit, which is one aircraft's series of touch-and-goes."""
CIRCUIT_S = 300
"""About how long a circuit takes."""
LIGHT_TAILWIND = 2.5
"""In a wind along the runway of more than this many m/s, nobody uses the other end."""
ARRIVAL, DEPARTURE, CIRCUIT = range(3)


def flights_a_day(hours: float, rate: float) -> int:
    return max(round(hours * rate), 1)


def day_scenarios(
    mix: Mix, hours: float, rate: float, wind: tuple[float, float], rng: np.random.Generator, airport: Airport
) -> pd.DataFrame:
    """One episode, with `rate` flights an hour on one runway, and a column `day`."""
    count = flights_a_day(hours, rate)
    runway = np.full(count, rng.choice(RUNWAYS, p=mix.runways(wind[0])))
    kinds = rng.permutation(_kinds(mix.kinds(), count, rng))
    origins, exits = (rng.choice(SECTORS, count, p=mix.sectors(runway[0], side)) for side in (True, False))
    arrivals = inbound(
        bearing=np.array(list(map(sector_bearing, origins)))
        + rng.uniform(-0.499, 0.499, count) * SECTOR_DEGREES,
        distance=ENTRY_KM,
        height=rng.uniform(*ENTRY_HEIGHTS_KM, count),
        swing=rng.uniform(-ENTRY_SWING, ENTRY_SWING, count),
    )
    departures = threshold_starts(runway, airport)
    table = scenario_table(
        start=np.where(kinds == ARRIVAL, origins, runway),
        goal=np.where(kinds == DEPARTURE, exits, runway),
        episode=0,
        aircraft=np.arange(count),
        t=np.sort(rng.uniform(0, HOUR_S * hours, count)) // TICK_S * TICK_S,
        wind_x=wind[0],
        wind_y=wind[1],
        **{name: np.where(kinds == ARRIVAL, arrivals[name], departures[name]) for name in arrivals},
    )
    return table.assign(day=True)


def peopled(
    day: pd.DataFrame,
    population: Population,
    types: TypeChoice,
    hours: float,
    rng: np.random.Generator,
    airport: Airport,
) -> pd.DataFrame:
    """Give the flights of a `day` the pilots and the habits of a `population`.

    Some flights are chained into visits, some go around, and some use the other end of the runway.
    """
    if population.is_planned:
        return day
    day = population.seat(day, types, rng, airport, drawn=True)
    # Only a type that can take off in what is left of the runway may touch and go.
    roomy = [each.name for each in types.at(airport).types if ROLLS_ON_KM + each.roll_km < airport.runway_km]
    visits = _visits(day, population.chances(day, "touch_and_go") * day["type"].isin(roomy).to_numpy(), rng)
    # A long visit begins early enough to end within the day.
    sizes, firsts = np.array(list(map(len, visits))), [visit[0] for visit in visits]
    times = day["t"].to_numpy()[firsts] * (1 - (sizes - 1) * CIRCUIT_S / (HOUR_S * hours)).clip(min=0)
    day.loc[firsts, "t"] = (times // TICK_S * TICK_S).astype(int)
    in_order = [visits[number] for number in np.argsort(times, kind="stable")]
    day = day.iloc[np.concatenate(in_order)].reset_index(drop=True)
    day["touch_and_go"] = [row != visit[-1] for visit in in_order for row in visit]
    day = rolling_on(day.assign(aircraft=day.index), airport)
    day["go_around"] = day["goal"].isin(RUNWAYS) & (
        rng.random(len(day)) < population.chances(day, "go_around")
    )

    # A pilot who uses the other end does so for the whole visit.
    contrary = (rng.random(len(day)) < population.chances(day, "other_runway"))[first_of_visit(day)]
    contrary &= day["wind_x"].abs().to_numpy() <= LIGHT_TAILWIND
    places = ["start", "goal"]
    day.loc[contrary, places] = day.loc[contrary, places].replace(
        dict(zip(RUNWAYS, RUNWAYS[::-1], strict=True))
    )
    rolls = day["start"].isin(RUNWAYS).to_numpy()
    for name, values in threshold_starts(day["start"].to_numpy(str)[rolls], airport).items():
        day.loc[rolls, name] = values
    return placed_for_entries(rolling_on(day, airport), rng, airport)


def _visits(day: pd.DataFrame, chances: NDArray, rng: np.random.Generator) -> list[list[int]]:
    """The rows of each visit. A take-off follows each landing with the chance of the visit's first row."""
    rolls, lands = (day[place].isin(RUNWAYS).to_numpy() for place in ("start", "goal"))
    arrivals, take_offs = (rng.permutation(np.flatnonzero(each)).tolist() for each in (~rolls, rolls))
    visits, luck = [], rng.random(len(day))
    while arrivals or take_offs:
        visit = [(arrivals or take_offs).pop()]
        visits.append(visit)
        while (
            lands[visit[-1]]
            and luck[visit[-1]] < chances[visit[0]]
            and take_offs
            and len(visit) < LONGEST_VISIT
        ):
            visit.append(take_offs.pop())
    return visits


def _kinds(shares: NDArray, count: int, rng: np.random.Generator) -> NDArray:
    """ARRIVAL, DEPARTURE or CIRCUIT for `count` flights, as near to `shares` as whole numbers allow."""
    circuits = max(int(shares[CIRCUIT] * count + rng.random()), int(np.ceil(LEAST_CIRCUITS * count)))
    arriving = shares[ARRIVAL] / max(shares[ARRIVAL] + shares[DEPARTURE], 1e-9)
    arrivals = int(arriving * (count - circuits) + rng.random())
    return np.repeat([ARRIVAL, DEPARTURE, CIRCUIT], [arrivals, count - circuits - arrivals, circuits])
