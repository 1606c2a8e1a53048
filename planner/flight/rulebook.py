"""The goals and rules of a flight, from STL text to the monitors inside its state.

A *monitor* is the few numbers that a rule must remember of the flight so far, and a `Guide` advances the
monitors of several rules. From `MONITORS` on, a state holds those of the airport's rules, then those of the
user's, and then the last sample of the traffic's signals, if a rule names any.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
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
"""The keys under which `Rulebook.texts` gives the airport's own rules."""
CLIMB_OUT = "climb_out"
"""The rule of a departure that a circuit keeps too."""
WELL_CLEAR = "well_clear"
"""The airport's rule about other aircraft."""
MOST_OPTIONAL_FILES = 24
"""A flight has a bit for each file of rules that binds only some flights, and a float32 holds so many."""
_TAKE_OFF_RULES = (CLIMB_OUT, "leave_high")
"""The rules of a departure that do not bind a flight which only passes over the field."""
_TRIED_SEPARATIONS = np.arange(0, 8, 0.25)
"""In well-clear distances, up to about the width of the pattern. See `Rulebook.minds_others`."""

_OVERFLIGHT, _DEPARTURE, _ARRIVAL, _CIRCUIT, _BY_BASE, _STRAIGHT_IN = range(6)
"""The order of a rulebook's procedures. If the other runway end's pattern differs, its landings follow."""
_KINDS_OF_LANDING = _STRAIGHT_IN + 1 - _ARRIVAL


@dataclass(frozen=True, eq=False)
class Procedure:
    """What is asked of one kind of flight."""

    text: str
    goal: stl.Formula
    rules: Rules
    at_goal: Condition
    """The `goal`, compiled for batches of moves."""
    guide: Guide
    """Follows the `rules`, and `well_clear`."""


