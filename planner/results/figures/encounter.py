"""Encounters of a safety study, each drawn with the logic and without it."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from planner.flight.separation import FAR_APART, apart
from planner.results.figures.airfield import draw_map, with_gaps
from planner.results.figures.style import BLUE, GREY, VERMILION, Look, Picture, add_key, mark, tidy
from planner.results.flown import StoredFlight, read_flight
from planner.results.location import Place
from planner.results.measures import WITH, WITHOUT
from planner.results.risk import Study, read_study

PLOT_FILE = "encounters.png"  # in a study's folder
_OWN: dict[str, Look] = {
    WITHOUT: {"color": VERMILION, "linestyle": "--", "linewidth": 1.6, "zorder": 4},
    WITH: {"color": BLUE, "linewidth": 1.8},
}
_OTHERS: dict[str, Look] = {
    WITHOUT: {"color": GREY, "linestyle": ":", "linewidth": 1.6},
    WITH: {"color": "black", "linewidth": 0.8},
}
_WIDEST = 4.0  # the largest separation that is drawn


def plot_encounters(study: str | Place | Study, *encounters: int) -> Figure:
    """Draw each encounter in a row: the map, and over time the heights and the ownship's separation.

    By default they are the closest that the logic resolved, that it left unresolved, and that it caused.
    """
    study = study if isinstance(study, Study) else read_study(study)
    numbers, key = encounters or study.examples(), dict[str, Any]()
    figure = Picture(3.8 * len(numbers) + 0.6)
    grid = figure.add_gridspec(2 * len(numbers), 2)
    for row, number in enumerate(numbers):
        plan = tidy(figure.add_subplot(grid[2 * row : 2 * row + 2, 0]))
        height = tidy(figure.add_subplot(grid[2 * row, 1]))
        near = tidy(figure.add_subplot(grid[2 * row + 1, 1], sharex=height))
        for side in (WITHOUT, WITH):
            flight = read_flight(run := study.runs[side], number, 0)
            cylinder = run.record["inputs"]["cylinders"]["well_clear"]
            key |= _draw_side(plan, height, near, flight, side, cylinder)
        key |= draw_map(plan, run, [flight])
        lost = [study.encounters.loc[number, f"well_clear_{side}"] < 1 for side in (WITHOUT, WITH)]
        outcome = [["well clear on both sides", "a loss caused"], ["a loss resolved", "a loss unresolved"]]
        plan.set_title(f"Encounter {number}: {outcome[int(lost[0])][int(lost[1])]}", size="medium")
        height.set(ylabel="height (km)", ylim=(0, None))
        near.axhspan(0, 1, color=VERMILION, alpha=0.1, linewidth=0)
        near.set(xlabel="time (s)", ylabel="separation", ylim=(0, _WIDEST))
    add_key(figure, key | {"at the least separation": mark(GREY, "D", 7), "start": mark(GREY, "o", 6)})
    return figure


def _draw_side(
    plan: Axes, height: Axes, near: Axes, flight: StoredFlight, side: str, cylinder: tuple[float, float]
) -> dict[str, Look]:
    own = flight.track.each_second
    separation = np.full(len(own.path), FAR_APART)
    for other in flight.others:
        offsets = other.each_second.during(own.start, own.end) - own.path
        separation = np.minimum(separation, apart(offsets, cylinder))
    near.plot(flight.track.t, np.where(separation < FAR_APART, separation, np.nan), **_OWN[side])
    for track in (flight.track, *flight.others):
        look = _OWN[side] if track is flight.track else _OTHERS[side]
        plan.plot(*with_gaps(track, track.path[:, :2]).T, **look)
        height.plot(*with_gaps(track, np.column_stack([track.t, track.path[:, 2]])).T, **look)
        plan.plot(*track.path[0, :2], **mark(look["color"], "o", 6))
        for x, y, _ in track.path[track.t == own.start + separation.argmin()]:
            plan.plot(x, y, zorder=6, **mark(look["color"], "D", 7))
    return {f"ownship, {side} the logic": _OWN[side], f"others, {side} it": _OTHERS[side]}
