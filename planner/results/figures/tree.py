"""The search tree at one decision."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from planner.errors import InputError
from planner.results.figures.airfield import draw_map, draw_other
from planner.results.figures.style import BLUE, GREY, ORANGE, VERMILION, Look, Picture, add_key, mark, tidy
from planner.results.flown import StoredFlight
from planner.results.runs import Run

_MOST_ACTIONS = 8
_FLOWN: Look = {"color": GREY, "linewidth": 1.0, "linestyle": "--"}
_ROOT = mark(VERMILION, "*", 14)


@dataclass(frozen=True, eq=False)
class ReflownDecision:
    """One search of a flight, as `planner.refly.fly_again` returns it."""

    run: Run
    flight: StoredFlight
    number: int
    t: int
    """The second on the episode's clock."""
    nodes: pd.DataFrame
    """By node, where 0 is the root: `parent`, `visits`, `prior`, `q`, `value`, `x`, `y`, `height`, the
    `speed` (m/s), `bank` (degrees to the left) and `climb` (m/s) that lead there, and `chosen`."""

    def __repr__(self) -> str:
        return f"<Decision {self.number} at {self.t} s: {len(self.nodes)} nodes>"


def plot_tree(decision: ReflownDecision) -> Figure:
    """The tree on the map, and the visits, prior and value of the root's most visited manoeuvres."""
    nodes, flight = decision.nodes, decision.flight
    if len(nodes) == 1:
        raise InputError(f"{decision.run.path}: there is no tree to draw, because it flew with --sims 0")
    tried = nodes[nodes["parent"] == 0].sort_values(["chosen", "visits", "prior"], ascending=False)
    heights = [4.5, 0.7 + 0.3 * min(len(tried), _MOST_ACTIONS)]
    figure = Picture(sum(heights) + 0.4)
    rows = figure.add_gridspec(2, height_ratios=heights)
    upper, lower = figure.add_subfigure(rows[0]), figure.add_subfigure(rows[1])
    plan = tidy(upper.subplots())
    key = {"decision": _ROOT, "path flown": _FLOWN, **draw_map(plan, decision.run, [flight])}
    plan.plot(*flight.track.path[:, :2].T, **_FLOWN)
    for other in flight.others:
        key |= draw_other(plan, other, other.path[:, :2], decision.t)
    _draw_branches(plan, nodes)
    plan.set_title(f"{flight.title}. Decision {decision.number}, at {decision.t} s", size="medium")
    _draw_choices(lower.subplots(1, 3, sharey=True), tried.head(_MOST_ACTIONS))
    add_key(figure, key)
    return figure


def _draw_branches(axes: Axes, nodes: pd.DataFrame) -> None:
    place, children = nodes[["x", "y"]], nodes[nodes["parent"] >= 0]
    edges = np.stack([place.loc[children["parent"]], place.loc[children.index]], axis=1)
    weight = np.sqrt(nodes["visits"] / max(nodes["visits"].max(), 1))
    axes.add_collection(LineCollection(list(edges), lw=0.4 + 4 * weight[children.index], color="0.25"))
    ordered = nodes.assign(area=12 + 130 * weight).sort_values("visits")  # so the most visited lie on top
    dots = axes.scatter("x", "y", s="area", c="q", data=ordered, zorder=5)
    dots.set(cmap="cividis", edgecolor="white", linewidth=0.4)
    axes.figure.colorbar(dots, label="value (mean return); size shows visits", aspect=30, pad=0.02)
    axes.plot(*place.loc[0], zorder=6, **_ROOT)
    centre, size = (place.max() + place.min()) / 2, place.max() - place.min() + 0.8
    half_width = max(size["x"], 2 * size["y"]) / 2
    axes.set_aspect("equal", adjustable="box")
    axes.set_xlim(centre["x"] - half_width, centre["x"] + half_width)
    axes.set_ylim(centre["y"] - half_width / 2, centre["y"] + half_width / 2)


def _turn(bank: float) -> str:
    return f"{abs(bank):.0f}° {'left' if bank > 0 else 'right'} bank" if bank else "wings level"


def _draw_choices(panels: np.ndarray, shown: pd.DataFrame) -> None:
    names = [
        f"{'chosen: ' * row.chosen}{row.speed:.0f} m/s, {_turn(row.bank)}, climb {row.climb:+.1f} m/s"
        for row in shown.itertuples()
    ]
    colours = np.where(shown["chosen"], ORANGE, BLUE)
    columns = {"visits": ("visits", "%d"), "prior": ("prior", "%.2f"), "q": ("value (mean return)", "%.3f")}
    for axes, (column, (label, digits)) in zip(panels, columns.items(), strict=True):
        bars = tidy(axes).barh(range(len(shown)), shown[column], color=colours)
        axes.bar_label(bars, fmt=digits, padding=2, size="small")
        axes.set(xlabel=label, xmargin=0.4)
    panels[0].set_yticks(range(len(shown)), names)
    panels[0].set_ylim(len(shown) - 0.4, -0.6)
