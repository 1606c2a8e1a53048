"""Read a user's trace for rules in aviation's words, as `planner check` does.

A signal is taken from a column of its name if there is one, and is otherwise derived from the positions.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from planner import stl
from planner.errors import InputError, did_you_mean
from planner.files.trace import TimedSignals, TraceFile
from planner.flight import signals as sig
from planner.flight.airport import RUNWAYS, Airport
from planner.flight.projection import to_frame
from planner.flight.vocabulary import BASE_UNITS, aviation, rule_constants, runway_words
from planner.flight.zones import Zones, depends_on_height, zone_of
from planner.units import is_unit_of

_LANDS, _TAKES_OFF, _USES_R1 = (sig.SIGNALS[column] for column in (sig.LANDS, sig.TAKES_OFF, sig.USES_R1))
_POSITION, _WIND = ("x", "y", "height"), ("wind_x", "wind_y")
_IN_PLACE_OF = {"x": ("latitude", "longitude"), "y": ("latitude", "longitude"), "height": ("altitude",)}
_OF_MOTION = ("track", "speed", "climb", "airspeed", "bank")
_OF_RUNWAY = ("u", "v", "track", _USES_R1)
_ALWAYS_CONVERTED = (*_POSITION, "u", "v", "outbound", "speed", "climb", "track")
_ON_THE_GLOBE = ("latitude", "longitude", "altitude")
_TRAFFIC_TABLE = ("timestamp", "icao24", *_ON_THE_GLOBE)
_OTHER_NAMES = {
    "latitude": "lat",
    "longitude": "lon lng long",
    "altitude": "altitude_asl altitude_msl alt_asl alt_msl altmsl alt",
    "agl": "altitude_agl alt_agl height_agl",
}
_POSSIBLE = {
    **dict.fromkeys(("x", "y", "u", "v", "outbound"), (-1000, 1000)),
    **dict.fromkeys(("altitude", "agl"), (-1, 30)),
    **dict.fromkeys(("speed", "airspeed"), (-1000, 1000)),
    **dict.fromkeys(_WIND, (-150, 150)),
    "height": (-5, 30),
    "climb": (-350, 350),
    "latitude": (-90, 90),
    "longitude": (-360, 360),
    "track": (-360, 360),
    "bank": (-180, 180),
}
"""The range of each signal in km, m/s or degrees. It suits any aircraft, and catches feet read as km."""
_FAR_KM = 300
_LOW_KM = 0.09
"""A flight that starts below this height takes off, and one that ends below it lands."""


def read_flight_trace(
    text: str,
    source: str,
    path: Path,
    airport: Airport,
    zones: Zones,
    kind: str | None,
    runway: str | None,
    flight_id: str | None = None,
) -> tuple[stl.RuleSet, TimedSignals]:
    """The rules in `text`, and every signal of theirs. `kind` and `runway` are inferred if need be."""
    if path.suffix.lower() in (".geojson", ".kml"):
        raise InputError(f"{path}: this format is for maps, and has no wind; export as .csv or .parquet")
    named = list(dict.fromkeys(re.findall(r"[^\W\d]\w*", text)))
    likely = [*named, *_POSITION, *_ON_THE_GLOBE, *" ".join(_OTHER_NAMES.values()).split()]
    file = TraceFile(path, likely, flight_id)
    is_traffic_table = all(name in file for name in _TRAFFIC_TABLE)
    if is_traffic_table:
        exported_kind, exported_runway = _open_traffic_table(file, airport)
        kind, runway = kind or exported_kind, runway or exported_runway
    for name, others in _OTHER_NAMES.items():
        if column := next((each for each in others.split() if each in file and name not in file), None):
            file.call(column, name)
    rules, kinds = _parse(text, source, named, file, airport, zones)
    if is_traffic_table or ("track" in rules.words_by_signal and "latitude" in file):
        file.hide("track")  # a compass's, whereas the legs need the one that counts from the runway

    names_a_kind = bool({"arrival", "departure", "circuit"} & {*named})
    flight = _Flight(file, airport, kind, runway and _runway(runway, airport), names_a_kind)
    derived = {name: needs for name in rules.first_uses if (needs := flight.sources(name)) is not None}
    places = {name: _place_of(name, rules) for name in rules.first_uses}
    uses = {name: place for name, place in places.items() if name not in derived}
    sources = {column: places[name] for name, needs in derived.items() for column in needs}
    # Where a rule sets a column against a bare number, both may be in any unit. These must be in ours.
    in_our_units = {*rules.measured, *rules.words_by_signal, *sources, *(uses if is_traffic_table else ())}
    converted = [name for name in (*_ALWAYS_CONVERTED, *in_our_units) if kinds.get(name) in BASE_UNITS]
    trace = file.read(sources | uses, {name: BASE_UNITS[kinds[name]] for name in converted}, rules.is_timed)
    for name in sorted(rules.measured & {*uses} - {"t"}):
        if not file.unit(name):
            ours = BASE_UNITS.get(kinds.get(name, ""), "km, m/s, degrees or s")
            trace.notes.append(f"{name!r} states no unit, so it counts as {ours}")
    for name in sorted(_POSSIBLE.keys() & trace.signals.keys()):
        if name in in_our_units or (name in converted and file.unit(name)):
            hint = "" if file.unit(name) else f"; put its unit in the column's name, as in '{name} (UNIT)'"
            _refuse_impossible(trace, name, BASE_UNITS[kinds[name]], hint)
    if derived:
        trace.signals.update(flight.derive(derived, trace, zones))
        for name in sorted(derived.keys() & {"speed", "airspeed", "climb"}):
            _refuse_impossible(trace, name, "m/s", "; it follows from the positions, so check their units")
    return rules, trace


def _open_traffic_table(file: TraceFile, airport: Airport) -> tuple[str | None, str | None]:
    """Read a table in the `traffic` library's layout. Our own export also tells its kind and its runway."""
    if not all(name in file for name in (*_POSITION, "airport", "kind", "runway")):
        file.call("altitude", "altitude", "ft")
        return None, None
    for name in _ON_THE_GLOBE:
        file.hide(name)  # they are rounded, and the run derived them from the position
    flown_at, kind, runway = file.labels("airport", "kind", "runway")
    if flown_at != airport.name:
        raise InputError(f"{file.path}: it was flown at {flown_at}, not {airport.name}; name its --airport")
    return kind, runway


