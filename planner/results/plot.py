"""A picture of a run's flights in the airport's frame, in plan and in profile."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from planner.results.figures import airfield
from planner.results.figures.airfield import RECORDED, Breaches, Paths
from planner.results.figures.episode import draw_episodes
from planner.results.figures.style import Picture, add_key, save_figure, tidy
from planner.results.flown import StoredFlight, read_flights, sample, sample_rows
from planner.results.location import Place
from planner.results.runs import Run, Source, as_run
from planner.results.summary import percent

PLOT_FILE = "flights.png"  # in a run's folder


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
    return _draw(groups, run, airfield.breaches(run, iteration, shown))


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


def _draw(groups: list[list[_Column]], run: Run, broken: Breaches) -> Figure:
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
