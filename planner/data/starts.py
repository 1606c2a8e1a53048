"""The `dataset` scenarios: fly each recorded arrival and departure again."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.data.flights import Flight
from planner.flight.airport import RING_KM, Airport, sector_of
from planner.flight.scenarios import NEAREST_ARRIVAL_KM, scenario_table

__all__ = ["recorded_scenarios"]

HEADING_SECONDS = 8


def recorded_scenarios(flights: Iterable[Flight], airport: Airport) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A scenario for each arrival and departure, in calm air; and those that cannot be graded.

    The second table also has a `reason`. Its episodes are numbered on from the first's.
    """
    starts = pd.DataFrame(
        [_start(flight, airport) for flight in flights if flight.kind != "circuit"],
        columns=["x", "y", "height", "heading", "start", "goal", "reason"],
    )
    starts = starts.sort_values("reason", key=lambda reason: reason != "", kind="stable", ignore_index=True)
    reason = starts.pop("reason").astype("str")
    table = scenario_table(**starts.to_dict("series"))
    return table[reason == ""], table.assign(reason=reason)[reason != ""].reset_index(drop=True)


def _start(flight: Flight, airport: Airport) -> tuple[float, float, float, float, str, str | None, str]:
    if flight.kind == "departure":
        end = airport.end(flight.runway)
        return end.threshold_x, 0.0, 0.0, end.heading, flight.runway, flight.sector, ""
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