def _parse(
    text: str, source: str, named: list[str], file: TraceFile, airport: Airport, zones: Zones
) -> tuple[stl.RuleSet, dict[str, str]]:
    """The rules, in which a column wins over a word; and what each name measures."""
    words = aviation(airport, zones)
    kinds = {name: stated for name in named if (stated := _stated_kind(file, name))} | dict(words.kinds)
    kinds |= dict.fromkeys(_WIND, "speed")
    # Without a position to derive it from, the message should be about the name that the rule uses.
    missing = {other for name, others in _IN_PLACE_OF.items() if name not in file for other in others}
    definitions = {name: word for name, word in words.definitions.items() if name not in file}
    definitions = {name: word for name, word in definitions.items() if name not in missing}
    constants = {name: value for name, value in rule_constants(airport).items() if name not in file}
    vocabulary = replace(words, kinds=kinds, definitions=definitions)
    return stl.parse_rules(text, source, None, constants, vocabulary), kinds


def _place_of(signal: str, rules: stl.RuleSet) -> str:
    word = rules.words_by_signal.get(signal)
    return rules.first_uses[signal] + (f", in {word!r}" if word else "")


def _refuse_impossible(trace: TimedSignals, name: str, unit: str, hint: str) -> None:
    values, (least, most) = trace.signals[name], _POSSIBLE[name]
    for sample in np.flatnonzero((values < least) | (values > most)).tolist():
        cause = f"no aircraft has {name} = {values[sample]:,.6g} {unit}"
        raise InputError(f"{trace.where(sample)}: {cause}{hint}")


def _stated_kind(file: TraceFile, name: str) -> str | None:
    unit = file.unit(name)
    return next((kind for kind, ours in BASE_UNITS.items() if unit and is_unit_of(unit, ours)), None)


def _runway(name: str, airport: Airport) -> str:
    ends = {word.removeprefix("runway_"): end for word, end in runway_words(airport).items()}
    if name not in ends:
        raise InputError(f"--runway {name} is not one of {airport.name}'s; {did_you_mean(name, ends)}")
    return ends[name]


