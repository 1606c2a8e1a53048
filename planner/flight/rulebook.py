"""The goals and rules of a flight, from STL text to the monitors inside its state."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.compiled import compiled
from planner import stl
from planner.errors import InputError
from planner.flight import state as s
from planner.flight.airport import RUNWAYS, Airport
from planner.flight.entries import Entry
from planner.flight.neighbours import NOBODY, traffic_trace
from planner.flight.scenarios import FILE_SEPARATOR
from planner.flight.separation import Track
from planner.flight.signals import (
    AGL,
    AIR_SIGNALS,
    HEIGHT,
    RATES,
    SEPARATION,
    SIGNALS,
    TRAFFIC,
    X,
    Y,
    add_terrain,
    signals_now,
)
from planner.flight.vocabulary import (
    aviation,
    floor_rules,
    packaged_rules,
    parse_flight_rules,
    rule_constants,
    stored_legs,
)
from planner.flight.zones import Zones, zone_of
from planner.stl.core import Op
from planner.stl.guide import Condition, Guide, Standing
from planner.stl.rules import named_apart, read_rule_files

Rules = dict[str, stl.Formula]
Paths = Sequence[str | Path]

AIRPORT_TEXTS = ("arrival", "departure", "traffic")
"""The keys of the airport's own among a rulebook's texts."""
CLIMB_OUT = "climb_out"
"""The rule of a departure that a circuit keeps too."""
WELL_CLEAR = "well_clear"
"""The airport's rule about other aircraft."""
MOST_FOR_SOME = 24
"""The bits that a state's column holds."""
_OF_A_TAKE_OFF = (CLIMB_OUT, "leave_high")
"""A flight that only crosses the field keeps a departure's other rules."""
_SEPARATIONS = np.arange(0, 8, 0.25)
"""Those at which a rule is tried, to learn whether other aircraft could break it."""
_LANDINGS = 4
"""By the downwind, in a circuit, by the base, and straight in."""


@dataclass(frozen=True, eq=False)
class Procedure:
    """What is asked of one kind of flight."""

    text: str
    goal: stl.Formula
    rules: dict[str, stl.Formula]
    at_goal: Condition
    guide: Guide


