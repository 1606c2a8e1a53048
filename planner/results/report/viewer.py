"""The data of the page's viewer: the flights, their charts, and the ground under them.

It has the shape that scripts/viewer.js reads. `pack` makes it small enough to sit in the page, and `unpack`
in scripts/common.js reverses that.
"""

import gzip
import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from contourpy import contour_generator
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray
from tqdm import tqdm

from planner.flight.airport import RING_KM, RUNWAYS, Airport
from planner.flight.projection import runway_bearing
from planner.flight.separation import FAR_APART, WELL_CLEAR
from planner.flight.traffic.airspace import PATIENCE_S
from planner.results.figures.episode import signals_to_draw
from planner.results.flown import StoredEpisode, StoredFlight, StoredTrack
from planner.results.places import outlines, task_places
from planner.results.report.cases import Case, Selection
from planner.results.rules import legs, signals_of, zones_of
from planner.results.runs import Run
from planner.results.units import MIXED, ShownUnit, ShownUnits
from planner.results.verdicts import comparison_of_margin
from planner.stl import Formula
from planner.stl.core import Op
from planner.stl.findings import is_implication

_Data = dict[str, Any]
_NO_UNIT = ShownUnit("")

Shape = dict[str, Any]
"""A shape on the map. It has a `look`, which is a class in page.css, `lines` of x and y, and `labels`."""

_TERRAIN_KM = np.linspace(-RING_KM, RING_KM, 200)

_LEVELS = 10_000
"""How many steps a series has from its least value to its greatest: about a metre each, along a flight."""

_MOST_ENDINGS = 40
"""The most moments at which a rule is judged as if the flight ended there. Each reads the trace once."""
_MOST_PARTS = 6
"""An `and` of more parts than this gets one chart, and not one for each."""


def viewer_data(selection: Selection, units: ShownUnits) -> _Data:
    """Gather the episodes, by their run's place and their number, and the ground under each run, in km."""
    episodes, grounds, flies = dict[str, _Data](), list[_Data](), selection.runs[0].flies
    margins = MarginCharts(units)
    with tqdm(desc="tracing", total=len(selection.cases), unit="flight", leave=False, disable=None) as bar:
        for run in dict.fromkeys(case.run for case in selection.cases):
            cases = [case for case in selection.cases if case.run is run]
            stored: list[Any] = [case.stored for case in cases]
            tracks = defaultdict[int, dict[int, _Data]](dict)
            drawn = _flights(run, stored, units) if flies else _episodes(run, stored)
            for case, (track, charts, signals) in zip(cases, drawn, strict=True):
                charts += margins.of(case, signals, track["start"], track["every"])
                flight = _described(case, units, len(selection.runs) > 1) | {"charts": charts}
                tracks[case.row["episode"]][case.row["aircraft"]] = track | {"flight": flight}
                bar.update()
            if flies:
                _add_others(tracks, stored, [row for each, row in selection.unflown if each is run])
            about = {"ground": len(grounds), "isWhole": selection.is_whole or not run.is_days}
            for number, together in tracks.items():
                episodes[f"{selection.runs.index(run)} {number}"] = about | {"tracks": [*together.values()]}
            grounds.append(_airport_ground(run, stored, units) if flies else _task_ground(run, stored))
    distance = units.distance if flies else _NO_UNIT
    return {
        "episodes": episodes,
        "grounds": grounds,
        "units": {"distance": distance._asdict(), "height": units.height._asdict()},
        "clear": dict(zip(("across", "above"), WELL_CLEAR, strict=True)) if flies else None,
    }


def _flights(run: Run, flights: Sequence[StoredFlight], units: ShownUnits) -> Iterator[tuple]:
    """Yield each flight's track, its charts of height and speed, and its signals."""
    for flight, signals in zip(flights, signals_of(run, flights), strict=True):
        start, height, speed = int(flight.track.t[0]), units.height, units.speed
        heights = [_line("height", signals["height"] * height.per, start)]
        if run.airport.terrain is not None:
            ground = signals["height"] - signals["agl"]
            heights.append(_line("ground", ground * height.per, start, look="other"))
        speeds = [
            _line("airspeed", signals["airspeed"] * speed.per, start),
            _line("over the ground", signals["speed"] * speed.per, start, look="other"),
        ]
        side = _chart("From the side", "above the field", height, heights)
        waited = flight.row.get("waited_s", 0)
        track = _track(flight.track) | {"due": start - int(waited) if pd.notna(waited) else start}
        yield track, [side, _chart("Speed", "", speed, speeds)], signals