class _Flight:
    """Derives signals from a trace's positions. It infers a `kind` or a `runway` that it is not given."""

    def __init__(
        self, file: TraceFile, airport: Airport, kind: str | None, runway: str | None, names_a_kind: bool
    ) -> None:
        self._file, self._airport, self._kind, self._runway = file, airport, kind, runway
        self._names_a_kind = names_a_kind

    def sources(self, signal: str) -> list[str] | None:
        """The columns that a signal is to be derived from, or None if it must be a column itself."""
        needs = self._needs(signal)
        if needs is None or signal in self._file:
            return None
        columns = [column for name in needs for column in self._standing_for(name)]
        if signal.isidentifier() and not all(column in self._file for column in columns):
            return None  # it is the plainer thing to ask for
        return columns + [name for name in _WIND if name in self._file and signal in ("airspeed", "bank")]

    def derive(self, names: Collection[str], trace: TimedSignals, zones: Zones) -> dict[str, NDArray]:
        """The signals with these `names`. Whatever has to be assumed goes into the trace's notes."""
        known, blank = dict(trace.signals), np.zeros(len(trace.signals["t"]))
        if "latitude" in known and "longitude" in known and "x" not in known:
            x, y = to_frame(self._airport, known["latitude"], known["longitude"])
            known = {"x": x, "y": y} | known
            if (nearest := np.hypot(x, y).min()) > _FAR_KM and {"x", "y", *_OF_RUNWAY} & {*names}:
                cause = f"it never comes within {nearest:,.0f} km of {self._airport.name}; name its --airport"
                raise InputError(f"{self._file.path}: {cause}")
        if "altitude" in known and "height" not in known:
            known["height"] = known["altitude"] - self._airport.elevation_km
            trace.notes.append(f"heights count from {self._airport.name}; --airport says otherwise")
        path = np.column_stack([known.get(name, blank) for name in _POSITION])
        for name in names:
            if name in _OF_MOTION and trace.period != 1:
                cause = f"{name!r} follows from positions only at a sample a second; resample the trace"
                raise InputError(f"{self._file.path}: {cause}")
        kind, runway = self._kind or "arrival", self._runway or RUNWAYS[0]
        if not self._kind and {_LANDS, _TAKES_OFF} & {*names}:
            kind = self._infer_kind(path)
            trace.notes.append(f"the flight counts as {kind!r}; --kind says otherwise")
        if not self._runway and {*_OF_RUNWAY} & {*names}:
            runway = self._infer_runway(path)
            trace.notes.append(f"it uses {runway}; --runway says otherwise")
        if {"airspeed", "bank"} & {*names} and not {*_WIND} <= known.keys():
            trace.notes.append("without wind_x and wind_y, the air counts as calm")
        wind = np.column_stack([known.get(name, blank) for name in _WIND])
        agl = path[:, 2] - self._airport.ground(path[:, 0], path[:, 1])
        found: Mapping[str, NDArray] = {
            **sig.recorded_signals(path, wind, self._airport.end(runway), kind),
            **dict(zip(_POSITION, path.T, strict=True)),
            **zones.signals(names, path[:, 0], path[:, 1], path[:, 2], agl),
            "agl": agl,
        }
        return {name: found[name] for name in names}

    def _needs(self, signal: str) -> tuple[str, ...] | None:
        """The parts of the position that a signal follows from, or None if it follows from none."""
        if signal in _POSITION:
            return (signal,)
        if signal in (_LANDS, _TAKES_OFF):
            return () if self._kind else ("height",)
        if signal in _OF_RUNWAY:
            return _POSITION if not self._runway else () if signal == _USES_R1 else ("x", "y")
        if signal == "agl" or depends_on_height(signal):
            return ("height",) if signal == "agl" and not self._airport.terrain else _POSITION
        if signal in _OF_MOTION or zone_of(signal):
            return ("height",) if signal == "climb" else ("x", "y")
        return None

    def _standing_for(self, name: str) -> tuple[str, ...]:
        """The columns that give `x`, `y` or `height`: its own, or else those on the globe."""
        others = _IN_PLACE_OF[name]
        return others if name not in self._file and all(other in self._file for other in others) else (name,)

    def _infer_kind(self, path: NDArray) -> str:
        low = path[:, 2] < _LOW_KM
        if low.all() or not (low[0] or low[-1]):
            if not self._names_a_kind:
                return "arrival"  # only the legs ask, and a piece of a pattern has them too
            raise InputError(f"{self._file.path}: no take-off or landing shows what flight it is; add --kind")
        return "circuit" if low[0] and low[-1] else "departure" if low[0] else "arrival"

    def _infer_runway(self, path: NDArray) -> str:
        """Tell the runway by the way that it flies while low, near the centreline, and not level."""
        steps = np.diff(path, axis=0)
        along = steps[(path[1:, 2] < _LOW_KM) & (np.abs(path[1:, 1]) < 0.15) & (steps[:, 2] != 0), 0].sum()
        if not along:
            raise InputError(f"{self._file.path}: no take-off or landing shows its runway; add --runway")
        return RUNWAYS[int(along < 0)]