class Rulebook:
    """The airport's rules, and `own` rules as text by the name of their source.

    With `replace`, only the user's rules are in force. The airport's are still followed, because
    the model steers by how far through the pattern it is. `watched` rules are only scored: no monitor
    follows them, so they change no flight. The text `legs` defines the legs for both, by default as today.
    Those sources of `own` that are `for_some` bind only the flights whose scenarios name them.
    """

    def __init__(
        self,
        airport: Airport,
        own: Mapping[str, str] | None = None,
        replace: bool = False,
        zones: Zones | None = None,
        watched: Mapping[str, str] | None = None,
        legs: str | None = None,
        for_some: Sequence[str] = (),
    ) -> None:
        self.airport, self._replace, self._own_texts = airport, replace, dict(own or {})
        self.zones, self._watched_texts = zones or Zones(), dict(watched or {})
        self._legs = legs or packaged_rules("legs.stl")
        self._separation = stl.parse_rules(packaged_rules("separation.stl"), "separation.stl")
        first, second = (rule_constants(airport, runway) for runway in RUNWAYS)
        self.departure, self.arrival = (
            self._procedure(file, first) for file in ("departure.stl", "arrival.stl")
        )
        climb_out = {CLIMB_OUT: self.departure.rules[CLIMB_OUT]}
        ways = [({}, Entry.DOWNWIND), (climb_out, Entry.DOWNWIND), ({}, Entry.BASE), ({}, Entry.STRAIGHT_IN)]
        landings = [self.arrival, *(self._procedure("arrival.stl", first, *way) for way in ways[1:])]
        if second != first:
            landings += [self._procedure("arrival.stl", second, *way) for way in ways]
        crossing = self._procedure("departure.stl", first, without=_OF_A_TAKE_OFF)
        self._procedures = [crossing, self.departure, *landings]
        """Then those of the `_LANDINGS`; and the same again if the second runway's pattern differs."""
        self.own, self.watched, sources = self._parse_own(airport)
        self.zones = self.zones.for_flights()
        self._for_some = list(for_some)
        self._bits = {
            name: for_some.index(each)
            for name, each in sources.items()
            if each in for_some and name in self.own
        }
        """For each rule that binds only some flights, its bit of their `RULE_FILES`."""
        self.scored_signals = {name for rule in (self.own | self.watched).values() for name in rule.signals}
        """The signals that the user's rules name, the watched ones too."""
        read = {signal for rule in self.own.values() for signal in rule.signals}
        self.reads_traffic = bool(read & TRAFFIC.keys())
        self.reads_separation = "separation" in read or self.reads_traffic
        self.reads_air = bool(read & AIR_SIGNALS)
        self._zone_rates = dict.fromkeys(sorted(filter(zone_of, read)), RATES["x"])
        pattern_end = s.MONITORS + max(len(each.guide.initial) for each in self._procedures)
        named = {f"{sources[name]}: rule {name!r}": self._unless_exempt(name) for name in self.own}
        exemptions = dict.fromkeys(map(_exemption, range(len(for_some))), 0.0)
        rates = RATES | self._zone_rates | exemptions | (TRAFFIC if self.reads_traffic else {})
        self._own_guide = Guide(named, rates, first_column=pattern_end)
        always = [rule.operands[0] for rule in named.values() if rule.op is Op.ALWAYS and not rule.interval]
        self._invariants = [Condition(each, list(rates)) for each in always if each.is_timeless]
        self.owes_nothing = len(self._invariants) == len(self.own)
        """Whether each of the user's rules only says what must hold at every moment."""
        self._own_columns = slice(pattern_end, pattern_end + len(self._own_guide.initial))
        self.width = self._own_columns.stop + self.reads_traffic * len(TRAFFIC)
        """The columns of a state."""
        self._traffic_columns = slice(self._own_columns.stop, self.width)
        """The last sample of the traffic's signals, where a rule names any."""

    def texts(self) -> dict[str, str]:
        airport = {"arrival": self.arrival.text, "departure": self.departure.text}
        return {**airport, "traffic": self._separation.text, **self._own_texts}

    def record(self) -> dict[str, Any]:
        """For run.json, so that a run needs none of its files again."""
        texts = {"rules": self.texts(), "watched": self._watched_texts, "legs": self._legs}
        return {**texts, "zones": self.zones.record(), "rules_for_some": self._for_some}

    def rule_files(self, named: str) -> int:
        """The `RULE_FILES` of a flight whose scenario has these `rules`."""
        sources = set(map(_source, named.split(FILE_SEPARATOR)))
        return sum(2**bit for bit, source in enumerate(self._for_some) if source in sources)

    def procedure(self, state: NDArray) -> Procedure:
        return self._by_procedure(state[np.newaxis])[0][0]

    def in_force(self, state: NDArray, with_traffic: bool = False) -> dict[str, stl.Formula]:
        """The rules that the flight in `state` is scored by, watched ones too."""
        pattern = {} if self._replace else self.procedure(state).rules
        exempt = {name for name, bit in self._bits.items() if not int(state[s.RULE_FILES]) >> bit & 1}
        own = {name: rule for name, rule in self.own.items() if name not in exempt}
        return {**pattern, **(self._separation.rules if with_traffic else {}), **own, **self.watched}

    def with_zones(self, signals: dict[str, NDArray]) -> dict[str, NDArray]:
        """A trace, with its height above the terrain and its distances from the zones that any rule names."""
        x, y, height = signals["x"], signals["y"], signals["height"]
        agl = height - self.airport.ground(x, y)
        return signals | {"agl": agl} | self.zones.signals(self.scored_signals, x, y, height, agl)

    def with_traffic(
        self, signals: dict[str, NDArray], start: int, state: NDArray, others: Sequence[Track]
    ) -> dict[str, NDArray]:
        """A trace, with those of `traffic_trace` if any rule names one of them."""
        if not self.scored_signals & TRAFFIC.keys():
            return signals
        return signals | traffic_trace(signals, start, state, others, self.airport)

    @property
    def airport_names(self) -> list[str]:
        """Those of the rules, besides the user's, that are in force on some flight."""
        return [] if self._replace else [*self.arrival.rules | self.departure.rules | self._separation.rules]

    def begin(self, states: NDArray) -> None:
        """Put monitors that have seen nothing into `states`."""
        for procedure, rows in self._by_procedure(states):
            initial = procedure.guide.initial
            states[rows, s.MONITORS : s.MONITORS + len(initial)] = initial
        states[:, self._own_columns] = self._own_guide.initial
        states[:, self._traffic_columns] = NOBODY if self.reads_traffic else ()
        self.advise(states)

    def goal_samples(self, states: NDArray, signals: NDArray, counts: NDArray, gates: bool) -> NDArray:
        """For each flight, the first of its `counts` samples at which its goal holds, or -1.

        Without `gates` an arrival's never does: it has to touch down.
        """
        first = np.full(len(states), -1)
        for procedure, rows in self._by_procedure(states):
            if gates or procedure in self._procedures[:2]:
                first[rows] = procedure.at_goal.first_sample(signals, counts, rows)
        return first

    def extend(
        self, states: NDArray, signals: NDArray, counts: NDArray, traffic: NDArray | None = None
    ) -> None:
        """Show the monitors in `states` their first `counts` of `signals` (batch, T, signals).

        Without the signals of the `traffic` (batch, T, TRAFFIC), those stay as they were.
        """
        for procedure, rows in self._by_procedure(states):
            procedure.guide.extend(states, signals, counts, rows)
        if self.own:
            rows = np.arange(len(states))
            self._own_guide.extend(states, self._for_own(states, signals, traffic), counts, rows)
            if traffic is not None:
                states[:, self._traffic_columns] = traffic[rows, counts - 1]

    def disobeyed(self, states: NDArray, signals: NDArray, counts: NDArray) -> NDArray:
        """(batch,): the seconds of these `signals` in which the user's rules of the form `G(...)` are false.

        A monitor has nothing more to say of a rule that is lost, but a pilot would still obey it again.
        """
        seconds = np.zeros(len(states))
        if self._invariants and len(rows := np.flatnonzero(states[:, s.LOST])):
            samples = self._for_own(states[rows], signals[rows])
            seconds[rows] = sum(each.false_samples(samples, counts[rows]) for each in self._invariants)
        return seconds

    def minds_others(self, states: NDArray) -> NDArray[np.bool_]:
        """(batch,): whether a user's rule of the form `G(...)` would be false now at some separation."""
        minds = np.zeros(len(states), bool)
        if self.reads_separation:
            tries = len(_SEPARATIONS)
            now = add_terrain(signals_now(states), self.airport)[:, np.newaxis].repeat(tries, axis=1)
            now[..., SEPARATION] = _SEPARATIONS
            for each in self._invariants:
                minds |= each.false_samples(self._for_own(states, now), np.full(len(states), tries)) > 0
        return minds

    def advise(self, states: NDArray) -> None:
        """Bring the columns of advice up to date with the monitors and the aircraft's position."""
        now = add_terrain(signals_now(states), self.airport)
        lost, unmet, to_do = np.zeros((3, len(states)))
        for procedure, rows in self._by_procedure(states):
            advice = procedure.guide.advise(states, now, rows)
            to_do[rows] = advice.to_do
            if not self._replace:
                lost[rows], unmet[rows] = advice.lost, advice.unmet
        states[:, s.PATTERN_TO_DO] = to_do
        if self.own:
            now = self._for_own(states, now)
            advice = self._own_guide.advise(states, now, np.arange(len(states)))
            lost, unmet = lost + advice.lost, unmet + advice.unmet
            states[:, s.OWN_TO_DO] = advice.to_do
        states[:, s.LOST], states[:, s.UNMET] = lost, unmet

    def standings(
        self, states: NDArray, margins: NDArray, ended: NDArray
    ) -> Iterator[tuple[list[str], NDArray, Standing]]:
        """The rules to plan for, in groups: their names, some rows of `states`, and `Guide.stand`."""
        now = add_terrain(signals_now(states), self.airport)
        for procedure, rows in self._by_procedure(states) if not self._replace else ():
            names = [*procedure.rules, *self._separation.rules]
            yield names, rows, procedure.guide.stand(states, now, margins, ended, rows)
        if self.own:
            standing = self._own_guide.stand(states, self._for_own(states, now), margins, ended)
            yield list(self.own), np.arange(len(states)), standing

    def robustness(self, states: NDArray) -> NDArray:
        """The least robustness (batch,) of the rules in force, if each flight ended now."""
        now = add_terrain(signals_now(states), self.airport)
        least = self._own_guide.robustness(states, self._for_own(states, now), np.arange(len(states)))
        if not self._replace:
            for procedure, rows in self._by_procedure(states):
                least[rows] = np.minimum(least[rows], procedure.guide.robustness(states, now, rows))
        return least

    def _for_own(self, states: NDArray, signals: NDArray, traffic: NDArray | None = None) -> NDArray:
        """`signals` (batch, ..., signals) as the guide of the user's rules takes them.

        Then come their zones', whether the flight is exempt from each file for some, and the traffic's.
        """
        if not (self._zone_rates or self._for_some or self.reads_traffic):
            return signals
        place = (signals[..., column] for column in (X, Y, HEIGHT, AGL))
        measured = self.zones.signals(self._zone_rates, *place).values()
        bound = states[:, [s.RULE_FILES]].astype(int) >> np.arange(len(self._for_some)) & 1
        steady = np.hstack([np.where(bound, -np.inf, np.inf), states[:, self._traffic_columns]])
        if signals.ndim > 2:
            steady = steady[:, np.newaxis].repeat(signals.shape[1], axis=1)
        if traffic is not None:
            steady[..., -len(TRAFFIC) :] = traffic
        return np.concatenate([signals, *(each[..., np.newaxis] for each in measured), steady], axis=-1)

    def _unless_exempt(self, name: str) -> stl.Formula:
        if name not in self._bits:
            return self.own[name]
        sides = stl.Formula(Op.SIGNAL, signal=_exemption(self._bits[name])), stl.Formula(Op.NUMBER)
        return stl.Formula(Op.OR, (stl.Formula(Op.GREATER, sides), self.own[name]))

    def _by_procedure(self, states: NDArray) -> list[tuple[Procedure, NDArray]]:
        """Each procedure that is in use, with its rows of `states`."""
        rows, counts = (
            np.empty((len(self._procedures), len(states)), int),
            np.zeros(len(self._procedures), int),
        )
        _sort_by_procedure(states, rows, counts)
        sorted_rows = zip(self._procedures, rows, counts.tolist(), strict=True)
        return [(procedure, own[:count]) for procedure, own, count in sorted_rows if count]

    def _procedure(
        self,
        file: str,
        constants: Mapping[str, float],
        before: Rules | None = None,
        entry: Entry = Entry.DOWNWIND,
        without: Sequence[str] = (),
    ) -> Procedure:
        text = f"{floor_rules(self.airport)}\n{packaged_rules(file)}"
        parsed = stl.parse_rules(text, file, SIGNALS, constants, aviation(self.airport, self.zones))
        kept = {name: rule for name, rule in parsed.rules.items() if name not in without}
        rules = {**(before or {}), **rules_for_entry(kept, entry)}
        guide = Guide({**rules, **self._separation.rules}, RATES, first_column=s.MONITORS)
        goal = parsed.named["goal"]
        return Procedure(text, goal, rules, Condition(goal, SIGNALS), guide)

    def _parse_own(self, airport: Airport) -> tuple[Rules, Rules, dict[str, str]]:
        """The user's rules, those that are only watched, and where each rule in force comes from."""
        airport_rules = {} if self._replace else {**self.arrival.rules, **self.departure.rules}
        origins = dict.fromkeys([*airport_rules, *self._separation.rules], "the airport's rules")
        own, watched, words = Rules(), Rules(), aviation(airport, self.zones, self._legs)
        for rules, texts in ((own, self._own_texts), (watched, self._watched_texts)):
            for source, text in texts.items():
                rules |= named_apart(parse_flight_rules(text, source, airport, words).rules, source, origins)
        return own, watched, origins


