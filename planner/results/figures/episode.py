"""Figures of episodes over time, with their rules' margins.

A flight is drawn on the map, or animated. An episode of a user's own task shows its signals, and also a plan
if it has signals named x and y.
"""

from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.animation import FuncAnimation
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from planner.errors import InputError
from planner.flight.separation import FAR_APART
from planner.results.figures.airfield import (
    FAILED,
    PASSED,
    PLACE,
    REPLAYED,
    draw_ground,
    draw_map,
    draw_other,
    draw_paths,
    with_gaps,
)
from planner.results.figures.style import (
    BLUE,
    GREEN,
    GREY,
    HALO,
    VERMILION,
    Look,
    Picture,
    add_key,
    looks,
    mark,
    plain,
    tidy,
)
from planner.results.flown import (
    StoredEpisode,
    StoredFlight,
    StoredTrack,
    read_episode,
    read_episodes,
    read_flight,
    read_flights,
    sample_rows,
)
from planner.results.places import task_places
from planner.results.rules import margins, task_goal, task_rules
from planner.results.runs import Run, Source, as_run
from planner.results.summary import percent

_FRAMES_A_SECOND = 12
_BROKEN = mark(VERMILION, "X", 9)
_NEAREST = mark(BLUE, "D", 7)
_START: Look = {"color": BLUE, "marker": "o", "markevery": [0], "linewidth": 1.8}

_MOST_RULES = 6
_SO_FAR: Look = {"color": "black", "linewidth": 1.4}
_NOW: Look = {"color": GREY, "linewidth": 1.0, "linestyle": "--"}
_MARGIN_KEY = {"margin so far (rule's units)": _SO_FAR, "margin at that second": _NOW}

_MOST_SIGNALS, _COLUMNS = 12, 3
_PLAN = {"x", "y"}
_PLAN_INCHES, _ROW_INCHES = 4.8, 2.3
_GOAL: Look = {"color": GREEN, "linewidth": 1.6}
_FIRST_STATE = mark(BLUE, "o", 5)


def plot_flight(
    run: Source, episode: int, aircraft: int | None = None, iteration: int | None = None
) -> Figure:
    """One flight in plan, and over time its height and the `margins` of its six tightest rules."""
    run = as_run(run)
    along = margins(run, episode, aircraft, iteration)
    verdicts = run.table("rules", iterations=iteration, episodes=[episode])
    if not run.flies:
        tightest = verdicts.sort_values("robustness").head(_MOST_RULES)
        return _draw_episode(run, read_episode(run, episode, iteration), tightest, along)
    track = (flight := read_flight(run, episode, aircraft, iteration)).track
    verdicts = verdicts[verdicts["aircraft"] == track.aircraft].nsmallest(_MOST_RULES, "robustness")
    figure = Picture(max(5.6, 1.3 + 1.05 * len(verdicts)))
    halves = figure.add_gridspec(1, 2)
    left, right = figure.add_subfigure(halves[0]), figure.add_subfigure(halves[1])
    plan, height = map(tidy, left.subplots(2, height_ratios=[3, 1]))
    key = {"flight, from its start": _START, **draw_map(plan, run, [flight])}
    plan.plot(*track.path[:, :2].T, zorder=5, **_START)
    height.plot(track.t, track.path[:, 2], zorder=5, **_START)
    height.set(xlabel="time (s)", ylabel="height (km)", xlim=(track.t[0] - 5, track.t[-1] + 5))
    key |= _draw_traffic(plan, height, flight)
    key |= draw_ground(height, run, [track.path], [track.t])
    height.set_ylim(min(height.dataLim.y0, 0), 1.15 * max(height.dataLim.y1, 0.1))
    for row, verdict in enumerate(verdicts.itertuples(), start=1):
        axes = tidy(right.add_subplot(len(verdicts), 1, row, sharex=height))
        _draw_margin(axes, along, verdict)
        axes.label_outer()
        key |= _MARGIN_KEY
        if not verdict.satisfied and pd.notna(verdict.t):
            plan.plot(*track.path[int(verdict.t) - track.t[0], :2], zorder=6, **_BROKEN)
            axes.plot(verdict.t, verdict.robustness, zorder=6, **_BROKEN)
            key["what decided a broken rule"] = _BROKEN
    plan.set_title(f"{flight.title}, {_ending(flight)}", size="medium")
    add_key(figure, key)
    return figure


