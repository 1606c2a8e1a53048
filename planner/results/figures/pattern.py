"""Many flights over the legs of the pattern and the pilots' tracks, in the frame that rules use."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from numpy.typing import NDArray

from planner.results.figures.airfield import draw_leg, draw_other, draw_runway
from planner.results.figures.style import BLUE, VERMILION, Picture, add_key, tidy
from planner.results.flown import sample, sample_flights
from planner.results.pilots import Pilots, recorded_flights
from planner.results.rules import legs
from planner.results.runs import Run, Source, as_run

__all__ = ["plot_pattern"]

_LINES: dict[str, dict[str, Any]] = {
    "recorded pilots": {"color": "0.55", "linewidth": 0.7},
    "passed": {"color": BLUE, "linewidth": 0.8},
    "failed": {"color": VERMILION, "linewidth": 0.9, "linestyle": "--"},
}
_REACH_KM = 5.0


def plot_pattern(run: Source, pilots: Pilots = None, iteration: int | None = None, most: int = 150) -> Figure:
    """Arrivals and departures of `most` episodes near the runway, in plan and in profile.

    Both runway ends are drawn as one: aircraft land and take off toward the right, and the pattern is above.
    `pilots` is a data set, whose test split goes underneath.
    """
    run = as_run(run)
    flights, recorded = sample_flights(run, most, iteration), recorded_flights(pilots, run)
    kinds = sorted({flight.arrives for flight in flights}, reverse=True)
    figure = Picture(7.7, width=4.5 + 2.25 * len(kinds))
    key: dict[str, Any] = {}
    grid = figure.subplots(2, len(kinds), height_ratios=[2, 1], sharex="col", sharey="row", squeeze=False)
    for arrives, (plan, profile) in zip(kinds, grid.T, strict=True):
        kind, shown = "arrival" if arrives else "departure", [f for f in flights if f.arrives == arrives]
        beside = [flight for flight in recorded if flight.kind == kind]
        paths = {
            "recorded pilots": [
                _turned(run, beside[n].runway, beside[n].path) for n in sample(len(beside), most)
            ],
            "passed": [_turned(run, f.runway, f.track.path) for f in shown if f.passed],
            "failed": [_turned(run, f.runway, f.track.path) for f in shown if not f.passed],
        }
        replayed = [(other, f.runway) for f in shown for other in f.others if not other.planned]
        for axes, up in ((tidy(plan), 1), (tidy(profile), 2)):
            for label, lines in paths.items():
                opacity = float(np.clip(12 / max(len(lines), 1), 0.3, 0.9))
                axes.add_collection(
                    LineCollection([p[:, [0, up]] for p in lines], alpha=opacity, **_LINES[label])
                )
                key |= {label: _LINES[label]} if lines else {}
            for other, runway in replayed:
                path = _turned(run, runway, other.path)
                key |= draw_other(axes, other, path[:, 0], path[:, up], linewidth=1.0, zorder=0.9)
            key |= draw_runway(axes, run)
        key |= _draw_legs(plan, profile, run, {f.runway for f in shown}) if arrives else {}
        middle = run.airport.runway_km / 2
        plan.set(xlim=(middle - _REACH_KM, middle + _REACH_KM), ylim=(-_REACH_KM, _REACH_KM), aspect="equal")
        plan.set_title(
            f"{kind.capitalize()}s: {len(paths['passed'])} of {len(shown)} drawn pass", size="medium"
        )
        profile.set_xlabel("u, along the runway (km)")
    highest = np.quantile([flight.track.path[:, 2].max() for flight in flights], 0.95)
    grid[0, 0].set_ylabel("v, toward the pattern (km)")
    grid[1, 0].set(ylabel="height (km)", ylim=(0, 1.1 * max(highest, 1.6 * run.airport.pattern_height_km)))
    add_key(figure, key)
    return figure


def _turned(run: Run, runway: str, path: NDArray) -> NDArray:
    return np.column_stack([*run.airport.end(runway).frame(path[:, 0], path[:, 1]), path[:, 2]])


def _draw_legs(plan: Axes, profile: Axes, run: Run, runways: set[str]) -> dict[str, Any]:
    key: dict[str, Any] = {}
    halo = [withStroke(linewidth=2.5, foreground="white")]
    first, *others = (legs(run, runway) for runway in sorted(runways))
    for name, box in first.items():
        key = draw_leg(plan, box["u"], box["v"])
        for low, high in {each[name]["height"] for each in (first, *others)}:  # the ends' patterns may differ
            draw_leg(profile, box["u"], (max(low, 0), high))
        above = box["v"][0] > 0
        corner, align = (box["u"][0], box["v"][above]), "bottom" if above else "top"
        offset = (0, 2 if above else -4)
        plan.annotate(name, corner, offset, textcoords="offset points", va=align, path_effects=halo, zorder=5)
    return key
