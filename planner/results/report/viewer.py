"""The data of the page's viewer: the flights, and the ground under them.

It has the shape that scripts/viewer.js reads. `pack` makes it small enough to sit in the page, and `unpack`
in scripts/common.js reverses that.
"""

import gzip
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from contourpy import contour_generator
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray
from tqdm import tqdm

from planner.flight.airport import RING_KM, RUNWAYS, Airport
from planner.flight.projection import runway_bearing
from planner.flight.separation import WELL_CLEAR
from planner.flight.traffic.airspace import PATIENCE_S
from planner.results.figures.episode import signals_to_draw
from planner.results.flown import StoredFlight, StoredTrack
from planner.results.places import outlines, task_places
from planner.results.report.cases import Case, Selection
from planner.results.report.listings import what_happened
from planner.results.report.margins import Margins, chart, line
from planner.results.rules import legs, signals_of, zones_of
from planner.results.runs import Run
from planner.results.units import ShownUnit, ShownUnits

_Data = dict[str, Any]

Shape = dict[str, Any]
"""A shape on the map. It has a `look`, which is a class in page.css, `lines` of x and y, and `labels`."""

_TERRAIN_KM = np.linspace(-RING_KM, RING_KM, 200)

_LEVELS = 10_000
"""How many steps a series has from its least value to its greatest: about a metre each, along a flight."""


def viewer_data(selection: Selection, margins: Margins, units: ShownUnits) -> _Data:
    """Episodes by their run's place and their number, and the ground under each run. Positions are in km."""
    by_run = defaultdict[Run, list[Case]](list)
    for case in selection.cases:
        by_run[case.run].append(case)
    episodes, grounds, flies = dict[str, _Data](), list[_Data](), selection.runs[0].flies
    progress = tqdm(desc="tracing", total=len(selection.cases), unit="flight", leave=False, disable=None)
    for run, cases in by_run.items():
        tracks = defaultdict[int, dict[int, _Data]](dict)
        for case, track, charts in (_flights if flies else _episodes)(run, cases, margins, units):
            own = track | {"flight": _described(case, margins, len(selection.runs) > 1) | {"charts": charts}}
            tracks[case.row["episode"]][case.row["aircraft"]] = own
            progress.update()
        if flies:
            _add_others(tracks, cases, [row for each, row in selection.unflown if each is run])
        for number, together in tracks.items():
            is_whole = selection.is_whole or not run.is_days
            episode = {"ground": len(grounds), "isWhole": is_whole, "tracks": list(together.values())}
            episodes[f"{selection.runs.index(run)} {number}"] = episode
        grounds.append(_ground(run, cases, units))
    progress.close()
    return {
        "episodes": episodes,
        "grounds": grounds,
        "units": {
            "distance": (units.distance if flies else ShownUnit(""))._asdict(),
            "height": units.height._asdict(),
        },
        "clear": dict(zip(("across", "above"), WELL_CLEAR, strict=True)) if flies else None,
    }


def _ground(run: Run, cases: Sequence[Case], units: ShownUnits) -> _Data:
    stored: list[Any] = [case.stored for case in cases]
    if run.flies:
        return _airport_ground(run, stored, units)
    points = np.hstack([np.reshape(_plan(each.signals), (2, -1)) for each in stored]).T
    return _task_ground(run, points[np.isfinite(points).all(axis=1)])


def _flights(
    run: Run, cases: Sequence[Case], margins: Margins, units: ShownUnits
) -> Iterator[tuple[Case, _Data, list]]:
    flights: list[Any] = [case.stored for case in cases]
    has_terrain = run.airport.terrain is not None
    for case, flight, signals in zip(cases, flights, signals_of(run, flights), strict=True):
        start, height, speed = int(flight.track.t[0]), units.height, units.speed
        heights = [line("height", signals["height"] * height.per, start)]
        if has_terrain:
            heights.append(
                line("ground", (signals["height"] - signals["agl"]) * height.per, start, look="other")
            )
        speeds = [
            line("airspeed", signals["airspeed"] * speed.per, start),
            line("over the ground", signals["speed"] * speed.per, start, look="other"),
        ]
        charts = [
            chart("From the side", "above the field", height, heights),
            chart("Speed", "", speed, speeds),
        ]
        waited = case.row.get("waited_s", 0)
        track = _track(flight.track) | {"due": start - int(waited) if pd.notna(waited) else start}
        yield case, track, charts + margins.charts(case, signals, start, 1.0)


