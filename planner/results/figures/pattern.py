"""Planned flights beside the pilots': over the legs of the pattern, and as profiles of height and speed."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from planner.data.flights import RecordedFlight
from planner.data.traits import RunwayTrack, Traced
from planner.flight.airport import Airport
from planner.results.figures import airfield
from planner.results.figures.airfield import PASSED, RECORDED
from planner.results.figures.style import BLUE, HALO, Look, Picture, add_key, tidy
from planner.results.flown import StoredFlight, sample, sample_flights
from planner.results.pilots import Pilots, Sides, recorded_flights
from planner.results.rules import legs
from planner.results.runs import Run, Source, as_run

_REACH_KM = 5.0

_PROFILE_LOOKS: dict[str, Look] = {"planned": {"color": BLUE}, RECORDED: {"color": "0.3", "linestyle": "--"}}
_PROFILE_KM = {True: np.linspace(-6, -0.1, 60), False: np.linspace(0.5, 5, 46)}
"""Where profiles are sampled, in km along the path from the threshold. The key is whether it lands."""


def plot_pattern(run: Source, pilots: Pilots = None, iteration: int | None = None, most: int = 150) -> Figure:
    """Arrivals and departures of `most` episodes near the runway, in plan and in profile.

    Both runway ends are drawn as one: aircraft land and take off toward the right, and the pattern is above.
    `pilots` is a data set, whose test split goes underneath.
    """
    run = as_run(run)
    return draw_pattern(run, sample_flights(run, most, iteration), recorded_flights(pilots, run), most)


def draw_pattern(
    run: Run, flights: Sequence[StoredFlight], recorded: Sequence[RecordedFlight], most: int
) -> Figure:
    """Draw the figure of `plot_pattern`. A panel shows at most `most` of the `recorded` flights."""
    kinds = sorted({flight.arrives for flight in flights}, reverse=True)
    figure = Picture(7.7, width=4.5 + 2.25 * len(kinds))
    key: dict[str, Any] = {}
    grid = figure.subplots(2, len(kinds), height_ratios=[2, 1], sharex="col", sharey="row", squeeze=False)
    for arrives, (plan, profile) in zip(kinds, grid.T, strict=True):
        kind, shown = "Arrivals" if arrives else "Departures", [f for f in flights if f.arrives == arrives]
        beside = [flight for flight in recorded if flight.kind in {each.kind for each in shown}]
        pilots_shown = [beside[n] for n in sample(len(beside), most)]
        paths = {
            RECORDED: [_framed(run, flight.runway, flight.path) for flight in pilots_shown],
            **airfield.by_result(shown, lambda flight: _framed(run, flight.runway, flight.track.path)),
        }
        for axes, columns in ((tidy(plan), [0, 1]), (tidy(profile), [0, 2])):
            view = itemgetter(np.s_[:, columns])
            key |= airfield.draw_paths(axes, paths, view)
            key |= airfield.draw_replayed(axes, shown, partial(_viewed, run, view))
            key |= airfield.draw_runway(axes, run)
        key |= _draw_legs(plan, profile, run, {f.runway for f in shown}) if arrives else {}
        middle = run.airport.runway_km / 2
        plan.set(xlim=(middle - _REACH_KM, middle + _REACH_KM), ylim=(-_REACH_KM, _REACH_KM), aspect="equal")
        plan.set_title(f"{kind}: {len(paths[PASSED])} of {len(shown)} drawn pass", size="medium")
        profile.set_xlabel("u, along the runway (km)")
    highest = np.quantile([flight.track.path[:, 2].max() for flight in flights], 0.95)
    grid[0, 0].set_ylabel("v, toward the pattern (km)")
    grid[1, 0].set(ylabel="height (km)", ylim=(0, 1.1 * max(highest, 1.6 * run.airport.pattern_height_km)))
    add_key(figure, key)
    return figure


def _framed(run: Run, runway: str, path: NDArray) -> NDArray:
    """Put a path (T, 3) into the frame of a runway's end: u, v and height."""
    return np.column_stack([*run.airport.end(runway).frame(path[:, 0], path[:, 1]), path[:, 2]])


def _viewed(run: Run, view: Callable[[NDArray], NDArray], flight: StoredFlight, path: NDArray) -> NDArray:
    return view(_framed(run, flight.runway, path))


def _draw_legs(plan: Axes, profile: Axes, run: Run, runways: set[str]) -> dict[str, Any]:
    key: dict[str, Any] = {}
    first, *others = (legs(run, runway) for runway in sorted(runways))
    for name, box in first.items():
        key = airfield.draw_leg(plan, box["u"], box["v"])
        for low, high in {each[name]["height"] for each in (first, *others)}:  # the ends' patterns may differ
            airfield.draw_leg(profile, box["u"], (max(low, 0), high))
        above = box["v"][0] > 0
        corner, align = (box["u"][0], box["v"][above]), "bottom" if above else "top"
        offset = (0, 2 if above else -4)
        plan.annotate(name, corner, offset, textcoords="offset points", va=align, zorder=5, **HALO)
    return key


def plot_profiles(sides: Sides, airport: Airport) -> Figure:
    """Draw height and airspeed along the path. Lines are medians, and bands hold four flights in five."""
    kinds = sorted({flight.kind != "departure" for flight in sides.planned}, reverse=True)
    figure = Picture(5.2)
    grid = figure.subplots(2, len(kinds), sharex="col", sharey="row", squeeze=False)
    for lands, panels in zip(kinds, grid.T, strict=True):
        for flights, look in zip(sides, _PROFILE_LOOKS.values(), strict=True):
            profiles = [_profile(each, airport) for each in flights if (each.kind != "departure") == lands]
            for axes, curves in zip(panels, zip(*profiles, strict=True), strict=False):
                low, middle, high = pd.DataFrame(curves).quantile([0.1, 0.5, 0.9]).to_numpy()
                tidy(axes).plot(_PROFILE_KM[lands], middle, **look)
                axes.fill_between(_PROFILE_KM[lands], low, high, color=look["color"], alpha=0.18, linewidth=0)
        panels[0].set_title("To land" if lands else "Departing", size="medium")
        panels[1].set_xlabel("along the path from the threshold (km)")
    grid[0, 0].set_ylabel("height (km)")
    grid[1, 0].set_ylabel("airspeed (m/s)")
    add_key(figure, _PROFILE_LOOKS)
    return figure


def _profile(flight: Traced, airport: Airport) -> list[np.ndarray]:
    track, lands = RunwayTrack(flight, airport), flight.kind != "departure"
    at = -1 if lands else 0  # the end that lies on the runway
    along = track.flown - track.flown[at] + track.u[at]
    return [np.interp(_PROFILE_KM[lands], along, v, np.nan, np.nan) for v in (track.height, track.speed)]
