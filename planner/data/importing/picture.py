"""A picture of the flights found, by which a wrong runway or unit shows at a glance."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from planner.data.dataset import Scene
from planner.data.flights import Flight
from planner.flight.airport import RUNWAYS, Airport

COLOURS = {"arrival": "tab:blue", "circuit": "tab:orange", "departure": "tab:green"}
MOST_LINES = 400
REACH_KM = 5.0


def draw_flights(scenes: Sequence[Scene], flights: Sequence[Flight], airport: Airport, file: Path) -> None:
    figure = Figure(figsize=(0.75 * airport.runway_km + 8.4, 10), layout="constrained")
    above, beside = figure.subplots(2, sharex=True, height_ratios=[4, 1])
    pieces = (
        piece
        for scene in scenes[:: len(scenes) // MOST_LINES + 1]
        for track in scene.tracks()
        for piece in np.split(scene.position[track, :2], np.flatnonzero(np.diff(scene.frame[track]) > 1) + 1)
    )
    above.add_collection(LineCollection(list(pieces), color="0.8", linewidth=0.6, label="all tracks"))
    for kind, colour in COLOURS.items():
        paths = [flight.path for flight in flights if flight.kind == kind]
        label, shown = f"{kind}s: {len(paths):,}", paths[:: len(paths) // MOST_LINES + 1]
        for axes, columns in (above, [0, 1]), (beside, [0, 2]):
            lines = [path[:, columns] for path in shown]
            axes.add_collection(LineCollection(lines, color=colour, linewidth=0.9, alpha=0.8, label=label))
    above.plot([0, airport.runway_km], [0, 0], color="black", linewidth=4, zorder=1)
    for runway, threshold in zip(RUNWAYS, airport.thresholds, strict=True):
        place = airport.end(runway).threshold_x, -0.35
        above.text(*place, threshold.name, ha="center", parse_math=False)
    above.set(
        xlim=(-REACH_KM, airport.runway_km + REACH_KM), ylim=(-REACH_KM, REACH_KM), ylabel="y, km", aspect=1
    )
    above.set_title(airport.name, parse_math=False)
    above.legend(loc="upper right")
    beside.set(ylim=(0, 2.5 * airport.pattern_height_km), xlabel="x, km", ylabel="height, km")
    figure.savefig(file, dpi=110)