class Rulebook:
    """The airport's rules, and a user's `own` rules as text by the name of their file.

    - With `replace`, the user's rules take the place of the pattern's. The pattern is still monitored, as
      the model steers by how far through it a flight is. In traffic, `well_clear` holds either way.
    - `watched` rules are only scored. No monitor follows them, so they change no flight.
    - `legs` is the text that defines the words `downwind`, `base` and `final`. A stored run brings its own.
    - The files of `own` that are listed in `for_some` bind only the flights whose scenarios name them.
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
        self._legs, self._for_some = legs or packaged_rules("legs.stl"), list(for_some)
        self._separation = stl.parse_rules(packaged_rules("separation.stl"), "separation.stl")
        self._procedures = self._all_procedures()
        self.departure, self.arrival = self._procedures[_DEPARTURE], self._procedures[_ARRIVAL]
        self.own, self.watched, files = self._parse_own(airport)
        self.zones = self.zones.for_flights()  # parsing has shown which of them the rules name
        self._bits = {name: for_some.index(files[name]) for name in self.own if files[name] in for_some}
        """For each rule that binds only some flights, its bit of their `RULE_FILES`."""

        self.scored_signals = {name for rule in (self.own | self.watched).values() for name in rule.signals}
        """The signals that the user's rules name. The `reads_` flags below leave out the watched rules."""
        read = {signal for rule in self.own.values() for signal in rule.signals}
        self.reads_traffic = bool(read & TRAFFIC.keys())
        self.reads_separation = "separation" in read or self.reads_traffic
        self.reads_air = bool(read & AIR_SIGNALS)
        self._zone_rates = dict.fromkeys(sorted(filter(zone_of, read)), RATES["x"])

        # The guide's signals, in the order of `_for_own`, each with how much it can change in a second.
        exemptions = dict.fromkeys(map(_exemption, range(len(for_some))), 0.0)
        rates = RATES | self._zone_rates | exemptions | (TRAFFIC if self.reads_traffic else {})
        guided = {
            f"{files[name]}: rule {name!r}": self._unless_exempt(name, rule)
            for name, rule in self.own.items()
        }
        # The pattern's guide is not heeded under `replace`, so this one must follow `well_clear` then.
        clear = self._separation.rules if replace else {}
        self._guided_names = [*self.own, *clear]
        pattern_end = s.MONITORS + max(len(each.guide.initial) for each in self._procedures)
        self._own_guide = Guide(guided | clear, rates, first_column=pattern_end)
        self._invariants = [
            Condition(self._unless_exempt(name, rule.operands[0]), list(rates))
            for name, rule in self.own.items()
            if rule.op is Op.ALWAYS and not rule.interval and rule.operands[0].is_timeless
        ]
        """For each of the user's rules that is `G(p)`, where `p` speaks only of the present: that `p`."""
        self.owes_nothing = len(self._invariants) == len(self.own)
        """Whether all of the user's rules are such invariants. Only then may a plan stop at a horizon."""

        self._own_columns = slice(pattern_end, pattern_end + len(self._own_guide.initial))
        self.width = self._own_columns.stop + (len(TRAFFIC) if self.reads_traffic else 0)
        """How many columns a state has, before those of its dynamics."""
        self._traffic_columns = slice(self._own_columns.stop, self.width)

    def texts(self) -> dict[str, str]:
        """The text of the rules, by `AIRPORT_TEXTS` and by the names of the user's files."""
        airport = {"arrival": self.arrival.text, "departure": self.departure.text}
        return {**airport, "traffic": self._separation.text, **self._own_texts}

    def record(self) -> dict[str, Any]:
        """For run.json, so that a run needs none of its files again."""
        texts = {"rules": self.texts(), "watched": self._watched_texts, "legs": self._legs}
        return {**texts, "zones": self.zones.record(), "rules_for_some": self._for_some}

    def rule_files(self, named: str) -> int:
        """The bit mask `RULE_FILES` of a flight whose scenario has `named` in its column `rules`."""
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
        """The names of the airport's rules that are in force on any kind of flight."""
        pattern = {} if self._replace else self.arrival.rules | self.departure.rules
        return [*pattern, *self._separation.rules]

    def begin(self, states: NDArray) -> None:
        """Put monitors that have seen nothing into `states`."""
        for procedure, rows in self._by_procedure(states):
            initial = procedure.guide.initial
            states[rows, s.MONITORS : s.MONITORS + len(initial)] = initial
        states[:, self._own_columns] = self._own_guide.initial
        if self.reads_traffic:
            states[:, self._traffic_columns] = NOBODY
        self.advise(states)

    def goal_samples(self, states: NDArray, signals: NDArray, counts: NDArray, gates: bool) -> NDArray:
        """For each flight, the first of its `counts` samples at which its goal holds, or -1.

        With `gates`, an arrival's goal is a box of air short of the threshold. Else it has to touch down,
        which the dynamics report, so here it gets -1.
        """
        first = np.full(len(states), -1)
        for procedure, rows in self._by_procedure(states):
            if gates or procedure in self._procedures[:_ARRIVAL]:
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
        """(batch,): whether some `separation` would make one of the user's invariants false here."""
        minds = np.zeros(len(states), bool)
        if self.reads_separation:
            tries = len(_TRIED_SEPARATIONS)
            now = add_terrain(signals_now(states), self.airport)[:, np.newaxis].repeat(tries, axis=1)
            now[..., SEPARATION] = _TRIED_SEPARATIONS
            for each in self._invariants:
                minds |= each.false_samples(self._for_own(states, now), np.full(len(states), tries)) > 0
        return minds

    def advise(self, states: NDArray) -> None:
        """Fill in the columns that sum the monitors up: `LOST`, `UNMET`, `PATTERN_TO_DO` and `OWN_TO_DO`."""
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
        """How the rules stand if they must be kept by `margins` (batch,), where some flights have `ended`.

        They come in groups: the rules' names, the rows of `states` that they bind, and their standing there.
        """
        now = add_terrain(signals_now(states), self.airport)
        for procedure, rows in self._by_procedure(states) if not self._replace else ():
            names = [*procedure.rules, *self._separation.rules]
            yield names, rows, procedure.guide.stand(states, now, margins, ended, rows)
        if self.own:
            standing = self._own_guide.stand(states, self._for_own(states, now), margins, ended)
            yield self._guided_names, np.arange(len(states)), standing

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

        More columns follow: the zones' signals, an exemption for each optional file, and the traffic's.
        """
        if not (self._zone_rates or self._for_some or self.reads_traffic):
            return signals
        place = (signals[..., column] for column in (X, Y, HEIGHT, AGL))
        measured = self.zones.signals(self._zone_rates, *place).values()
        binds = states[:, [s.RULE_FILES]].astype(int) >> np.arange(len(self._for_some)) & 1
        steady = np.hstack([np.where(binds, -np.inf, np.inf), states[:, self._traffic_columns]])
        if signals.ndim > 2:
            steady = steady[:, np.newaxis].repeat(signals.shape[1], axis=1)
        if traffic is not None:
            steady[..., -len(TRAFFIC) :] = traffic
        return np.concatenate([signals, *(each[..., np.newaxis] for each in measured), steady], axis=-1)

    def _unless_exempt(self, name: str, formula: stl.Formula) -> stl.Formula:
        """`exempt > 0 or formula` if the rule `name` binds only some flights, and else `formula`."""
        if name not in self._bits:
            return formula
        sides = stl.Formula(Op.SIGNAL, signal=_exemption(self._bits[name])), stl.Formula(Op.NUMBER)
        return stl.Formula(Op.OR, (stl.Formula(Op.GREATER, sides), formula))

    def _by_procedure(self, states: NDArray) -> list[tuple[Procedure, NDArray]]:
        """Each procedure that is in use, with its rows of `states`."""
        counts = np.zeros(len(self._procedures), int)
        rows = np.empty((len(counts), len(states)), int)
        _sort_by_procedure(states, rows, counts)
        sorted_rows = zip(self._procedures, rows, counts.tolist(), strict=True)
        return [(procedure, own[:count]) for procedure, own, count in sorted_rows if count]

    def _all_procedures(self) -> list[Procedure]:
        """In the order of `_OVERFLIGHT` to `_STRAIGHT_IN`. Only landings depend on the pattern's height."""
        first, second = (rule_constants(self.airport, runway) for runway in RUNWAYS)
        departure = self._procedure("departure.stl", first)
        procedures = [self._procedure("departure.stl", first, without=_TAKE_OFF_RULES), departure]
        for constants in [first] if second == first else [first, second]:
            landing = partial(self._procedure, "arrival.stl", constants)
            circuit = landing(before={CLIMB_OUT: departure.rules[CLIMB_OUT]})
            procedures += [landing(), circuit, landing(entry=Entry.BASE), landing(entry=Entry.STRAIGHT_IN)]
        return procedures

    def _procedure(
        self,
        file: str,
        constants: Mapping[str, float],
        before: Rules | None = None,
        entry: Entry = Entry.DOWNWIND,
        without: Sequence[str] = (),
    ) -> Procedure:
        """The rules `before`, and then those of the floor and of a packaged `file`, `without` some."""
        text = f"{floor_rules(self.airport)}\n{packaged_rules(file)}"
        parsed = stl.parse_rules(text, file, SIGNALS, constants, aviation(self.airport, self.zones))
        kept = {name: rule for name, rule in parsed.rules.items() if name not in without}
        rules = {**(before or {}), **rules_for_entry(kept, entry)}
        guide = Guide({**rules, **self._separation.rules}, RATES, first_column=s.MONITORS)
        goal = parsed.named["goal"]
        return Procedure(text, goal, rules, Condition(goal, SIGNALS), guide)

    def _parse_own(self, airport: Airport) -> tuple[Rules, Rules, dict[str, str]]:
        """The user's rules, those that are only watched, and the file that each of them comes from."""
        airport_rules = {} if self._replace else {**self.arrival.rules, **self.departure.rules}
        origins = dict.fromkeys([*airport_rules, *self._separation.rules], "the airport's rules")
        own, watched, words = Rules(), Rules(), aviation(airport, self.zones, self._legs)
        for rules, texts in ((own, self._own_texts), (watched, self._watched_texts)):
            for source, text in texts.items():
                rules |= named_apart(parse_flight_rules(text, source, airport, words).rules, source, origins)
        return own, watched, origins


