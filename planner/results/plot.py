"""Pictures of many flights, in plan and in profile, beside those of recorded pilots.

`plot_flights` draws them in the airport's frame. `plot_pattern` draws both ends of the runway as one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from planner.data.flights import RecordedFlight
from planner.data.traits import RunwayTrack, Traced
from planner.flight.airport import Airport
from planner.results.figures import airfield
from planner.results.figures.airfield import PASSED, RECORDED, Breaches, Paths
from planner.results.figures.episode import draw_episodes
from planner.results.figures.style import BLUE, HALO, Look, Picture, add_key, save_figure, tidy
from planner.results.flown import StoredFlight, read_flights, sample, sample_flights, sample_rows
from planner.results.location import Place
from planner.results.pilots import Pilots, Sides, recorded_flights
from planner.results.rules import legs
from planner.results.runs import Run, Source, as_run
from planner.results.summary import percent

PLOT_FILE = "flights.png"  # in a run's folder

_REACH_KM = 5.0

_PROFILE_LOOKS: dict[str, Look] = {"planned": {"color": BLUE}, RECORDED: {"color": "0.3", "linestyle": "--"}}
_PROFILE_KM = {True: np.linspace(-6, -0.1, 60), False: np.linspace(0.5, 5, 46)}
"""Where profiles are sampled, in km along the path from the threshold. The key is whether it lands."""


@dataclass(frozen=True)
class _Column:
    """What one plan and the profile under it show."""

    title: str
    arrivals: bool
    paths: dict[str, Paths]
    flights: Sequence[StoredFlight] = ()


def plot_flights(
    run: Source,
    out_png: str | Place,
    iteration: int | None = None,
    recorded: tuple[Paths, Paths] | None = None,
    most: int = 200,
) -> Figure:
    """Save a picture of an iteration's arrivals and departures, by default the last iteration's.

    `recorded` is pilots' (arrivals, departures), drawn beside the planned ones on the same scales;
    a path is a (T, 3) array of x, y and height in km. A panel shows a random sample of at most
    `most` flights, and its title counts them all.
    """
    figure = draw_flights(as_run(run), iteration, recorded, most)
    save_figure(figure, out_png)
    return figure


def draw_flights(
    run: Run, iteration: int | None = None, recorded: tuple[Paths, Paths] | None = None, most: int = 200
) -> Figure:
    if not run.flies:
        return draw_episodes(run, iteration, most)
    flights = run.table("episodes", ["episode", "aircraft", "key", "success", "stl_satisfied"], iteration)
    departing = ~flights["key"].str.endswith("-R")
    groups = []
    for index, (kind, rows) in enumerate({"arrivals": ~departing, "departures": departing}.items()):
        if rows.any():
            group = [_planned(run, iteration, kind, flights[rows], most)]
            if recorded is not None and len(recorded[index]):
                group.append(_recorded(kind, recorded[index], most))
            groups.append(group)
    shown = [flight for group in groups for flight in group[0].flights]
    return _draw_columns(groups, run, airfield.breaches(run, iteration, shown))


def _planned(run: Run, iteration: int | None, kind: str, rows: pd.DataFrame, most: int) -> _Column:
    chosen = rows.iloc[sample_rows(len(rows), most)]
    wanted = set(zip(chosen["episode"], chosen["aircraft"], strict=True))
    flights = read_flights(run, iteration, chosen["episode"].tolist())
    shown = [flight for flight in flights if (flight.row["episode"], flight.track.aircraft) in wanted]
    passed = percent((rows["success"] & rows["stl_satisfied"]).mean())
    named = "circuits" if (rows["key"] == "R-R").all() else kind
    title = f"Planned {named}\n{passed} of {len(rows):,} pass; {len(shown)} drawn"
    paths = airfield.by_result(shown, lambda flight: flight.track.path)
    return _Column(title, kind == "arrivals", paths, shown)


def _recorded(kind: str, paths: Paths, most: int) -> _Column:
    shown = [paths[index] for index in sample(len(paths), most)]
    title = f"Recorded {kind}\n{len(shown)} of {len(paths):,} drawn"
    return _Column(title, kind == "arrivals", {RECORDED: shown})


def _draw_columns(groups: list[list[_Column]], run: Run, broken: Breaches) -> Figure:
    """Draw the columns. Those of one group, planned and recorded, share the length of their profiles."""
    count = sum(map(len, groups))
    figure = Picture(6.4 + (count == 1), width=max(3.6 * count, 5) + 0.6)
    apart = {"height_ratios": [2, 1], "wspace": 0.08}  # so that two panels' last and first labels never meet
    panels = iter(figure.subplots(2, count, gridspec_kw=apart, sharey="row", squeeze=False).T)
    key: dict[str, Any] = {}
    for group in groups:
        profiles = []
        for column in group:
            plan, profile = map(tidy, next(panels))
            key |= _draw_plan(plan, column, run)
            key |= airfield.draw_breaches(plan, broken, column.flights, lambda each: each.track.path[:, :2])
            key |= _draw_profile(profile, column, run, broken)
            profiles.append(profile)
        longest = max(1, *(profile.dataLim.x1 for profile in profiles))
        for profile in profiles:
            profile.set_xlim((longest, 0) if group[0].arrivals else (0, longest))
    plans, profiles = figure.axes[:count], figure.axes[count:]
    paths = (path for group in groups for column in group for each in column.paths.values() for path in each)
    reach = 1.05 * max(1, *(np.abs(path[:, :2]).max() for path in paths), *(p.dataLim.x1 for p in plans))
    for plan in plans:
        plan.set(xlim=(-reach, reach), ylim=(-reach, reach))
    plans[0].set_ylabel("y (km)")
    lowest = min(0, *(profile.dataLim.y0 for profile in profiles))
    profiles[0].set(ylabel="height (km)", ylim=(lowest, 1.05 * max(0.1, *(p.dataLim.y1 for p in profiles))))
    for axis in [axes.xaxis for axes in figure.axes] + [plans[0].yaxis]:
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))  # few and short labels
    add_key(figure, key)
    return figure


def _draw_plan(axes: Axes, column: _Column, run: Run) -> dict[str, Any]:
    runway = airfield.draw_runway(axes, run)
    key = airfield.draw_paths(axes, column.paths, lambda path: path[:, :2])
    key |= airfield.draw_replayed(axes, column.flights, lambda _, path: path[:, :2])
    axes.set(xlabel="x (km)", aspect="equal")
    axes.set_title(column.title, fontsize="medium")
    key |= runway | airfield.draw_legs(axes, run, column.flights)
    return key | airfield.draw_places(axes, run, column.flights) | airfield.draw_terrain(axes, run)


def _draw_profile(axes: Axes, column: _Column, run: Run, broken: Breaches) -> dict[str, Any]:
    def profile(path: NDArray) -> NDArray:
        flown = np.hypot(*np.diff(path[:, :2], axis=0, prepend=path[:1, :2]).T).cumsum()
        return np.column_stack([flown[-1] - flown if column.arrivals else flown, path[:, 2]])

    airfield.draw_paths(axes, column.paths, profile)
    airfield.draw_breaches(axes, broken, column.flights, lambda flight: profile(flight.track.path))
    axes.set_xlabel("distance still to fly (km)" if column.arrivals else "distance flown (km)")
    paths = [flight.track.path for flight in column.flights]
    return airfield.draw_ground(axes, run, paths, [profile(path)[:, 0] for path in paths])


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
