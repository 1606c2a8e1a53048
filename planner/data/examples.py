"""Training examples from recorded flights: what a pilot did in a state, and what the rest was worth.

The flights that reached their goal and kept the rules are the *demonstrations*. `primitive_examples` labels
their states for instant dynamics, and `manoeuvre_examples` labels them for piloted flight.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from planner.data.flights import RecordedFlight
from planner.data.motion import smoothed
from planner.flight import signals as sig
from planner.flight import state as s
from planner.flight.airport import RING_KM, Airport, sector_of
from planner.flight.dynamics import TRACK_SPAN_S
from planner.flight.habits import ARRIVAL_STAGES, fit_habits
from planner.flight.instant import factors_a_second
from planner.flight.observation import observe
from planner.flight.piloted.dynamics import PilotedDynamics
from planner.flight.piloted.pilot import MANOEUVRES
from planner.flight.primitives import Primitives
from planner.flight.returns import time_factor
from planner.flight.rulebook import Rulebook
from planner.flight.scenarios import scenario_table
from planner.flight.state import LONGEST_FLIGHT_S, start_states
from planner.flight.view import LEG, blips_of

SMOOTHING_S = (2.0, 2.0, 4.0)  # of x, y and height, which is recorded in steps of 30 m
AHEAD_KM = np.arange(0, 2.01, 0.1)
"""The distances along a pilot's path at which it is compared with the primitives."""

# Each state is pushed off the path by about this much, and labelled with the way back.
PUSH_KM, PUSH_HEIGHT_KM, PUSH_DEGREES = 0.2, 0.04, 15.0
PUSH_COST = 0.15  # of the value, for a push of size 1
# A primitive that misses the pilot's path by this much is e^(1/2) times less likely.
MISS_KM, MISS_HEIGHT_KM, MISS_SPEED = 0.04, 0.012, 6.0

MOST_EXAMPLES = 20_000
LOWEST_KM = 0.05
"""Below this, recorded heights are too coarse to say what a pilot did."""
MISS = np.array([0.08, 0.08, 0.025])
"""A manoeuvre that ends this far from the pilot, in km of x, y and height, is e^(1/2) times less likely."""
OVERRIDE_CHANCE = 0.01
"""The prior chance of each override, relative to leaving that part of the manoeuvre to the pilot."""


@dataclass(frozen=True)
class Demonstrations:
    """Every second of the recorded flights that reached their goal and kept the airport's rules."""

    states: NDArray
    """(N, S): the states of all flights, one flight after another."""
    ahead: NDArray
    """(N, AHEAD_KM, 3): where the pilot went from there."""
    last: NDArray
    """(N,): the index of the state at which each one's flight ended."""
    in_circuit: NDArray
    """(N,): whether the state's flight is a circuit."""
    flights: list[RecordedFlight]


def demonstrations(flights: Sequence[RecordedFlight], airport: Airport, rulebook: Rulebook) -> Demonstrations:
    paths = [_completed(flight) for flight in flights]
    starts = first_states(flights, paths, airport, rulebook)
    followed = zip(_follow(paths, starts, rulebook), paths, flights, strict=True)
    kept = [(states, path, flight) for states, path, flight in followed if states[-1, s.UNMET] == 0]
    lengths = [len(path) for _, path, _ in kept]
    return Demonstrations(
        np.concatenate([starts[:0], *(states for states, _, _ in kept)]),
        np.concatenate([np.empty((0, len(AHEAD_KM), 3), np.float32), *(_ahead(path) for _, path, _ in kept)]),
        np.repeat(np.cumsum(lengths, dtype=int) - 1, lengths),
        np.repeat([flight.kind == "circuit" for _, _, flight in kept], lengths),
        [flight for _, _, flight in kept],
    )


def first_states(
    flights: Sequence[RecordedFlight], paths: list[NDArray], airport: Airport, rulebook: Rulebook
) -> NDArray:
    """The state (N, S) at the start of each path. A departure's goal is the sector that its path ends in."""
    x, y, height = np.array([path[0] for path in paths]).reshape(-1, 3).T
    ends = np.array([path[-1] for path in paths]).reshape(-1, 3)
    departs = np.array([flight.kind == "departure" for flight in flights], bool)
    runway = np.array([flight.runway for flight in flights], str)
    start = np.where(departs, runway, sector_of(x, y))
    goal = np.where(departs, sector_of(ends[:, 0], ends[:, 1]), runway)
    states = start_states(
        scenario_table(start, goal, x=x, y=y, height=height, heading=0.0), airport, rulebook.width
    )
    rulebook.begin(states)
    return states


def without_jitter(path: NDArray) -> NDArray:
    """A recorded path (T, 3) without its jitter."""
    return np.column_stack([smoothed(*pair) for pair in zip(path.T, SMOOTHING_S, strict=True)])