@compiled
def _sort_by_procedure(states: NDArray, rows: NDArray, counts: NDArray) -> None:
    """List in `rows` (procedures, batch) the first `counts` of flights that follow each of a rulebook's."""
    for row in range(len(states)):
        state = states[row]
        kind = int(state[s.TAKES_OFF])
        if state[s.ARRIVING]:
            kind = 2 + (int(state[s.ENTRY]) if state[s.ENTRY] >= Entry.BASE.value else kind)
            kind += _LANDINGS * (len(counts) > 2 + _LANDINGS and state[s.ALONG] < 0)
        rows[kind, counts[kind]] = row
        counts[kind] += 1


def _exemption(bit: int) -> str:
    """The name of a signal that is +inf or -inf for a whole flight."""
    return f"it is exempt from file {bit}"


def rules_for_entry(rules: Mapping[str, stl.Formula], entry: Entry) -> Rules:
    """An arrival's `rules`, with `pattern` begun at the leg that this entry joins.

    That rule is F(downwind and F(base and F(final ...))), so each leg's last operand is the rest of it.
    """
    rules = dict(rules)
    for _ in range(max(entry - Entry.CROSSING, 0)):
        rules["pattern"] = rules["pattern"].operands[0].operands[-1]
    return rules


def read_rulebook(
    airport: Airport,
    paths: Paths,
    replace: bool,
    zones: Paths = (),
    watch: Paths = (),
    legs: str | None = None,
    for_some: Paths = (),
) -> Rulebook:
    if replace and not paths:
        raise InputError("--replace-rules needs --rules to put in their place")
    for_all = {Path(path).resolve() for path in paths}
    some = sorted({_source(path) for path in for_some if Path(path).resolve() not in for_all})
    if len(some) > MOST_FOR_SOME:
        raise InputError(
            f"groups and scenarios name {len(some)} files of rules, and the most is {MOST_FOR_SOME}"
        )
    own, watched = read_rule_files([*paths, *some], watch, _source)
    places = None
    if zone_files := [*airport.zone_files, *zones]:
        from planner.flight.zone_files import (
            read_zones,
        )  # only now, since shapely and pyproj are slow to load

        places = read_zones(zone_files, airport)
    return Rulebook(airport, own, replace, places, watched, legs, some)


def _source(path: str | Path) -> str:
    return f"./{path}" if str(path) in AIRPORT_TEXTS else str(path)


def stored_rulebook(airport: Airport, record: Mapping[str, Any]) -> Rulebook:
    """With the user's rules, legs and zones as a run.json has them."""
    own = {source: text for source, text in record["rules"].items() if source not in AIRPORT_TEXTS}
    replace, zones = bool(record["settings"].get("replace_rules")), Zones.from_record(record.get("zones", {}))
    return Rulebook(
        airport,
        own,
        replace,
        zones,
        record.get("watched"),
        stored_legs(record),
        record.get("rules_for_some", ()),
    )


def explain(rules: Mapping[str, stl.Formula], signals: Mapping[str, NDArray]) -> dict[str, stl.Verdict]:
    """Each rule's verdict on a whole flight."""
    return {name: rule.explain(signals) for name, rule in rules.items()}