def _episodes(
    run: Run, cases: Sequence[Case], margins: Margins, _: ShownUnits
) -> Iterator[tuple[Case, _Data, list]]:
    names = signals_to_draw(run)
    for case in cases:
        stored: Any = case.stored
        every, end = stored.dt, float(stored.t[-1])
        charts = [
            chart(name, "", ShownUnit(""), [line(name, stored.signals[name], 0, every)]) for name in names
        ]
        track = {
            "aircraft": 0,
            "due": 0,
            "start": 0,
            "end": end,
            "every": every,
            "position": _plan(stored.signals),
        }
        yield case, track, charts + margins.charts(case, stored.signals, 0, every)


def _plan(signals: dict[str, NDArray]) -> list[NDArray]:
    return [signals["x"], signals["y"]] if {"x", "y"} <= signals.keys() else []


def _track(track: StoredTrack) -> _Data:
    start, path = track.each_second
    times = {"due": start, "start": start, "end": int(track.t[-1]), "every": 1}
    places = {"position": list(path.T), "waitsAt": _rounded(*path[0, :2])}
    return {"aircraft": track.aircraft, "isReplayed": not track.planned, **times, **places}


def _rounded(x: float, y: float) -> list[float]:
    """Round a place to the metre, so that those who wait at one threshold make one queue."""
    return [round(float(x), 3), round(float(y), 3)]


def _add_others(tracks: dict[int, dict[int, _Data]], cases: Sequence[Case], unflown: Sequence[Any]) -> None:
    """The aircraft that these flights met but that the page does not list, and those that never began."""
    for case in cases:
        together = tracks[case.row["episode"]]
        others = case.stored.others if isinstance(case.stored, StoredFlight) else []
        together |= {other.aircraft: _track(other) for other in others if other.aircraft not in together}
    for row in unflown:
        times = {"due": row.t, "start": row.t + PATIENCE_S, "every": 1}
        tracks[row.episode][row.aircraft] = {
            "aircraft": row.aircraft,
            **times,
            "position": [],
            "waitsAt": _rounded(row.x, row.y),
        }


def _described(case: Case, margins: Margins, names_run: bool) -> _Data:
    row, stored = case.row, case.stored
    title = stored.title if isinstance(stored, StoredFlight) else f"Episode {row['episode']}: {row['key']}"
    kind = f" ({row['type']})" if pd.notna(row.get("type")) else ""
    waited = f" It waited {row['waited_s']:,.0f} s to begin." if (row.get("waited_s") or 0) > 0 else ""
    delayed = f" Its delay was {row['delay_s']:,.0f} s." if pd.notna(row.get("delay_s")) else ""
    return {
        "title": title + kind + f", in “{case.run.name}”" * names_run,
        "why": what_happened(case, margins) + waited + delayed,
        "procedure": _procedure_of(stored) if isinstance(stored, StoredFlight) else "",
        "breaches": [{"t": v.t, "rule": v.rule} for v in case.verdicts if not v.satisfied and pd.notna(v.t)],
        "overrides": list(map(_override, case.overrides)),
        "overridesNote": _overrides_note(case),
    }


def _overrides_note(case: Case) -> str:
    if pd.notna(decisions := case.row.get("decisions")):
        return f"In {case.row['decisions_changed']:,.0f} of its {decisions:,.0f} decisions."
    return "" if case.overrides else "This run does not record that."


def _override(row: Any) -> _Data:
    other = None if pd.isna(row.other) else int(row.other)
    reasons = [] if pd.isna(row.rule) else ["the goal" if row.rule == "goal" else f"the rule {row.rule}"]
    reasons += [] if other is None else [f"aircraft {other}"]
    reason = f"because of {' and '.join(reasons)}" if reasons else "for a higher return"
    favourite = "the pilot's own way" if row.favourite == "pilot" else f"“{row.favourite}”"
    return {"t": row.t, "other": other, "text": f"“{row.action}” in place of {favourite}, {reason}."}


def _procedure_of(flight: StoredFlight) -> str:
    """Flights that share this share their legs, and the places that their rules name."""
    return f"{flight.runway} {flight.kind}"