def _episodes(run: Run, episodes: Sequence[StoredEpisode]) -> Iterator[tuple]:
    """Yield the same as `_flights` for the episodes of a user's own task, with a chart for each signal."""
    names = signals_to_draw(run)
    for each in episodes:
        charts = [_chart(name, "", _NO_UNIT, [_line(name, each.signals[name], 0, each.dt)]) for name in names]
        times = {"due": 0, "start": 0, "end": float(each.t[-1]), "every": each.dt}
        yield {"aircraft": 0, **times, "position": _plan(each.signals)}, charts, each.signals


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


def _add_others(tracks: dict[int, dict[int, _Data]], flights: list[StoredFlight], unflown: list[Any]) -> None:
    """Add the aircraft that these flights met and the page does not list, and those that never began."""
    for flight in flights:
        together = tracks[flight.row["episode"]]
        together |= {each.aircraft: _track(each) for each in flight.others if each.aircraft not in together}
    for row in unflown:
        times = {"due": row.t, "start": row.t + PATIENCE_S, "every": 1}
        places = {"position": [], "waitsAt": _rounded(row.x, row.y)}
        tracks[row.episode][row.aircraft] = {"aircraft": row.aircraft, **times, **places}


def _described(case: Case, units: ShownUnits, names_run: bool) -> _Data:
    row, stored = case.row, case.stored
    title = stored.title if isinstance(stored, StoredFlight) else f"Episode {row['episode']}: {row['key']}"
    kind = f" ({row['type']})" if pd.notna(row.get("type")) else ""
    waited = f" It waited {row['waited_s']:,.0f} s to begin." if (row.get("waited_s") or 0) > 0 else ""
    delayed = f" Its delay was {row['delay_s']:,.0f} s." if pd.notna(row.get("delay_s")) else ""
    return {
        "title": title + kind + f", in “{case.run.name}”" * names_run,
        "why": case.what_happened(units) + waited + delayed,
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
    """Name a flight's runway and kind. Flights with one name share their legs, and their rules' places."""
    return f"{flight.runway} {flight.kind}"


def _airport_ground(run: Run, flights: Sequence[StoredFlight], units: ShownUnits) -> dict[str, Any]:
    """The map's shapes in km, with later ones on top. A view of a flight also takes in the `landmarks`."""
    airport = run.airport
    ends = np.array([[airport.end(runway).threshold_x, 0] for runway in RUNWAYS])
    painted = [f"{end.name} ({runway})" for end, runway in zip(airport.thresholds, RUNWAYS, strict=False)]
    names = [(name, *end) for name, end in zip(painted or RUNWAYS, ends.tolist(), strict=True)]
    turn = np.linspace(0, 2 * np.pi, 181)
    ring = RING_KM * np.column_stack([np.cos(turn), np.sin(turn)])
    shapes = [*_contours(airport, units), _shape("edge", [ring])]
    for name, zone in zones_of(run).items():
        shapes.append(_shape("zone", zone.rings, name))
        shapes.append(_shape("landmark", zone.lines, "" if zone.rings else name))
    examples = {_procedure_of(flight): flight for flight in flights if "arrival" in run.record["rules"]}
    return {
        "shapes": [*shapes, _shape("runway", [ends]) | {"labels": names}],
        "byProcedure": {name: list(_procedure(run, flight)) for name, flight in examples.items()},
        "north": runway_bearing(airport) if airport.thresholds else None,
        "landmarks": ends.tolist(),
    }


def _task_ground(run: Run, episodes: Sequence[StoredEpisode]) -> _Data:
    """Outline the places that an own task's rules and goal name, around where these episodes went."""
    points = np.hstack([np.reshape(_plan(each.signals), (2, -1)) for each in episodes]).T
    points = points[np.isfinite(points).all(axis=1)]
    places = task_places(run, points.min(axis=0), points.max(axis=0)) if len(points) else []
    shapes = [_shape("goal" if is_goal else "place", [line], name) for name, is_goal, line in places]
    corners = [corner.tolist() for *_, line in places for corner in (line.min(axis=0), line.max(axis=0))]
    return {"shapes": shapes, "byProcedure": {}, "north": None, "landmarks": corners}


def _procedure(run: Run, flight: StoredFlight) -> Iterator[Shape]:
    end = run.airport.end(flight.runway)
    for name, box in legs(run, flight.runway).items() if flight.arrives else ():
        u, v = np.take(box["u"], [0, 1, 1, 0, 0]), np.take(box["v"], [0, 0, 1, 1, 0])
        corners = np.column_stack([end.threshold_x + end.along * u, end.along * end.side * v])
        yield _shape("leg", [corners], name)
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
    """Make a `Shape`. Its label goes at the point that is nearest to the middle of its longest line."""
    labels = []
    if label and len(lines):
        line = max(lines, key=len)
        middle = (line.min(axis=0) + line.max(axis=0)) / 2
        at = middle if look in ("leg", "goal") else line[np.hypot(*(line - middle).T).argmin()]
        labels.append((label, *at.tolist()))
    return {"look": look, "lines": [list(line.T) for line in lines], "labels": labels}


def _chart(title: str, note: str, unit: ShownUnit, lines: list[_Data], **more: object) -> _Data:
    return {"title": title, "note": note, "unit": unit.name, "lines": lines, **more}


def _line(name: str, values: NDArray, start: float, every: float = 1, look: str = "own") -> _Data:
    """A line of a chart. Its `values` (T,) come `every` so many seconds from `start`. NaN makes a gap."""
    return {"name": name, "values": values, "start": start, "every": every, "look": look}


class MarginCharts:
    """Makes the charts of rules' margins along flights, each in the unit that its rule speaks of."""

    def __init__(self, units: ShownUnits) -> None:
        self.units, self._unit_of = units, cache(units.of_rule)

    def of(self, case: Case, signals: Mapping[str, NDArray], start: float, dt: float) -> list[_Data]:
        """A chart for each rule of this flight, the broken ones first. Its `signals` begin at `start`."""
        charts = []
        at_first = np.arange(len(next(iter(signals.values())))) == 0
        for verdict in sorted(case.verdicts, key=lambda verdict: verdict.satisfied):
            rule = case.rules.get(verdict.rule)
            curves = list(self._curves(rule, at_first, signals, start, dt)) if rule else []
            if verdict.satisfied and not getattr(verdict, "applied", bool(curves)):
                charts.append(_chart(verdict.rule, "did not apply", _NO_UNIT, []))
                continue
            note = ("kept" if verdict.satisfied else "broken") + case.margin_in_words(verdict, self.units)
            if comparison := comparison_of_margin(verdict, rule):
                note += f" in {comparison}"
            for number, (unit, lines) in enumerate(curves or [(_NO_UNIT, [])]):
                title, words = ("", "") if number else (verdict.rule, note)
                charts.append(_chart(title, words, unit, lines, isMargin=True, broken=not verdict.satisfied))
        return charts

    def _curves(
        self,
        claim: Formula,
        due: NDArray,
        signals: Mapping[str, NDArray],
        start: float,
        dt: float,
        awaited: bool = False,
    ) -> Iterator[tuple[ShownUnit, list]]:
        """Yield a unit and a line for each demand of a `claim`, which must hold at the samples `due` (T,).

        A claim is taken apart from the outside in. `G` and `F` move the samples at which their operand is
        due, and `->` keeps those at which its condition holds. The demands of an `awaited` claim, which lies
        inside an `F`, need to be met only once.
        """
        if not due.any():
            return
        unit, parts = self._unit_of(claim), claim.operands
        if claim.op is Op.ALWAYS or (claim.op is Op.EVENTUALLY and not parts[0].looks_ahead):
            window = _seen_from(due, *claim.window(dt))
            yield from self._curves(parts[0], window, signals, start, dt, claim.op is Op.EVENTUALLY)
        elif is_implication(claim) and len(parts) == 2 and not awaited:
            yield from self._curves(parts[1], due & ~parts[0].holds(signals, dt), signals, start, dt)
        elif claim.op is Op.AND and len(parts) <= _MOST_PARTS and (claim.looks_ahead or unit is MIXED):
            for part in parts:
                yield from self._curves(part, due, signals, start, dt, awaited)
        elif claim.looks_ahead and not due[1:].any():  # such a claim has only one value, so show it grow
            stride = math.ceil(len(due) / _MOST_ENDINGS)
            ends = np.arange(len(due), 1 - stride, -stride)[::-1]  # back to the first sample, or just before
            verdicts = claim.explain_each(signals, np.column_stack([0 * ends, ends.clip(1)]), dt)
            so_far = unit.per * np.array([each.robustness for each in verdicts])
            yield unit, [_line("margin if it ended now", so_far, start + dt * (ends[0] - 1), dt * stride)]
        else:
            if claim.signals == {"separation"}:  # an empty sky would flatten the rest of the chart
                due = due & (signals["separation"] != FAR_APART)
            name = " ".join(["awaited, " * awaited + "margin of", *claim.text.split()])
            margins = np.where(due, unit.per * claim.robustness(signals, dt), np.nan)
            yield unit, [_line(name, margins, start, dt)]


def _seen_from(due: NDArray, first: int, last: int | None) -> NDArray:
    """Which samples (T,) lie from `first` to `last` samples after one that is `due`."""
    now, before = np.arange(len(due)), np.append(0, due.cumsum())
    earliest = 0 if last is None else (now - last).clip(0)
    return before[(now - first + 1).clip(0)] > before[earliest]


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
