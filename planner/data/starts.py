"""The `dataset` scenarios: fly each recorded arrival and departure again."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.data.flights import RecordedFlight, other_aircraft, recording
from planner.flight.airport import RING_KM, Airport, sector_of
from planner.flight.scenario_file import STRONGEST_WIND, begins_at_goal
from planner.flight.scenarios import NEAREST_ARRIVAL_KM, scenario_table
from planner.flight.separation import Recording, Track, closeness

HEADING_SECONDS = 8


def recorded_scenarios(
    flights: Iterable[RecordedFlight],
    airport: Airport,
    *,
    wind: bool = False,
    traffic: bool = False,
    circuits: bool = False,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Two tables of scenarios: those to fly, and those that cannot be graded, each with its `reason`.

    There is a scenario for each arrival and departure or, with `circuits`, for each circuit. Each flies alone
    in calm air, unless it is given its recorded `wind`, or its `traffic` in a column `recording`. The second
    table's episodes are numbered on from the first's.
    """
    flights = [flight for flight in flights if (flight.kind == "circuit") == circuits]
    starts = pd.DataFrame(
        [_start(flight, airport) for flight in flights],
        columns=["x", "y", "height", "heading", "start", "goal", "reason"],
    )
    starts.loc[begins_at_goal(starts, airport), "reason"] = "first seen at its goal"
    if wind:
        starts[["wind_x", "wind_y"]] = np.reshape([flight.wind for flight in flights], (-1, 2))
        too_strong = np.hypot(starts["wind_x"], starts["wind_y"]) > STRONGEST_WIND
        starts.loc[too_strong, "reason"] = f"the wind is over {STRONGEST_WIND:g} m/s"
    if traffic:
        starts["recording"] = list(map(recording, flights, other_aircraft(flights, airport)))
        positions = starts[["x", "y", "height"]].to_numpy(np.float32)
        too_close = np.fromiter(map(_begins_too_close, positions, starts["recording"]), bool)
        starts.loc[(starts["reason"] == "") & too_close, "reason"] = "begins too close to another aircraft"
    starts = starts.sort_values("reason", key=lambda reason: reason != "", kind="stable", ignore_index=True)
    reason = starts.pop("reason").astype("str")
    table = scenario_table(**starts.to_dict("series"))
    flown = table.assign(recording=starts["recording"]) if traffic else table
    return flown[reason == ""], table.assign(reason=reason)[reason != ""].reset_index(drop=True)


def _begins_too_close(position: NDArray, traffic: Recording) -> bool:
    return closeness(Track(0, position[np.newaxis]), traffic.tracks).losses > 0


def _start(flight: RecordedFlight, airport: Airport) -> tuple[float, float, float, float, str, str, str]:
    """The scenario's x, y, height, heading, start and goal, and the reason to skip it, if there is one."""
    if flight.kind != "arrival":
        end = airport.end(flight.runway)
        return end.threshold_x, 0.0, 0.0, end.heading, flight.runway, flight.sector or flight.runway, ""
    # Flights are stored as float32: name and judge the start as it will be read back.
    x, y, height = flight.path[0].astype(np.float32).tolist()
    sector = str(sector_of(x, y))
    return x, y, height, _first_heading(flight.path), sector, flight.runway, _why_skipped(x, y, height)


def _first_heading(path: NDArray) -> float:
    """The direction of the median step, which one wild position cannot turn."""
    dx, dy = np.median(np.diff(path[: HEADING_SECONDS + 1, :2], axis=0), axis=0)
    return float(np.degrees(np.arctan2(dy, dx)))


def _why_skipped(x: float, y: float, height: float) -> str:
    distance = np.hypot(x, y)
    if distance < NEAREST_ARRIVAL_KM:
        return f"first seen under {NEAREST_ARRIVAL_KM:g} km from the origin"
    if distance > RING_KM:
        return f"first seen outside the {RING_KM:g} km ring"
    return "first seen on the ground" if height <= 0 else ""