def _completed(flight: RecordedFlight) -> NDArray:
    """The path, smoothed, and carried straight on from the edge of the recording to the ring."""
    path = without_jitter(flight.path)
    path[:, 2] = np.maximum(path[:, 2], 0)
    if flight.kind == "departure":
        return _carried_to_ring(path)
    return _carried_to_ring(path[::-1])[::-1] if flight.kind == "arrival" else path


def _carried_to_ring(path: NDArray) -> NDArray:
    span = min(10, len(path) - 1)
    velocity = (path[-1] - path[-1 - span]) / max(span, 1) * (1, 1, 0)
    further = path[-1] + np.arange(1, LONGEST_FLIGHT_S)[:, np.newaxis] * velocity
    outside = np.hypot(further[:, 0], further[:, 1]) >= RING_KM + 1e-3
    outbound = velocity[:2] @ path[-1, :2] > 0
    return np.vstack([path, further[: outside.argmax() + 1]]) if outbound and outside.any() else path


def _follow(paths: list[NDArray], starts: NDArray, rulebook: Rulebook) -> list[NDArray]:
    """The states (T, S) along each path, with the monitors as they stood at each second."""
    if not paths:
        return []
    lengths = np.array([len(path) for path in paths])
    begins = np.cumsum(lengths) - lengths
    signals = np.concatenate([sig.signals_of_path(*pair) for pair in zip(paths, starts, strict=True)])
    states = np.repeat(starts, lengths, axis=0)
    for second in range(lengths.max()):
        rows = begins[lengths > second] + second
        now = states[rows - min(second, 1)]
        rulebook.extend(now, signals[rows, np.newaxis], np.ones(len(rows), int))
        states[rows] = now
    flights = np.split(states, begins[1:])
    for flight, path, along in zip(flights, paths, np.split(signals, begins[1:]), strict=True):
        _put_on_path(flight, path, along)
    rulebook.advise(states)
    return flights


def _put_on_path(states: NDArray, path: NDArray, signals: NDArray) -> None:
    """Fill in the position and the motion of one flight's `states` (T, S)."""
    velocity = np.gradient(path, axis=0) * 1000
    heading = np.degrees(np.unwrap(np.arctan2(velocity[:, 1], velocity[:, 0])))
    states[:, s.X : s.HEIGHT + 1], states[:, s.ELAPSED] = path, np.arange(len(path))
    states[:, s.HEADING], states[:, s.TRACK] = heading % 360, signals[:, sig.TRACK]
    states[:, s.SPEED], states[:, s.CLIMB] = np.hypot(velocity[:, 0], velocity[:, 1]), velocity[:, 2]
    states[:, s.TURN] = np.gradient(heading) * states[:, s.SIDE]


def _ahead(path: NDArray) -> NDArray:
    """Where the path goes from each sample, (T, AHEAD_KM, 3). Past its end it goes on straight and level."""
    direction = (path[-1] - path[-2]) * (1, 1, 0)
    longer = np.vstack([path, path[-1] + direction * 2 * AHEAD_KM[-1] / max(np.hypot(*direction[:2]), 1e-6)])
    flown = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(longer[:, :2], axis=0).T))])
    wanted = flown[:-1, np.newaxis] + AHEAD_KM
    return np.stack([np.interp(wanted, flown, axis) for axis in longer.T], axis=2).astype(np.float32)


def habits_of(shown: Demonstrations) -> NDArray:
    """The table of where pilots fly. It leaves out circuits' climbs, by which no arrival should join."""
    joining = shown.states[:, s.PATTERN_TO_DO] >= ARRIVAL_STAGES - 1
    return fit_habits(shown.states[~(shown.in_circuit & joining)])


def returns_to_go(shown: Demonstrations, habits: NDArray) -> NDArray:
    """(N,): the return of the rest of each flight."""
    so_far = np.cumsum(np.log(factors_a_second(habits, shown.states, sig.signals_now(shown.states))))
    return np.exp(so_far[shown.last] - so_far)


def primitive_examples(
    shown: Demonstrations,
    values: NDArray,
    count: int,
    primitives: Primitives,
    rulebook: Rulebook,
    rng: np.random.Generator,
) -> tuple[NDArray, NDArray, NDArray]:
    """Features (count, F), policies (count, A) and values (count,) near random seconds of `shown`.

    `values` are the `returns_to_go`.
    """
    rows = rng.integers(len(shown.states), size=count)
    states, push = _pushed(shown.states[rows], rulebook, rng)
    policies = nearest_primitives(states, shown.ahead[rows], shown.states[rows, s.SPEED], primitives)
    return observe(states), policies, (values[rows] * np.exp(-PUSH_COST * push**2)).astype(np.float32)


