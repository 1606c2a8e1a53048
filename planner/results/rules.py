"""What a run's own copy of the rules says: each one's margin along a flight, and where the legs lie."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner import stl
from planner.flight import state as s
from planner.flight.airport import RUNWAYS
from planner.flight.entries import ENTRIES, Entry
from planner.flight.neighbours import traffic_trace
from planner.flight.rulebook import AIRPORT_TEXTS, CLIMB_OUT, rules_for_entry
from planner.flight.scenarios import THRESHOLD_KM, scenario_table
from planner.flight.signals import TRAFFIC, named_signals
from planner.flight.vocabulary import aviation, pattern_boxes, rule_constants, stored_legs
from planner.flight.zones import Zones
from planner.results.flown import StoredFlight, read_episode, read_flight
from planner.results.runs import Run, Source, as_run
from planner.stl.core import Op
from planner.stl.rules import parse_sources
from planner.stl.vocabulary import Vocabulary

_METRES = np.arange(-12_000, 12_001) / 1000

Box = dict[str, tuple[float, float]]
"""The least and the greatest `u`, `v` and `height`, in km."""


def margins(
    run: Source, episode: int, aircraft: int | None = None, iteration: int | None = None
) -> pd.DataFrame:
    """A row for each `rule` and second `t` of one flight.

    `so_far` is the rule's robustness had the flight ended then, so the last is the stored one. For a rule
    that is one `G` or `F`, `now` is the robustness of its operand at that second; for others it is NaN.
    """
    run = as_run(run)
    if not run.flies:
        stored = read_episode(run, episode, iteration)
        rules = task_rules(run) if stored.row["outcome"] != "error" else {}
        return _margins_along(rules, stored.signals, stored.t, stored.dt)
    flight = read_flight(run, episode, aircraft, iteration)
    scored = run.table("rules", ["aircraft", "rule"], iteration, [episode])
    formulas, (signals,) = rules_of(run, flight), signals_of(run, [flight])
    names = scored["rule"][scored["aircraft"] == flight.track.aircraft]
    return _margins_along({name: formulas[name] for name in names}, signals, flight.track.t)


def _margins_along(
    rules: dict[str, stl.Formula], signals: dict[str, NDArray], t: NDArray, dt: float = 1.0
) -> pd.DataFrame:
    parts, samples = [], range(1, len(t) + 1)
    for name, rule in rules.items():
        so_far = [rule.robustness({key: v[:end] for key, v in signals.items()}, dt)[0] for end in samples]
        plain = rule.op in (Op.ALWAYS, Op.EVENTUALLY) and not rule.operands[0].looks_ahead
        now = rule.operands[0].robustness(signals, dt) if plain else np.nan
        parts.append(pd.DataFrame({"rule": name, "t": t, "so_far": so_far, "now": now}))
    return pd.concat(parts or [pd.DataFrame(columns=["rule", "t", "so_far", "now"])], ignore_index=True)


def own_rules(run: Run) -> dict[str, str]:
    """The text of the user's rule files by their names, watched ones too."""
    own = {source: text for source, text in run.record["rules"].items() if source not in AIRPORT_TEXTS}
    return own | run.record.get("watched", {})


def task_rules(run: Run) -> dict[str, stl.Formula]:
    """The rules of a user's own task, by the names that the `rules` table gives them."""
    return parse_sources(run.record["rules"] | run.record["watched"], run.record["task"]["signals"], {})


def task_goal(run: Run) -> stl.Formula | None:
    task = run.record["task"]
    return task["goal"] and [*stl.parse_rules(task["goal"], "the goal", task["signals"]).rules.values()][-1]


def zones_of(run: Run) -> Zones:
    return Zones.from_record(run.record.get("zones", {}))


def words_of(run: Run) -> Vocabulary:
    """The words that the run's rules were scored by."""
    return aviation(run.airport, zones_of(run), stored_legs(run.record), run.record["rules"].get("arrival"))


def legs(run: Run, runway: str) -> dict[str, Box]:
    """The boxes that the arrival's rules draw around the legs of the pattern."""
    found = pattern_boxes(run.airport, run.record["rules"]["arrival"], runway)
    return {name: _box(leg) for name, leg in found.items()}


