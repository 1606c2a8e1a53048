"""What all maps have in common: the runway, the pattern, zones, terrain, and bundles of flights.

Each `draw_` function returns its entries for the figure's key.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from contourpy import contour_generator
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch, Rectangle
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from planner.flight.airport import RING_KM, RUNWAYS
from planner.flight.terrain import AXIS_KM, Terrain
from planner.results.figures.style import BLUE, GREEN, HALO, ORANGE, PURPLE, VERMILION, Look, plain
from planner.results.flown import StoredFlight, StoredTrack
from planner.results.places import outlines
from planner.results.rules import legs, zones_of
from planner.results.runs import Run

Paths = Sequence[NDArray]
"""Each (T, 3): x, y and height in km."""

RECORDED, PASSED, FAILED = "recorded pilots", "passed", "missed the goal or broke a rule"
REPLAYED: Look = {"color": GREEN, "linewidth": 1.2, "linestyle": ":"}
_OTHER: Look = {"color": PURPLE, "linewidth": 1.2, "linestyle": "-."}
_RUNWAY: Look = {"color": "black", "linewidth": 3, "solid_capstyle": "butt"}
_LEG: Look = {"facecolor": (ORANGE, 0.13), "edgecolor": ORANGE, "linewidth": 0.8}
_BUNDLES: dict[str, Look] = {
    RECORDED: {"color": "0.45", "linewidth": 0.7},
    PASSED: {"color": BLUE, "linewidth": 0.8},
    FAILED: {"color": VERMILION, "linewidth": 0.9, "linestyle": "--"},
}
_CROSS: Look = {"color": VERMILION, "marker": "x", "markersize": 5}  # for print without colour

Breaches = dict[str, list[tuple[StoredFlight, int]]]
"""For each rule, the flights that broke it, each with the number of the sample that decided that."""

_AREA: Look = {"facecolor": (PURPLE, 0.16), "edgecolor": PURPLE, "linewidth": 1.0}
_LANDMARK: Look = {"color": PURPLE, "linewidth": 1.6}
PLACE: Look = {"color": "0.15", "linewidth": 1.1, "linestyle": ":"}
_BREACH: Look = {"mfc": "yellow", "mec": "black", "mew": 0.7, "markersize": 5.5, "linestyle": "none"}
_BREACH_MARKERS = "oD^sP"
_MOST_LABELS = 20

_BROWN = "#7A5C30"
_SHADE: Look = {"facecolor": (_BROWN, 0.11), "edgecolor": (_BROWN, 0.4), "linewidth": 0.3}
_GROUND: Look = {"color": _BROWN, "linewidth": 0.8}


def by_result(
    flights: Sequence[StoredFlight], path_of: Callable[[StoredFlight], NDArray]
) -> dict[str, Paths]:
    return {
        PASSED: [path_of(flight) for flight in flights if flight.passed],
        FAILED: [path_of(flight) for flight in flights if not flight.passed],
    }


def draw_paths(
    axes: Axes, bundles: Mapping[str, Paths], view: Callable[[NDArray], NDArray]
) -> dict[str, Any]:
    """Draw paths that are `RECORDED`, `PASSED` or `FAILED`. `view` turns each into (T, 2) points."""
    key: dict[str, Any] = {}
    for label, paths in bundles.items():
        lines, look = list(map(view, paths)), _BUNDLES[label]
        opacity = float(np.clip(12 / max(len(lines), 1), 0.6 if label == FAILED else 0.28, 0.9))
        axes.add_collection(LineCollection(lines, alpha=opacity, **look))
        if lines and label == FAILED:
            axes.plot(*np.transpose([line[-1] for line in lines]), linestyle="none", zorder=3, **_CROSS)
            look = look | _CROSS
        key |= {label: look} if lines else {}
    return key


def draw_replayed(
    axes: Axes, flights: Sequence[StoredFlight], view: Callable[[StoredFlight, NDArray], NDArray]
) -> dict[str, Any]:
    """The recorded aircraft that these flights met, behind all else. The limits of the axes ignore them."""
    met = ((flight, other) for flight in flights for other in flight.others if not other.planned)
    lines = [with_gaps(other, view(flight, other.path)) for flight, other in met]
    if not lines:
        return {}
    opacity = float(np.clip(30 / len(lines), 0.4, 1))
    axes.add_collection(LineCollection(lines, alpha=opacity, zorder=0.9, **REPLAYED), autolim=False)
    return {"replayed aircraft": REPLAYED}


def draw_other(axes: Axes, track: StoredTrack, points: NDArray, now: int | None = None) -> dict[str, Any]:
    """Another aircraft's `points` (T, 2), with a dot and its number where it was at the second `now`."""
    look = _OTHER if track.planned else REPLAYED
    axes.plot(*with_gaps(track, points).T, **look)
    for point in points[track.t == now]:
        axes.plot(*point, marker="o", zorder=5, **look)
        axes.annotate(str(track.aircraft), point, (5, 4), textcoords="offset points", zorder=7, **HALO)
    return {"other planned aircraft" if track.planned else "replayed aircraft": look}


