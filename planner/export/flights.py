"""Put a run's flights on the Earth and on a calendar, a few episodes at a time."""

import os
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

import numpy as np
from tqdm import tqdm

from planner.airports import to_globe
from planner.errors import InputError
from planner.export.writers import FIRST_MOMENT, WRITERS, GlobeTrack
from planner.files.atomic import check_writable, replacing
from planner.files.urls import refuse_url
from planner.flight.airport import RUNWAYS, Airport, sector_bearing
from planner.flight.projection import runway_bearing
from planner.results.flown import StoredFlight, read_flights
from planner.results.location import Remote
from planner.results.runs import Run

PAUSE_S = 120
"""The pause between episodes. They take turns, so that aircraft that never met do not seem to collide."""
EPISODES_AT_ONCE = 1024

_FACTS = (
    "episode",
    "aircraft",
    "planned",
    "start",
    "goal",
    "outcome",
    "success",
    "stl_satisfied",
    "stl_robustness",
)


def export_run(
    run: str | os.PathLike[str] | Remote,
    out: str | os.PathLike[str],
    iteration: int | None = None,
    episodes: Iterable[int] | None = None,
) -> int:
    """Write one iteration, by default the last, in the format of `out`'s suffix. Returns how many flights."""
    refuse_url(out := Path(out))
    if out.suffix.lower() not in WRITERS:
        raise InputError(f"{out}: the name must end in one of {', '.join(WRITERS)}, to say the format")
    check_writable(out)
    stored = Run(run)
    airport, iteration = stored.airport, stored.last if iteration is None else iteration
    known = set(stored.table("episodes", ["episode"], iteration)["episode"])
    wanted = known if episodes is None else set(episodes)
    if wanted - known:
        raise stored.no_such_episode(min(wanted - known), iteration)
    count = 0

    def flights() -> Iterator[GlobeTrack]:
        nonlocal count
        for flight, clock in _on_the_calendar(stored, iteration, sorted(wanted)):
            count += 1
            yield _on_the_globe(flight, clock, airport)

    with replacing(out) as temporary:
        WRITERS[out.suffix.lower()](flights(), temporary)
    return count


def _on_the_calendar(run: Run, iteration: int, episodes: list[int]) -> Iterator[tuple[StoredFlight, int]]:
    """Yield each flight, with the second after `FIRST_MOMENT` at which its episode begins."""
    clock, firsts = 0, range(0, len(episodes), EPISODES_AT_ONCE)
    for first in tqdm(firsts, "exporting", leave=False, delay=2, disable=None):
        flights = read_flights(run, iteration, episodes[first : first + EPISODES_AT_ONCE], replayed=True)
        for together in (list(group) for _, group in groupby(flights, lambda each: each.row["episode"])):
            yield from ((flight, clock) for flight in together)
            clock += max(int(flight.track.t[-1]) for flight in together) + PAUSE_S


def _on_the_globe(flight: StoredFlight, clock: int, airport: Airport) -> GlobeTrack:
    t, (x, y, height) = flight.track.t.astype(float) + clock, flight.track.path.T.astype(float)
    along, across, climb = (1000 * np.gradient(km, t) if len(t) > 1 else 0 * t for km in (x, y, height))
    latitude, longitude = to_globe(airport, x, y)
    known = flight.row | {"planned": flight.track.planned}
    return GlobeTrack(
        {name: known[name] for name in _FACTS if name in known},
        FIRST_MOMENT + t.astype("timedelta64[s]"),
        latitude.round(7),
        longitude.round(7),
        altitude=1000 * (height + airport.elevation_km),
        speed=np.hypot(along, across),
        track=(runway_bearing(airport) - np.degrees(np.arctan2(across, along))) % 360,
        climb=climb,
        scored_on=_scored_on(flight, airport),
    )


def _scored_on(flight: StoredFlight, airport: Airport) -> dict[str, object]:
    """Gather what `planner check` needs to come to the run's verdicts. A replayed aircraft has no kind."""
    track, start, goal = flight.track, flight.row.get("start"), flight.row.get("goal", "")
    t, x, y, height, wind_x, wind_y = np.column_stack([track.t, track.path, track.wind]).T.astype(float)
    signals = {"t": t, "x": x, "y": y, "height": height, "wind_x": wind_x, "wind_y": wind_y}
    signals |= {"agl": height - airport.ground(x, y), "separation": flight.separation().astype(float)}
    kind, runway, signals["outbound"] = None, None, 0 * t
    if goal in RUNWAYS:
        kind, runway = "circuit" if start == goal else "arrival", goal
    elif start:
        kind, runway = "departure", start if start in RUNWAYS else None
        bearing = np.radians(sector_bearing(goal))
        signals["outbound"] = x * np.cos(bearing) + y * np.sin(bearing)
    return {"airport": airport.name, "kind": kind, "runway": runway, **signals}
