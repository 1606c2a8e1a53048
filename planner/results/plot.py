"""A picture of a run's flights, in plan and in profile."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from planner.files.atomic import replacing
from planner.results.figures.style import BLUE, REPLAYED, VERMILION, tidy
from planner.results.flown import sample
from planner.results.layout import read_run_file
from planner.results.location import Place, locate
from planner.results.reader import finished_iteration, read_table
from planner.results.summary import percent

__all__ = ["plot_flights"]

Paths = Sequence[NDArray]  # each (T, 3): x, y and height in km

# Failures are dashed and end in a cross too, for print without colour.
_PLANNED, _FAILED, _RECORDED = BLUE, VERMILION, "#555555"


@dataclass(frozen=True)
class _Column:
    """What one plan and the profile under it show."""

    title: str
    arrivals: bool
    colour: str
    paths: Paths
    failed: Paths = field(default_factory=list)
    replayed: Paths = field(default_factory=list)


def plot_flights(
    run: str | Place,
    out_png: str | Path,
    iteration: int | None = None,
    recorded: tuple[Paths, Paths] | None = None,
    most: int = 200,
) -> Figure:
    """Save a picture of an iteration's arrivals and departures, by default the last iteration's.

    `recorded` is pilots' (arrivals, departures), drawn beside the planned ones on the same scales;
    a path is a (T, 3) array of x, y and height in km. A panel shows a random sample of at most
    `most` flights, and its title counts them all.
    """
    run = locate(run)
    iteration = finished_iteration(run, iteration)
    flights = read_table(
        run, "episodes", iteration, ["episode", "aircraft", "key", "success", "stl_satisfied"]
    )
    departing = flights["key"].str.startswith("R-")
    groups = []
    for index, (kind, rows) in enumerate({"arrivals": ~departing, "departures": departing}.items()):
        if rows.any():
            group = [_planned(run, iteration, kind, flights[rows], most, flights)]
            if recorded is not None and len(recorded[index]):
                group.append(_recorded(kind, recorded[index], most))
            groups.append(group)
    figure = _draw(groups, read_run_file(run)["airport"]["runway_km"])
    Path(out_png).parent.mkdir(parents=True, exist_ok=True)
    with replacing(out_png) as temporary:
        figure.savefig(temporary, format="png", dpi=130, bbox_inches="tight")
    return figure


def _planned(
    run: Place, iteration: int, kind: str, flights: pd.DataFrame, most: int, everyone: pd.DataFrame
) -> _Column:
    flights = flights.assign(passed=flights["success"] & flights["stl_satisfied"])
    shown = flights.iloc[sample(len(flights), most)]
    columns = ["episode", "aircraft", "x", "y", "height"]
    samples = read_table(run, "trajectories", iteration, columns, shown["episode"])
    paths: dict[bool, list[NDArray]] = {True: [], False: []}
    for (passed, *_), path in samples.merge(shown).groupby(["passed", "episode", "aircraft"]):
        paths[passed].append(path[["x", "y", "height"]].to_numpy())
    unplanned = samples.merge(everyone, how="left").query("key.isna()").groupby(["episode", "aircraft"])
    replayed = [path[["x", "y", "height"]].to_numpy() for _, path in unplanned]
    title = (
        f"Planned {kind}\n{percent(flights['passed'].mean())} of {len(flights):,} pass; {len(shown)} drawn"
    )
    return _Column(title, kind == "arrivals", _PLANNED, paths[True], paths[False], replayed)


def _recorded(kind: str, paths: Paths, most: int) -> _Column:
    shown = [paths[index] for index in sample(len(paths), most)]
    return _Column(
        f"Recorded {kind}\n{len(shown)} of {len(paths):,} drawn", kind == "arrivals", _RECORDED, shown
    )


def _draw(groups: list[list[_Column]], runway_km: float) -> Figure:
    count = sum(map(len, groups))
    figure = Figure(figsize=(max(3.6 * count, 5) + 0.6, 6.6), layout="constrained")
    panels = iter(figure.subplots(2, count, height_ratios=[2, 1], sharey="row", squeeze=False).T)
    for group in groups:
        profiles = []
        for column in group:
            plan, profile = next(panels)
            _draw_plan(plan, column, runway_km)
            _draw_profile(profile, column)
            profiles.append(profile)
        longest = max(profile.dataLim.x1 for profile in profiles)
        for profile in profiles:
            profile.set_xlim((max(longest, 1), 0) if group[0].arrivals else (0, max(longest, 1)))
    plans, profiles = figure.axes[:count], figure.axes[count:]
    reach = 1.05 * max(np.abs(plan.dataLim.get_points()).max() for plan in plans)
    for plan in plans:
        plan.set(xlim=(-reach, reach), ylim=(-reach, reach))
    plans[0].set_ylabel("y (km)")
    profiles[0].set_ylabel("height (km)")
    profiles[0].set_ylim(bottom=0)
    key = [
        Line2D([], [], color=_PLANNED, label="passed"),
        Line2D([], [], color=_FAILED, linestyle="--", marker="x", label="missed the goal or broke a rule"),
        Line2D([], [], color="black", linewidth=3, label="runway"),
    ]
    if any(column.replayed for group in groups for column in group):
        key.append(Line2D([], [], label="replayed aircraft", **REPLAYED))
    figure.legend(handles=key, loc="outside lower center", ncols=3 if len(key) == 3 else 2, frameon=False)
    return figure


def _draw_plan(axes: Axes, column: _Column, runway_km: float) -> None:
    _draw_lines(axes, [p[:, :2] for p in column.paths], [p[:, :2] for p in column.failed], column.colour)
    others = LineCollection([p[:, :2] for p in column.replayed], alpha=0.5, zorder=1, **REPLAYED)
    axes.add_collection(others, autolim=False)
    axes.plot([0, runway_km], [0, 0], color="black", linewidth=3, solid_capstyle="butt", zorder=4)
    axes.set(xlabel="x (km)", aspect="equal")
    axes.set_title(column.title, fontsize="medium")


def _draw_profile(axes: Axes, column: _Column) -> None:
    def profile(path: NDArray) -> NDArray:
        flown = np.hypot(*np.diff(path[:, :2], axis=0, prepend=path[:1, :2]).T).cumsum()
        return np.column_stack([flown[-1] - flown if column.arrivals else flown, path[:, 2]])

    _draw_lines(axes, list(map(profile, column.paths)), list(map(profile, column.failed)), column.colour)
    axes.set_xlabel("distance still to fly (km)" if column.arrivals else "distance flown (km)")


def _draw_lines(axes: Axes, lines: Paths, failed: Paths, colour: str) -> None:
    opacity = float(np.clip(15 / max(len(lines), 1), 0.25, 0.9))
    axes.add_collection(LineCollection(lines, colors=colour, linewidths=0.8, alpha=opacity))
    axes.add_collection(LineCollection(failed, colors=_FAILED, linewidths=0.7, linestyles="--", alpha=0.7))
    ends = np.reshape([line[-1] for line in failed], (-1, 2))
    axes.scatter(ends[:, 0], ends[:, 1], color=_FAILED, marker="x", s=22, linewidths=1.2, zorder=3)
    axes.autoscale_view()
    tidy(axes)