def draw_runway(axes: Axes, run: Run) -> dict[str, Any]:
    axes.plot([0, run.record["airport"]["runway_km"]], [0, 0], zorder=4, **_RUNWAY)
    return {"runway": _RUNWAY}


def draw_leg(axes: Axes, across: Sequence[float], up: Sequence[float]) -> dict[str, Any]:
    axes.add_patch(Rectangle((across[0], up[0]), across[1] - across[0], up[1] - up[0], zorder=0.8, **_LEG))
    return {"legs of the pattern": Patch(**_LEG)}


def draw_legs(axes: Axes, run: Run, flights: Sequence[StoredFlight]) -> dict[str, Any]:
    """Draw, in the airport's frame, the pattern of each end that these flights land on."""
    if "arrival" not in run.record["rules"]:  # tables that another program wrote
        return {}
    key: dict[str, Any] = {}
    for runway in sorted({flight.runway for flight in flights if flight.arrives}):
        end = run.airport.end(runway)
        for box in legs(run, runway).values():
            x, y = end.threshold_x + end.along * np.array(box["u"]), end.along * end.side * np.array(box["v"])
            key |= draw_leg(axes, x.tolist(), y.tolist())
    return key


def draw_map(axes: Axes, run: Run, flights: Sequence[StoredFlight]) -> dict[str, Any]:
    """The runway and its ends' names, the legs, the rules' places and the terrain, in the airport's frame."""
    airport = run.airport
    for runway, side in zip(RUNWAYS, ("right", "left"), strict=True):
        threshold = airport.end(runway).threshold_x, 0
        axes.annotate(runway, threshold, (0, -5), textcoords="offset points", ha=side, va="top", **HALO)
    axes.set(xlabel=f"x at {plain(airport.name)} (km)", ylabel="y (km)")
    axes.set_aspect("equal", adjustable="datalim")
    key = draw_runway(axes, run) | draw_legs(axes, run, flights) | draw_places(axes, run, flights)
    return key | draw_terrain(axes, run)


def with_gaps(track: StoredTrack, points: NDArray) -> NDArray:
    """Break a line through the track's first `points`, with NaN, where the aircraft was not recorded."""
    gaps = np.flatnonzero(np.diff(track.t[: len(points)]) > 1) + 1
    return np.insert(points.astype(float), gaps, np.nan, axis=0)


def draw_places(axes: Axes, run: Run, flights: Sequence[StoredFlight]) -> dict[str, Any]:
    """Draw the zones, and the places that rules name. The axes widen for a place within the ring."""
    if "arrival" not in run.record["rules"]:  # tables that another program wrote
        return {}
    key: dict[str, Any] = {}
    labels: list[tuple[str, Sequence[NDArray], bool]] = []
    for rule, lines in outlines(run, flights):
        within_ring = np.hypot(*np.vstack(lines).T).max() < RING_KM
        axes.add_collection(LineCollection(lines, zorder=4, **PLACE), autolim=within_ring)
        key["a place in a rule"] = PLACE
        labels.append((rule, lines, False))
    for name, zone in zones_of(run).items():
        if zone.rings:
            outline = Path.make_compound_path(*(Path(ring, closed=True) for ring in zone.rings))
            axes.add_artist(PathPatch(outline, zorder=0.7, **_AREA))
        axes.add_collection(LineCollection(zone.lines, zorder=0.9, **_LANDMARK), autolim=False)
        for point in (line[0] for line in zone.lines if len(line) == 1):
            axes.add_artist(Line2D(*point[:, np.newaxis], marker="*", markersize=8, zorder=4, **_LANDMARK))
        key["zones"] = Patch(**_AREA)
        labels.append((name, zone.rings + zone.lines, True))
    spots = [(text, spot, is_zone) for text, lines, is_zone in labels if (spot := _spot(lines, is_zone))]
    for text, spot, is_zone in spots[:_MOST_LABELS]:
        # A place is named on the side away from the runway, so that the two ends' limits are named alike.
        offset, align = ((0, 3), "bottom") if is_zone or spot[1] > 0 else ((0, -3), "top")
        look: Look = {"va": align} | ({"color": "#8E3B69"} if is_zone else {"style": "italic"})
        label = axes.annotate(
            plain(text, 20), spot, offset, textcoords="offset points", ha="center", zorder=7, **HALO, **look
        )
        label.set(in_layout=False, clip_on=True)
    return key