def _airport_ground(run: Run, flights: Sequence[StoredFlight], units: ShownUnits) -> dict[str, Any]:
    """The map's shapes in km, with later ones on top. A view of a flight also takes in the `landmarks`."""
    airport = run.airport
    ends = np.array([[airport.end(runway).threshold_x, 0] for runway in RUNWAYS])
    painted = [f"{end.name} ({runway})" for end, runway in zip(airport.thresholds, RUNWAYS, strict=False)]
    names = [(name, *end) for name, end in zip(painted or RUNWAYS, ends.tolist(), strict=True)]
    turn = np.linspace(0, 2 * np.pi, 181)
    shapes = [
        *_contours(airport, units),
        _shape("edge", [RING_KM * np.column_stack([np.cos(turn), np.sin(turn)])]),
    ]
    for name, zone in zones_of(run).items():
        shapes += [
            _shape("zone", zone.rings, name),
            _shape("landmark", zone.lines, "" if zone.rings else name),
        ]
    examples = {_procedure_of(flight): flight for flight in flights if "arrival" in run.record["rules"]}
    return {
        "shapes": [*shapes, _shape("runway", [ends]) | {"labels": names}],
        "byProcedure": {name: list(_procedure(run, flight)) for name, flight in examples.items()},
        "north": runway_bearing(airport) if airport.thresholds else None,
        "landmarks": ends.tolist(),
    }


def _task_ground(run: Run, points: NDArray) -> dict[str, Any]:
    """The places that an own task's rules and goal name, around these `points` (n, 2)."""
    places = task_places(run, points.min(axis=0), points.max(axis=0)) if len(points) else []
    shapes = [_shape("goal" if is_goal else "place", [line], name) for name, is_goal, line in places]
    corners = [corner.tolist() for *_, line in places for corner in (line.min(axis=0), line.max(axis=0))]
    return {"shapes": shapes, "byProcedure": {}, "north": None, "landmarks": corners}


def _procedure(run: Run, flight: StoredFlight) -> Iterator[Shape]:
    end = run.airport.end(flight.runway)
    for name, box in legs(run, flight.runway).items() if flight.arrives else ():
        u, v = np.take(box["u"], [0, 1, 1, 0, 0]), np.take(box["v"], [0, 0, 1, 1, 0])
        yield _shape(
            "leg", [np.column_stack([end.threshold_x + end.along * u, end.along * end.side * v])], name
        )
    for rule, lines in outlines(run, [flight]):
        yield _shape("place", lines, rule)


def _contours(airport: Airport, units: ShownUnits) -> Iterator[Shape]:
    x, y = np.meshgrid(_TERRAIN_KM, _TERRAIN_KM)
    heights = airport.ground(x, y) * units.height.per
    contours = contour_generator(x, y, heights, line_type="Separate")
    for level in MaxNLocator(10).tick_values(heights.min(), heights.max()) if np.ptp(heights) else ():
        lines: Any = contours.lines(level)
        yield _shape("contour", lines, f"{level:,.0f} {units.height.name}")


def _shape(look: str, lines: Sequence[NDArray], label: str = "") -> Shape:
    """The label goes at the point that is nearest to the middle of its longest line."""
    labels = []
    if label and len(lines):
        line = max(lines, key=len)
        middle = (line.min(axis=0) + line.max(axis=0)) / 2
        at = middle if look in ("leg", "goal") else line[np.hypot(*(line - middle).T).argmin()]
        labels.append((label, *at.tolist()))
    return {"look": look, "lines": [list(line.T) for line in lines], "labels": labels}


def pack(data: Any) -> bytes:
    """Compress `data`, which is what JSON can hold, and arrays (T,) of numbers.

    The arrays become 16-bit codes. They lie end to end, as differences, which compress to a byte or less
    each. The result is their count, the codes, and then the JSON, which says where each array is.
    """
    series, count = list[NDArray](), 0

    def placed(values: NDArray) -> Any:
        nonlocal count
        if not values.ndim:
            return values.item()
        codes, origin, step = _coded(values.astype(float))
        series.append(codes)
        count += len(codes)
        return {"series": [count - len(codes), len(codes), origin, step]}

    text = json.dumps(data, default=placed, separators=(",", ":"), allow_nan=False)
    differences = np.diff(np.concatenate([[0], *series])).astype("<i2")
    return gzip.compress(count.to_bytes(4, "little") + differences.tobytes() + text.encode(), 4, mtime=0)


def _coded(values: NDArray) -> tuple[NDArray, float, float]:
    """Turn values into 16-bit codes. Each is `(origin + code) * step`, rounded down. A gap's code is -1."""
    known = np.isfinite(values)
    least, most = (values[known].min(), values[known].max()) if known.any() else (0.0, 0.0)
    step = (most - least) / _LEVELS or abs(least) or 1.0
    origin = np.floor(least / step)
    return np.where(known, np.floor(values / step) - origin, -1).astype(np.int16), origin, step