def animate(run: Source, episode: int, iteration: int | None = None, step: int = 4) -> FuncAnimation:
    """Every aircraft of an episode, at `step` seconds a frame.

    `.save("episode.gif")` writes it, and `IPython.display.HTML(animation.to_jshtml())` plays it.
    """
    if step < 1:
        raise InputError(f"a frame lasts at least 1 second, not {step}")
    run = as_run(run)
    if not (flights := read_flights(run, iteration, [episode])):
        raise run.no_such_episode(episode, iteration)
    tracks = dict.fromkeys(track for flight in flights for track in (flight.track, *flight.others))
    figure = Picture(6.4, width=6.0)
    plan, height = map(tidy, figure.subplots(2, height_ratios=[3.5, 1]))
    key, styles = draw_map(plan, run, flights), looks(flight.track.label for flight in flights)
    artists = []
    for track in tracks:
        style = {**styles.get(track.label, {**REPLAYED, "marker": "o"}), "markersize": 7, "markevery": [-1]}
        key[track.label if track.planned else "replayed aircraft"] = style
        (trail,) = plan.plot(*track.path[:, :2].T, zorder=5, **style)
        (trace,) = height.plot(*_heights(track).T, **style)
        tag = plan.annotate("", (0, 0), (6, 6), textcoords="offset points", zorder=7, **HALO)
        artists.append((track, trail, trace, tag))
    height.set(xlabel="time (s)", ylabel="height (km)", ylim=(0, None))
    clock = plan.set_title(" ", size="medium")
    add_key(figure, key)
    figure.draw_without_rendering()
    figure.set_layout_engine("none")  # or the panels would be laid out again, and jump, at every frame

    def show(now: int) -> None:
        clock.set_text(f"Episode {episode} at {now} s")
        for track, trail, trace, tag in artists:
            flown = np.searchsorted(track.t, now, side="right")
            flying = flown > 0 and track.t[flown - 1] == now
            look = {"markevery": [-1] * int(flying), "alpha": 1 if flying else 0.35}
            trail.set(data=with_gaps(track, track.path[:flown, :2]).T, **look)
            trace.set(data=with_gaps(track, _heights(track)[:flown]).T, **look)
            tag.xy = tuple(track.path[flown - 1, :2])
            tag.set(text=f"{1000 * track.path[flown - 1, 2]:.0f} m", visible=flying)

    begin, end = min(f.track.t[0] for f in flights), max(f.track.t[-1] for f in flights)
    seconds = [*range(begin, end, step), int(end)]
    return FuncAnimation(figure, show, seconds, interval=1000 / _FRAMES_A_SECOND)


def _draw_traffic(plan: Axes, height: Axes, flight: StoredFlight) -> dict[str, Any]:
    """Draw the other aircraft. Dots show where all were when one came nearest."""
    key: dict[str, Any] = {}
    track, apart = flight.track, flight.separation()
    now = int(track.t[apart.argmin()]) if apart.min() < FAR_APART else None
    for other in flight.others:
        key |= draw_other(plan, other, other.path[:, :2], now)
        draw_other(height, other, _heights(other))
    if now is not None:
        plan.plot(*track.path[now - track.t[0], :2], zorder=6, **_NEAREST)
        height.plot(now, track.path[now - track.t[0], 2], zorder=6, **_NEAREST)
        key[f"least separation, at {now} s"] = _NEAREST
    return key


def _heights(track: StoredTrack) -> NDArray:
    return np.column_stack([track.t, track.path[:, 2]])


def _ending(flight: StoredFlight) -> str:
    if flight.row["success"]:
        return "passed" if flight.passed else "broke a rule"
    return f"missed its goal ({flight.row['outcome']})"


def _draw_margin(axes: Axes, margins: pd.DataFrame, verdict: Any) -> None:
    """Draw one rule's `margins` over time. `verdict` is its row of the table `rules`."""
    along = margins[margins["rule"] == verdict.rule]
    so_far, now = (along[name].where(np.isfinite(along[name])) for name in ("so_far", "now"))
    axes.set(xlabel="time (s)", ylabel="margin")
    axes.axhline(0, color=VERMILION, linewidth=0.8)
    axes.plot(along["t"], now, **_NOW)
    axes.plot(along["t"], so_far, **_SO_FAR)
    # A margin may start far off, as `separation` is 100 in an empty sky, and would hide the rest.
    if axes.dataLim.y1 > 20 and abs(so_far.iloc[-1]) < 5:
        axes.set_yscale("symlog", linthresh=1)
        axes.minorticks_off()
        axes.yaxis.set_major_formatter("{x:g}")
    state = "kept" if verdict.satisfied else "BROKEN"
    axes.set_title(f"{plain(verdict.rule, 40)}: {state}, {verdict.robustness:.3g}", loc="left", size="medium")


