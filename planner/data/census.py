"""Count what a data set holds."""

from __future__ import annotations

from collections import Counter

from planner.data.dataset import Scene
from planner.data.flights import find_flights
from planner.flight.airport import KBTP, Airport


def census(scenes: list[Scene], airport: Airport = KBTP) -> dict[str, int]:
    """The figures of `planner data info`. Its `arrivals` are all landings, circuits included."""
    kinds = Counter(flight.kind for scene in scenes for flight in find_flights([scene], airport))
    return {
        "scenes": len(scenes),
        "rows": sum(map(len, scenes)),
        "aircraft": len({scene.aircraft[track.start] for scene in scenes for track in scene.tracks()}),
        "arrivals": kinds["arrival"] + kinds["circuit"],
        "arrivals_from_outside": kinds["arrival"],
        "circuits": kinds["circuit"],
        "departures": kinds["departure"],
        "guessed_field_levels": sum(scene.field_level_guessed for scene in scenes),
    }
