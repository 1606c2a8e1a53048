"""The places that a user's rules speak of, found in their formulas and traced as outlines."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from contourpy import contour_generator
from numpy.typing import NDArray

from planner.errors import InputError
from planner.flight import signals as sig
from planner.flight.airport import RING_KM
from planner.flight.vocabulary import LEGS
from planner.flight.zones import depends_on_height, zone_of
from planner.results.flown import StoredFlight
from planner.results.rules import own_rules, parsed, task_goal, task_rules, terms_of, words_of, zones_of
from planner.results.runs import Run
from planner.stl.core import TEMPORAL, Op
from planner.stl.formula import Formula

# Its points avoid round numbers, because rules put their edges on those.
_GRID_KM = np.linspace(-1.0537 * RING_KM, 1.0537 * RING_KM, 500)
_TASK_GRID = 300  # points along each side
_SURROUNDINGS = 0.25  # the share of an own task's box that is added around it
_MAP_SIGNALS = {"x", "y", "u", "v"}
_FIXED = {name for name, rate in sig.RATES.items() if not rate}  # those that never change in a flight
_JUNCTIONS = (Op.AND, Op.OR)


class Outline(NamedTuple):
    rule: str
    lines: list[NDArray]
    """Each (n, 2): x and y in km."""


def outlines(run: Run, flights: Sequence[StoredFlight]) -> list[Outline]:
    """Each condition on position alone in the user's rules, as it lies for these flights.

    Zones and the legs of the pattern are left out, since they are drawn anyway.
    """
    rules = [named for source in own_rules(run) for named in parsed(run, source).rules.items()]
    words = words_of(run).definitions
    legs = [words[name]() for name in (*LEGS, "gate")] if rules else []
    found: dict[tuple[Formula, str], Outline] = {}
    for runway, kind in sorted({(flight.runway, flight.kind) for flight in flights} if rules else ()):
        facts = sig.recorded_signals(np.zeros((1, 3)), np.zeros((1, 2)), run.airport.end(runway), kind)
        for name, rule in rules:
            for place in _places(rule, facts, legs):
                key = place, runway if place.signals & {"u", "v"} else ""
                if key not in found:
                    found[key] = Outline(name, _outline_on_map(place, run, runway))
    return [outline for outline in found.values() if outline.lines]


def task_places(run: Run, low: NDArray, high: NDArray) -> list[tuple[str, bool, NDArray]]:
    """Outline what an own task's rules and goal say of position, around a box from `low` to `high` (2,).

    Each outline (n, 2) comes after its rule's name, and whether that is the goal.
    """
    room, goal = _SURROUNDINGS * (high - low).max() or 1.0, task_goal(run)
    x, y = np.meshgrid(*np.linspace(low - room, high + room, _TASK_GRID).T)
    return [
        (name, rule is goal, line)
        for name, rule in [*task_rules(run).items(), ("goal", goal)]
        for place in (_task_conditions(rule) if rule else ())
        for line in _zero_lines(place, {"x": x, "y": y})
    ]


def _task_conditions(formula: Formula) -> Iterator[Formula]:
    """The largest conditions on position alone."""
    if formula.signals and formula.signals <= {"x", "y"} and formula.is_timeless:
        yield formula
    elif formula.op is not Op.GREATER:
        for operand in formula.operands:
            yield from _task_conditions(operand)


def _places(formula: Formula, facts: Mapping[str, NDArray], legs: list[Formula]) -> Iterator[Formula]:
    """Find the largest parts of a rule that speak of position alone, leaving out the pattern's `legs`.

    A box that also bounds the height and the track is one place, without those bounds. `facts` are the
    signals that never change, such as `arrival`, by which a part may not concern this kind of flight.
    """
    if formula in legs or formula.op is Op.SIGNAL:
        return
    if formula.op is Op.NOT:
        yield from _places(formula.operands[0], facts, legs)
    elif formula.op not in _JUNCTIONS and _is_place(formula):
        yield formula
    elif formula.op in _JUNCTIONS:
        if _settled(formula, facts) is not None:
            return  # as `arrival -> ...` and `downwind -> ...` say nothing to a departure
        parts = list(terms_of(formula, formula.op, legs))
        together = [part for part in parts if _is_place(part) and part not in legs]
        apart = [part for part in parts if part not in together]
        # `near -> far_side` is two places, but `u > 0 and v > 0` is one, and so is `u < 0 or u > 1`.
        if len(together) > 1 and (formula.op is Op.AND or all(each.op is Op.GREATER for each in together)):
            yield Formula(formula.op, tuple(together))
        else:
            apart += together
        for part in apart:
            yield from _places(part, facts, legs)
    elif formula.op in TEMPORAL:
        for operand in formula.operands:
            yield from _places(operand, facts, legs)


def _settled(formula: Formula, facts: Mapping[str, NDArray]) -> bool | None:
    """The formula's truth all through a flight if its `facts` alone decide that, and otherwise None."""
    if formula.signals and formula.signals <= _FIXED:
        return bool(formula.robustness(facts)[0] >= 0)
    if formula.op not in (Op.NOT, *_JUNCTIONS):
        return None
    truths, decisive = {_settled(part, facts) for part in formula.operands}, formula.op is Op.OR
    if formula.op is Op.NOT:
        return None if None in truths else False in truths
    return decisive if decisive in truths else None if None in truths else not decisive


def _is_place(formula: Formula) -> bool:
    on_the_map = all(name in _MAP_SIGNALS or zone_of(name) for name in formula.signals)
    on_the_map &= not any(map(depends_on_height, formula.signals))
    return bool(formula.signals) and on_the_map and formula.is_timeless


def _outline_on_map(place: Formula, run: Run, runway: str) -> list[NDArray]:
    x, y = np.meshgrid(_GRID_KM, _GRID_KM)
    u, v = run.airport.end(runway).frame(x, y)
    in_zones = zones_of(run).signals(place.signals, x, y, 0, 0)
    return _zero_lines(place, {"x": x, "y": y, "u": u, "v": v} | in_zones)


def _zero_lines(place: Formula, grid: Mapping[str, NDArray]) -> list[Any]:
    """The lines (n, 2) along which the robustness of `place` is zero, on a `grid` of its signals."""
    try:
        depth = np.nan_to_num(place.robustness(grid))
    except InputError:  # it has no value somewhere that no episode went, as `sqrt(v)` has not
        return []
    return list(contour_generator(grid["x"], grid["y"], depth, line_type="Separate").lines(0))
