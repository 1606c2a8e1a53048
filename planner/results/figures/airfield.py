"""What the maps have in common: the runway, the legs of the pattern, and other aircraft."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch, Rectangle
from numpy.typing import NDArray

from planner.results.figures.style import ORANGE, PURPLE, REPLAYED, Look
from planner.results.flown import Flown, Track
from planner.results.rules import legs
from planner.results.runs import Run

RUNWAY: Look = {"color": "black", "linewidth": 3, "solid_capstyle": "butt"}
OTHER: Look = {"color": PURPLE, "linewidth": 1.2, "linestyle": "-."}
_LEG: Look = {"facecolor": (ORANGE, 0.13), "edgecolor": ORANGE, "linewidth": 0.8}


def draw_runway(axes: Axes, run: Run) -> dict[str, Any]:
    """Like the other `draw_` functions, it returns its entries for the figure's key."""
    axes.plot([0, run.record["airport"]["runway_km"]], [0, 0], zorder=4, **RUNWAY)
    return {"runway": RUNWAY}


def draw_leg(axes: Axes, across: Sequence[float], up: Sequence[float]) -> dict[str, Any]:
    axes.add_patch(Rectangle((across[0], up[0]), across[1] - across[0], up[1] - up[0], zorder=0.8, **_LEG))
    return {"legs of the pattern": Patch(**_LEG)}


def draw_map(axes: Axes, run: Run, flights: Sequence[Flown]) -> dict[str, Any]:
    """The runway in the airport's frame, with the pattern of each end that these flights land on."""
    key = draw_runway(axes, run)
    for runway in {flight.runway for flight in flights if flight.arrives}:
        end = run.airport.end(runway)
        for box in legs(run, runway).values():
            x, y = end.threshold_x + end.along * np.array(box["u"]), end.along * end.side * np.array(box["v"])
            key |= draw_leg(axes, x.tolist(), y.tolist())
    axes.set(xlabel="x (km)", ylabel="y (km)")
    axes.set_aspect("equal", adjustable="datalim")
    return key


def draw_other(axes: Axes, track: Track, across: NDArray, up: NDArray, **changes: Any) -> dict[str, Any]:
    """Another aircraft's line, broken where it was not recorded."""
    style = OTHER if track.planned else REPLAYED
    gaps = np.flatnonzero(np.diff(track.t) > 1) + 1
    axes.plot(*(np.insert(values.astype(float), gaps, np.nan) for values in (across, up)), **style | changes)
    return {"other planned aircraft" if track.planned else "replayed aircraft": style}