def breaches(run: Run, iteration: int | None, flights: Sequence[StoredFlight]) -> Breaches:
    """Find where these flights broke rules."""
    failed = {(f.row["episode"], f.track.aircraft): f for f in flights if not f.row["stl_satisfied"]}
    if not failed or "arrival" not in run.record["rules"]:  # tables that another program wrote
        return {}
    columns = ["episode", "aircraft", "rule", "satisfied", "t"]
    verdicts = run.table("rules", columns, iteration, {episode for episode, _ in failed})
    found: Breaches = {}
    for row in verdicts[~verdicts["satisfied"] & verdicts["t"].notna()].itertuples():
        if flight := failed.get((row.episode, row.aircraft)):
            found.setdefault(row.rule, []).append((flight, int(row.t - flight.track.t[0])))
    return found


def draw_breaches(
    axes: Axes, found: Breaches, flights: Sequence[StoredFlight], view: Callable[[StoredFlight], NDArray]
) -> dict[str, Any]:
    """Mark where `flights` broke rules. `view` turns each into (T, 2) points on the axes."""
    key: dict[str, Any] = {}
    shown, last = set(flights), len(_BREACH_MARKERS) - 1
    for rank, rule in enumerate(sorted(found, key=lambda rule: -len(found[rule]))):
        if points := [view(flight)[sample] for flight, sample in found[rule] if flight in shown]:
            look: Look = _BREACH | {"marker": _BREACH_MARKERS[min(rank, last)]}
            axes.plot(*np.transpose(points), zorder=6, **look)
            key[f"where {rule if rank < last else 'another rule'} broke"] = look
    return key


def _spot(lines: Sequence[NDArray], top: bool) -> tuple[float, float] | None:
    """Where to put a label: at the top or the bottom of what lies well within the ring."""
    points = np.vstack(lines)
    points = points[np.hypot(*points.T) < 0.9 * RING_KM]
    if not len(points):
        return None
    heights = points[:, 1] if top else -points[:, 1]
    edge = points[heights > heights.max() - 0.02]
    return edge[:, 0].mean(), edge[:, 1].mean()


def draw_terrain(axes: Axes, run: Run) -> dict[str, Any]:
    """Shade the map darker for each step that the ground rises above the field. The axes do not widen."""
    if "terrain" not in run.record["airport"]:
        return {}
    metres = Terrain.from_record(run.record["airport"]["terrain"]).metres[::2, ::2]
    step = MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(0, max(metres.max(), 100))[1]
    contours = contour_generator(AXIS_KM[::2], AXIS_KM[::2], metres, fill_type="OuterCode")
    for level in np.arange(step, metres.max(), step):
        hills = map(Path, *contours.filled(level, np.inf))
        axes.add_artist(PathPatch(Path.make_compound_path(*hills), zorder=0.6, **_SHADE))
    return {f"terrain, a shade every {step:g} m": Patch(**_SHADE)}


def draw_ground(axes: Axes, run: Run, paths: Sequence[NDArray], alongs: Sequence[NDArray]) -> dict[str, Any]:
    """Draw in a profile the ground under each path (T, 3), whose samples lie at its `alongs` (T,)."""
    if "terrain" not in run.record["airport"] or not paths:
        return {}
    grounds = (run.airport.ground(path[:, 0], path[:, 1]) for path in paths)
    lines = list(map(np.column_stack, zip(alongs, grounds, strict=True)))
    opacity = float(np.clip(8 / len(lines), 0.2, 1))
    axes.add_collection(LineCollection(lines, alpha=opacity, zorder=0.9, **_GROUND))
    return {"the ground below": _GROUND}