def draw_episodes(run: Run, iteration: int | None = None, most: int = 200) -> Figure:
    """Draw a random sample of at most `most` episodes of a user's own task."""
    rows = run.table("episodes", ["episode", "success", "stl_satisfied"], iteration)
    shown = read_episodes(run, iteration, rows["episode"].iloc[sample_rows(len(rows), most)].tolist())
    figure, _, key = _draw_signals(run, shown, spare=0)
    passed = percent((rows["success"] & rows["stl_satisfied"]).mean())
    name = plain(run.record["task"]["name"])
    figure.suptitle(f"{name}: {passed} of {len(rows):,} pass; {len(shown)} drawn")
    add_key(figure, key)
    return figure


def _draw_episode(run: Run, stored: StoredEpisode, verdicts: pd.DataFrame, along: pd.DataFrame) -> Figure:
    """Draw an own task's episode: its signals, and the margins `along` it of the rules in `verdicts`."""
    figure, spare, key = _draw_signals(run, [stored], len(verdicts))
    for axes, verdict in zip(spare, verdicts.itertuples(), strict=True):
        _draw_margin(axes, along, verdict)
        key |= _MARGIN_KEY
    figure.suptitle(f"Episode {stored.row['episode']}: {plain(stored.row['key'], 60)}")
    add_key(figure, key)
    return figure


def _draw_signals(run: Run, episodes: list[StoredEpisode], spare: int) -> tuple[Figure, list[Axes], dict]:
    """Draw own episodes. Return the figure, its `spare` empty panels over time, and its key's entries."""
    signals, names = run.record["task"]["signals"], signals_to_draw(run)
    count, has_plan = len(names) + spare, set(signals) >= _PLAN
    columns = 2 if count == 4 else min(count, _COLUMNS)
    heights = [_PLAN_INCHES] * has_plan + [_ROW_INCHES] * ceil(count / columns)
    figure = Picture(sum(heights) + 0.9)
    grid = figure.add_gridspec(len(heights), columns, height_ratios=heights)
    panels = [tidy(figure.add_subplot(grid[has_plan * columns + index])) for index in range(count)]
    key = _draw_plan(tidy(figure.add_subplot(grid[0, :])), run, episodes) if has_plan else {}
    for axes, name in zip(panels, names, strict=False):
        key = _draw_lines(axes, episodes, [np.column_stack([e.t, e.signals[name]]) for e in episodes]) | key
        axes.set_ylabel(plain(name, 24))
    for axes in panels:
        axes.set_xlabel("time (s)")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=3))
    return figure, panels[len(names) :], key


def signals_to_draw(run: Run) -> list[str]:
    """The signals that a figure has room for. Those that the rules or the goal name come first."""
    ruled = {name for rule in (task_goal(run), *task_rules(run).values()) if rule for name in rule.signals}
    return sorted(run.record["task"]["signals"], key=lambda name: name not in ruled)[:_MOST_SIGNALS]


def _draw_lines(axes: Axes, episodes: Sequence[StoredEpisode], lines: list[NDArray]) -> dict[str, Any]:
    bundles: dict[str, list[NDArray]] = {PASSED: [], FAILED: []}
    for episode, line in zip(episodes, lines, strict=True):
        if len(finite := line[np.isfinite(line).all(axis=1)]):
            bundles[PASSED if episode.passed else FAILED].append(finite)
    key = draw_paths(axes, bundles, lambda line: line)
    axes.autoscale_view()
    return key


def _draw_plan(axes: Axes, run: Run, episodes: Sequence[StoredEpisode]) -> dict[str, Any]:
    paths = [np.column_stack([episode.signals["x"], episode.signals["y"]]) for episode in episodes]
    key = _draw_lines(axes, episodes, paths) | {"start": _FIRST_STATE}
    axes.plot(*np.transpose([path[0] for path in paths]), **_FIRST_STATE)
    axes.set(xlabel="x", ylabel="y")
    low, high = np.transpose([axes.get_xlim(), axes.get_ylim()])
    for name, is_goal, line in task_places(run, low, high):
        kind, look = ("the goal", _GOAL) if is_goal else ("a place in a rule", PLACE)
        axes.add_collection(LineCollection([line], zorder=4, **look))
        spot = (line[:, 0].min() + line[:, 0].max()) / 2, line[:, 1].max()
        axes.text(*spot, plain(name, 20), ha="center", va="bottom", clip_on=True, zorder=7, **HALO)
        key[kind] = look
    axes.autoscale_view()
    axes.set_aspect("equal", adjustable="datalim")
    return key