def parsed(run: Run, source: str, runway: str = RUNWAYS[0]) -> stl.RuleSet:
    """Parse one of the run's rule texts, with the words that it had when the run was made."""
    texts = run.record["rules"] | run.record.get("watched", {})
    return stl.parse_rules(texts[source], source, None, rule_constants(run.airport, runway), words_of(run))


def rules_of(run: Run, flight: StoredFlight) -> dict[str, stl.Formula]:
    """Parse the rules that may have scored this flight, by the names that the `rules` table gives them."""
    pattern = parsed(run, "arrival", flight.runway) if flight.arrives else parsed(run, "departure")
    entry = Entry[name.upper()] if (name := flight.row.get("entry")) in ENTRIES else Entry.DOWNWIND
    formulas = {} if run.settings.get("replace_rules") else rules_for_entry(pattern.rules, entry)
    if formulas and flight.row["start"] == flight.row["goal"]:
        formulas = {CLIMB_OUT: parsed(run, "departure").rules[CLIMB_OUT], **formulas}
    traffic = ["traffic"] if flight.others or pd.notna(flight.row.get("separation")) else []
    return _with_rules_of([*traffic, *own_rules(run)], run, formulas)


def rules_by_name(run: Run) -> dict[str, stl.Formula]:
    """Every rule that may be in force on some flight, by the name that the `rules` table gives it."""
    if not run.flies:
        return task_rules(run)
    airports = ["traffic"] if run.settings.get("replace_rules") else AIRPORT_TEXTS
    stored = [source for source in airports if source in run.record["rules"]]
    formulas = {name: rule for source in stored for name, rule in parsed(run, source).rules.items()}
    return _with_rules_of(own_rules(run), run, formulas)


def _with_rules_of(sources: Iterable[str], run: Run, rules: dict[str, stl.Formula]) -> dict[str, stl.Formula]:
    """Add the rules of these `sources`. One whose name is taken gets its source's in front."""
    for source in sources:
        for name, rule in parsed(run, source).rules.items():
            rules[f"{source}:{name}" if name in rules else name] = rule
    return rules


def signals_of(run: Run, flights: Sequence[StoredFlight]) -> Iterator[dict[str, NDArray]]:
    """For each flight, every signal (T,) that the run's rules may read."""
    airport, zones = run.airport, zones_of(run)
    read = {signal for source in own_rules(run) for signal in parsed(run, source).first_uses}
    routes = ([flight.row[end] for flight in flights] for end in ("start", "goal"))
    x, y, height, t = np.transpose([[*flight.track.path[0], flight.track.t[0]] for flight in flights])
    scenarios = scenario_table(*routes, x=x, y=y, height=height, heading=0, t=t)
    scenarios["runway"] = [flight.runway for flight in flights]
    for flight, start in zip(flights, s.start_states(scenarios, airport, s.MONITORS), strict=True):
        signals = named_signals(flight.track.path, start, flight.track.wind)
        place = signals["x"], signals["y"]
        around = {"agl": signals["height"] - airport.ground(*place), "separation": flight.separation()}
        if read & TRAFFIC.keys():
            # A take-off from down the runway follows the same aircraft's landing.
            rolls_on = start[s.TAKES_OFF] and abs(start[s.X] - start[s.THRESHOLD_X]) > THRESHOLD_KM
            itself = flight.track.aircraft - bool(rolls_on)
            others = [other.each_second for other in flight.others if other.aircraft != itself]
            around |= traffic_trace(signals, int(flight.track.t[0]), start, others, airport)
        yield signals | around | zones.signals(read, *place, signals["height"], around["agl"])


def _box(leg: stl.Formula) -> Box:
    """Find a leg's bounds, to the metre, by trying its conditions along each axis."""
    box = {}
    for signal in ("u", "v", "height"):
        inside = np.ones(len(_METRES), bool)
        for term in terms_of(leg, Op.AND):
            if term.signals == {signal}:
                inside &= term.robustness({signal: _METRES}) >= 0
        box[signal] = float(_METRES[inside].min()), float(_METRES[inside].max())
    return box


def terms_of(formula: stl.Formula, op: Op, whole: Sequence[stl.Formula] = ()) -> Iterator[stl.Formula]:
    """The operands of nested `and`s or `or`s, as if they were one. Formulas in `whole` are not opened."""
    if formula.op is not op or formula in whole:
        yield formula
        return
    for operand in formula.operands:
        yield from terms_of(operand, op, whole)