@compiled
def _sort_by_procedure(states: NDArray, rows: NDArray, counts: NDArray) -> None:
    """List the flights of each procedure in its row of `rows` (procedures, batch), and count them."""
    for row in range(len(states)):
        state = states[row]
        kind = _DEPARTURE if state[s.TAKES_OFF] else _OVERFLIGHT
        if state[s.ARRIVING]:
            kind = _CIRCUIT if state[s.TAKES_OFF] else _ARRIVAL
            if state[s.ENTRY] >= Entry.BASE.value:
                kind = _BY_BASE if state[s.ENTRY] == Entry.BASE.value else _STRAIGHT_IN
            if state[s.ALONG] < 0 and kind + _KINDS_OF_LANDING < len(counts):  # on the second runway end
                kind += _KINDS_OF_LANDING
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
    legs_left_out = {Entry.BASE: 1, Entry.STRAIGHT_IN: 2}.get(entry, 0)
    for _ in range(legs_left_out):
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
    if len(some) > MOST_OPTIONAL_FILES:
        raise InputError(
            f"groups and scenarios name {len(some)} files of rules, and the most is {MOST_OPTIONAL_FILES}"
        )
    own, watched = read_rule_files([*paths, *some], watch, _source)
    places = None
    if zone_files := [*airport.zone_files, *zones]:
        # It is imported only now, since shapely and pyproj are slow to load.
        from planner.flight.zone_files import read_zones

        places = read_zones(zone_files, airport)
    return Rulebook(airport, own, replace, places, watched, legs, some)


def _source(path: str | Path) -> str:
    """The name under which a user's file is stored, which must not be one of `AIRPORT_TEXTS`."""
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