def _pushed(states: NDArray, rulebook: Rulebook, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
    """Move `states` off their path at random. Also returns the size (N,) of each push, about 1."""
    count = len(states)
    push = rng.normal(size=(4, count)) * rng.exponential(size=count)
    # Near the ground, pilots leave little room for error and so must we.
    room = np.clip(states[:, s.HEIGHT] / 0.25, 0.2, 1)
    states[:, s.X] += PUSH_KM * room * push[0]
    states[:, s.Y] += PUSH_KM * room * push[1]
    states[:, s.HEIGHT] = np.abs(states[:, s.HEIGHT] + PUSH_HEIGHT_KM * room * push[2])
    states[:, s.HEADING] += PUSH_DEGREES * push[3]
    states[:, s.TRACK] = (states[:, s.TRACK] + PUSH_DEGREES * push[3] * states[:, s.SIDE] + 180) % 360 - 180
    # Otherwise the network would learn to repeat the last manoeuvre, and to tell the way by the clock.
    states[:, s.SPEED : s.CLIMB + 1] += rng.normal(size=(count, 3)) * (6, 3, 2.5)
    states[:, s.ELAPSED] = rng.uniform(0, LONGEST_FLIGHT_S, count)
    rulebook.advise(states)
    return states, np.sqrt(np.square(push).mean(axis=0))


def nearest_primitives(states: NDArray, ahead: NDArray, speeds: NDArray, primitives: Primitives) -> NDArray:
    """Soft labels (N, A): how closely each primitive joins the path `ahead`, at the pilot's speed."""
    heading = np.radians(states[:, s.HEADING, np.newaxis])
    east, north, up = np.moveaxis(ahead - states[:, np.newaxis, s.X : s.HEIGHT + 1], 2, 0)
    forward = east * np.cos(heading) + north * np.sin(heading)
    aside = (north * np.cos(heading) - east * np.sin(heading)) * states[:, s.SIDE, np.newaxis]

    speed, turn, _ = primitives.rates.T
    length, end = speed * primitives.seconds / 1000, primitives.offsets[:, -1]
    # Flying straight on from the end shows whether the primitive also leaves on the right heading.
    angle = np.radians(turn * primitives.seconds)
    beyond = end[:, :2] + 0.6 * length[:, np.newaxis] * np.column_stack([np.cos(angle), np.sin(angle)])

    def along(values: NDArray, km: NDArray) -> NDArray:
        """(N, A): `values` (N, AHEAD_KM), interpolated at the distances `km` (A,)."""
        weights = np.maximum(1 - np.abs(AHEAD_KM[:, np.newaxis] - km) / AHEAD_KM[1], 0)
        return values @ weights.astype(np.float32)

    def miss(points: NDArray, km: NDArray) -> NDArray:
        """The bearing from the aircraft counts, and not the distance, which a push along the path alters."""
        bearing = np.arctan2(along(aside, km), along(forward, km))
        return (bearing - np.arctan2(points[:, 1], points[:, 0])) * km / MISS_KM

    error = miss(end, length) ** 2 / 2 + miss(beyond, 1.6 * length) ** 2 / 2
    error += ((along(up, length) - end[:, 2]) / MISS_HEIGHT_KM) ** 2
    error += ((speeds[:, np.newaxis] - speed) / MISS_SPEED) ** 2
    labels = np.exp((error.min(axis=1, keepdims=True) - error) / 2)
    return (labels / labels.sum(axis=1, keepdims=True)).astype(np.float32)


def manoeuvre_examples(
    shown: Demonstrations, dynamics: PilotedDynamics, rng: np.random.Generator
) -> tuple[NDArray, NDArray, NDArray]:
    """Features (N, F), policies (N, A) and values (N,) at random seconds of `shown`."""
    seconds_left = shown.last - np.arange(len(shown.last))
    flying = (shown.states[:, s.HEIGHT] > LOWEST_KM) & (shown.states[:, s.ELAPSED] >= TRACK_SPAN_S)
    rows = rng.permutation(np.flatnonzero(flying & (seconds_left >= dynamics.seconds)))[:MOST_EXAMPLES]
    states = np.pad(shown.states[rows], ((0, 0), (0, dynamics.width)))
    dynamics.infer_pilots(states, blips_of(states, dynamics.runway_km)[:, LEG])

    # A manoeuvre is the likelier, the nearer it ends to where the pilot went and the less it overrides.
    went = shown.states[rows + dynamics.seconds, s.X : s.HEIGHT + 1]
    logits = np.tile(np.log(OVERRIDE_CHANCE) * np.count_nonzero(MANOEUVRES, axis=1), (len(rows), 1))
    for action in range(len(dynamics)):
        positions, first, counts = dynamics.fly(states, np.full(len(rows), action)).stretch
        ended = positions[np.arange(len(rows)), first + counts - 1]
        logits[:, action] -= np.square((ended - went) / MISS).sum(axis=1) / 2
    policies = np.exp(logits - logits.max(axis=1, keepdims=True))
    policies /= policies.sum(axis=1, keepdims=True)
    return dynamics.features(states), policies.astype("f4"), time_factor(seconds_left[rows]).astype("f4")
