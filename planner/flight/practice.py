"""The scenarios on which a model is trained by self-play, and tested. None comes from recorded test data."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.flight.airport import RUNWAYS, Airport, sector_of
from planner.flight.crowds import crowd
from planner.flight.day import day_scenarios
from planner.flight.entries import ENTRIES, Entry, placed_for_entries
from planner.flight.mix import Mix
from planner.flight.runway import RUNWAY_S
from planner.flight.scenarios import circuit_scenarios, clear_of_terrain, random_scenarios
from planner.flight.state import USUAL_ROOM

AWKWARD_SHARE, CIRCUIT_SHARE, WINDY_SHARE = 0.5, 0.1, 0.5
CAUTIOUS_SHARE = 0.1
"""The share of the episodes in traffic whose pilots like more room than usual."""
OTHER_WAYS_SHARE = 0.12  # the share of arrivals that join by another entry, or go around
BUSY_RATE, SHORT_DAY_S = 45, 900
"""The flights an hour of a practice day, and its length."""
WIND = 3.0
"""The wind's standard deviation on each axis, in m/s."""
MOST_WIND = 5.0
"""The strongest wind on each axis, in m/s. Every built-in type may land in it, on either runway."""


def practice_scenarios(
    count: int,
    rng: np.random.Generator,
    airport: Airport,
    circuits: bool = False,
    awkward_share: float = AWKWARD_SHARE,
) -> pd.DataFrame:
    """`random` scenarios, each one distinct, where some arrivals start awkwardly.

    Those start anywhere, also very high or low and on any heading, so that the model learns to
    recover from what a recorded start or a user's rule may lead to.
    """
    scenarios = random_scenarios(count, rng, airport)
    arriving = scenarios["goal"].isin(RUNWAYS).to_numpy()
    askew = rng.uniform(-2, 2, count)  # degrees by which a take-off points off the centreline

    distance, bearing = rng.uniform(0.5, 8.3, count), rng.uniform(-180, 180, count)
    # Many real arrivals come straight in along the runway's line, and must break off to join the pattern.
    bearing = np.where(
        rng.random(count) < 0.2, rng.choice([0, 180], count) + rng.normal(0, 4, count), bearing
    )
    # Degrees between the heading and the way to the field.
    swing = np.where(distance < 4, rng.uniform(-180, 180, count), rng.normal(0, 35, count).clip(-100, 100))
    x, y = distance * np.cos(np.radians(bearing)), distance * np.sin(np.radians(bearing))
    awkward = pd.DataFrame(
        {
            "x": x,
            "y": y,
            "height": np.clip(0.38 * np.exp(rng.normal(0, 0.6, count)), 0.095, 1.6),
            "heading": bearing + 180 + swing,
            "start": sector_of(x, y),
        }
    )
    chosen = arriving & (rng.random(count) < awkward_share)
    scenarios.loc[chosen, awkward.columns] = awkward[chosen]
    if circuits:
        chosen = rng.random(count) < CIRCUIT_SHARE
        scenarios.loc[chosen] = circuit_scenarios(count, rng, airport)[chosen]
    scenarios["heading"] += np.where(scenarios["height"] > 0, 0, askew)
    scenarios[["wind_x", "wind_y"]] = _winds(count, rng)
    return clear_of_terrain(scenarios, airport)


def practice_crowds(
    count: int, most: int, rng: np.random.Generator, airport: Airport, circuits: bool
) -> pd.DataFrame:
    """About `count` flights, in episodes of 1 to `most` aircraft."""
    pool = practice_scenarios(count + 100 * most, rng, airport, circuits, AWKWARD_SHARE / most)
    pool = _with_other_ways(pool, rng, airport) if circuits else pool
    sizes = rng.integers(1, most + 1, max(2 * count // (most + 1), 1))
    # Any part of a crowd starts safely apart too, so one crowd makes several episodes.
    # Each episode takes its aircraft from the crowd `crowds`, of which `filled` are taken already.
    crowds, filled = np.zeros(len(sizes), int), np.zeros(len(sizes), int)
    for episode in range(1, len(sizes)):
        taken = filled[episode - 1] + sizes[episode - 1]
        is_full = taken + sizes[episode] > most
        crowds[episode], filled[episode] = crowds[episode - 1] + is_full, 0 if is_full else taken
    table = crowd(
        lambda count, rng: pool.iloc[rng.integers(len(pool), size=count)], crowds[-1] + 1, most, rng
    )
    shuffled = np.lexsort([rng.random(len(table)), table["episode"]])
    picked = (crowds * most + filled - sizes.cumsum() + sizes).repeat(sizes) + np.arange(sizes.sum())
    return _as_episodes(table.iloc[shuffled[picked]], np.arange(len(sizes)).repeat(sizes), rng)


def practice_days(count: int, mix: Mix, rng: np.random.Generator, airport: Airport) -> pd.DataFrame:
    """`count` flights in short days, of which most are about as busy as the runway can bear."""
    table = day_scenarios(mix, count / BUSY_RATE, BUSY_RATE, (0, 0), rng, airport)
    episodes, table["t"] = np.divmod(table["t"].to_numpy(), SHORT_DAY_S)
    table = _as_episodes(
        clear_of_terrain(_with_other_ways(table, rng, airport), airport), pd.factorize(episodes)[0], rng
    )
    more = _extra_caution(table["episode"].iloc[-1] + 1, rng)
    return table.assign(runway_gap=RUNWAY_S * (1 + more[table["episode"]]))


def _with_other_ways(flights: pd.DataFrame, rng: np.random.Generator, airport: Airport) -> pd.DataFrame:
    """A few arrivals join by another entry than the downwind, or go around."""
    lands, rolls = (flights[name].isin(RUNWAYS).to_numpy() for name in ("goal", "start"))
    ways = np.where(
        lands & (rng.random(len(flights)) < OTHER_WAYS_SHARE), rng.choice(ENTRIES, len(flights)), ""
    )
    goes_around = ways == ENTRIES[Entry.DOWNWIND]  # the usual entry's share of the draws goes around
    table = flights.assign(entry=np.where(rolls | goes_around, "", ways), go_around=goes_around)
    return placed_for_entries(table, rng, airport)


def _as_episodes(flights: pd.DataFrame, episodes: NDArray, rng: np.random.Generator) -> pd.DataFrame:
    """Put `flights` into these `episodes`. Each episode gets one wind, and one `room` for all its pilots."""
    table = flights.assign(episode=episodes).sort_values(["episode", "t"], kind="stable", ignore_index=True)
    table[["wind_x", "wind_y"]] = _winds(episodes[-1] + 1, rng)[episodes]
    room = USUAL_ROOM + _extra_caution(episodes[-1] + 1, rng)[episodes]
    return table.assign(aircraft=table.groupby("episode").cumcount(), room=room)


def _extra_caution(count: int, rng: np.random.Generator) -> NDArray:
    """A number for each of `count` episodes: 0 for most, and up to 1 for the CAUTIOUS_SHARE."""
    return rng.random(count) * (rng.random(count) < CAUTIOUS_SHARE)


def _winds(count: int, rng: np.random.Generator) -> NDArray:
    windy = rng.random((count, 1)) < WINDY_SHARE
    return windy * rng.normal(0, WIND, (count, 2)).clip(-MOST_WIND, MOST_WIND)
