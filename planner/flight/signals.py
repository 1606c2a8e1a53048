"""The signals that rules speak of, computed from positions and the wind."""

import numpy as np
from numpy.typing import NDArray

from models.compiled import compiled, inlined
from planner.flight import state as s
from planner.flight.airport import Airport, RunwayEnd
from planner.flight.angles import direction
from planner.flight.dynamics import NO_DRIFT, TRACK_SPAN_S, Stretch
from planner.flight.gusts import drift_of
from planner.flight.primitives import GRAVITY

RATES = {
    "t": 1.0,
    "x": 0.04,
    "y": 0.04,
    "height": 0.0025,
    "u": 0.04,
    "v": 0.04,
    "track": 12.0,
    "speed": 1.0,
    "climb": 0.5,
    "outbound": 0.04,
    "separation": 0.1,
    "airspeed": 1.0,
    "bank": 5.0,
    "agl": 0.0025,
    # +inf or -inf for a whole flight. Rules reach them through words such as `arrival`.
    "it lands": 0.0,
    "it takes off": 0.0,
    "it uses R1": 0.0,
}
"""Each signal, with about how much an aircraft can change it in a second. docs/rules.md defines them.

The search divides a rule's shortfall by these rates, to guess how many seconds away it is from being met.
The track's rate is set high, because a turning aircraft also moves on. Otherwise a rule that names both a
place and a track would hold the aircraft on that track, wherever the place lay.
"""

TRAFFIC = {
    "horizontal_separation": 0.04,
    "vertical_separation": 0.0025,
    "seconds_behind": 0.3,
    "last_on_final": 0.04,
    **{f"aircraft_on_{place}": 0.05 for place in ("runway", "downwind", "base", "final")},
}
"""The signals about other aircraft, with their rates. neighbours.py computes them, in a separate array."""
ABOUT_TRAFFIC = frozenset({"separation", *TRAFFIC})
"""A rule that names any of these is about other aircraft."""

AIR_SIGNALS = frozenset({"airspeed", "bank"})
"""The signals that `add_air` fills in."""
SIGNALS = tuple(RATES)
(
    T, X, Y, HEIGHT, U, V, TRACK, SPEED, CLIMB, OUTBOUND, SEPARATION, AIRSPEED, BANK, AGL,
    LANDS, TAKES_OFF, USES_R1,
) = range(len(SIGNALS))  # fmt: skip


def signals_along(stretch: Stretch, states: NDArray) -> NDArray:
    """(batch, T, signals) for the flown samples of a stretch that sets out from `states`.

    A flight's first samples have no past, so they take their track, speed and climb from the next.
    The separation stays as it was: only a caller that knows the traffic can do better.
    Airspeed and bank stay 0, for `add_air` to fill in where a rule names them.
    The ground is flat, until `add_terrain` corrects `agl`.
    """
    signals = np.zeros((len(states), stretch.counts.max(initial=0), len(SIGNALS)))
    _along(*stretch, states, signals)
    return signals


def add_air(signals: NDArray, stretch: Stretch, states: NDArray, drift: NDArray) -> None:
    """Fill in the airspeed over each last second, and the bank of a coordinated turn over the last two.

    `drift` is as `Dynamics.fly` takes it.
    """
    _through_air(*stretch, states, drift, signals)


def add_terrain(signals: NDArray, airport: Airport) -> NDArray:
    """Make `agl` in `signals` (..., signals) the height above the airport's terrain, and return them."""
    if airport.terrain:
        signals[..., AGL] = signals[..., HEIGHT] - airport.terrain.ground(signals[..., X], signals[..., Y])
    return signals


def signals_now(states: NDArray) -> NDArray:
    """(batch, signals) at `states`. Speed and climb are those of the last manoeuvre."""
    signals = np.empty((len(states), len(SIGNALS)))
    _now(states, signals)
    return signals


def signals_of_path(
    path: NDArray, start: NDArray, gusts: NDArray | None = None, with_air: bool = True
) -> NDArray:
    """(T, signals) of a whole flight, from its `path` (T, 3), its first state and its `gusts` (T, 2)."""
    whole = Stretch(np.ascontiguousarray(path[np.newaxis], np.float32), np.array([0]), np.array([len(path)]))
    signals = signals_along(whole, start[np.newaxis])
    if with_air:
        drift = NO_DRIFT if gusts is None else drift_of(gusts[np.newaxis, 1:])
        add_air(signals, whole, start[np.newaxis], drift)
    return signals[0]


def named_signals(path: NDArray, start: NDArray, gusts: NDArray | None = None) -> dict[str, NDArray]:
    """`signals_of_path` as a trace: each signal (T,) by its name."""
    return dict(zip(SIGNALS, signals_of_path(path, start, gusts).T.copy(), strict=True))


def recorded_signals(path: NDArray, wind: NDArray, end: RunwayEnd, kind: str) -> dict[str, NDArray]:
    """The trace of a recorded flight, which has no state, in a `wind` (T, 2). `kind` is as in `set_kind`."""
    start = np.zeros(s.MONITORS, np.float32)
    start[[s.THRESHOLD_X, s.ALONG, s.SIDE]] = end.threshold_x, end.along, end.side
    signals = named_signals(path, start, wind)
    set_kind(signals, kind)
    return signals


def set_kind(signals: dict[str, NDArray], kind: str) -> None:
    """Mark a trace as that of an "arrival", a "departure" or a "circuit"."""
    for column, holds in ((LANDS, kind != "departure"), (TAKES_OFF, kind != "arrival")):
        signals[SIGNALS[column]][:] = _as_signal(holds)


@compiled
def _along(positions: NDArray, firsts: NDArray, counts: NDArray, states: NDArray, signals: NDArray) -> None:
    for row in range(len(states)):
        state, path, first = states[row], positions[row], firsts[row]
        last = first + counts[row] - 1
        to_u, to_v = np.float64(state[s.ALONG]), np.float64(state[s.ALONG] * state[s.SIDE])
        for at in range(first, last + 1):
            out = signals[row, at - first]
            _fill_position(out, state, path[at, 0], path[at, 1], path[at, 2])
            out[T] = state[s.START_T] + state[s.ELAPSED] + at - max(first - 1, 0)
            now = max(at, min(TRACK_SPAN_S, last))
            then = max(now - TRACK_SPAN_S, 0)
            out[TRACK] = direction(_change(path, then, now, 1) * to_v, _change(path, then, now, 0) * to_u)
            now = max(at, min(1, last))
            then = max(now - 1, 0)
            out[SPEED] = 1000 * np.sqrt(_change(path, then, now, 0) ** 2 + _change(path, then, now, 1) ** 2)
            out[CLIMB] = 1000 * _change(path, then, now, 2)


@compiled
def _through_air(
    positions: NDArray, firsts: NDArray, counts: NDArray, states: NDArray, drift: NDArray, signals: NDArray
) -> None:
    for row in range(len(states)):
        state, path, first = states[row], positions[row], firsts[row]
        last = first + counts[row] - 1
        for at in range(first, last + 1 if last else 0):
            air_x, air_y = _air_velocity(path, max(at, 1), first, state, drift, row)
            signals[row, at - first, AIRSPEED] = np.sqrt(air_x**2 + air_y**2)
            now = min(max(at, 2), last)
            air_x, air_y = _air_velocity(path, now, first, state, drift, row)
            was_x, was_y = _air_velocity(path, max(now - 1, 1), first, state, drift, row)
            leftward = (was_x * air_y - was_y * air_x) / max(np.sqrt(was_x**2 + was_y**2), 1e-9)
            signals[row, at - first, BANK] = _bank(leftward) if path[now, 2] > 0 else 0.0


@compiled
def _now(states: NDArray, signals: NDArray) -> None:
    for row in range(len(states)):
        out, state = signals[row], states[row]
        _fill_position(out, state, state[s.X], state[s.Y], state[s.HEIGHT])
        out[T] = state[s.START_T] + state[s.ELAPSED]
        out[TRACK], out[SPEED], out[CLIMB] = state[s.TRACK], state[s.SPEED], state[s.CLIMB]
        out[AIRSPEED], out[BANK] = out[SPEED], _bank(out[SPEED] * np.radians(state[s.TURN]) * state[s.SIDE])


@inlined
def _fill_position(out: NDArray, state: NDArray, x: float, y: float, height: float) -> None:
    """Fill in one sample's signals that follow from its position, and those that are copied from `state`."""
    out[X], out[Y], out[HEIGHT], out[AGL] = x, y, height, height
    out[U] = (out[X] - state[s.THRESHOLD_X]) * state[s.ALONG]
    out[V] = out[Y] * state[s.ALONG] * state[s.SIDE]
    out[OUTBOUND] = out[X] * state[s.GOAL_X] + out[Y] * state[s.GOAL_Y]
    out[SEPARATION] = state[s.SEPARATION]
    out[LANDS], out[TAKES_OFF] = _as_signal(state[s.ARRIVING] > 0), _as_signal(state[s.TAKES_OFF] > 0)
    out[USES_R1] = _as_signal(state[s.ALONG] > 0)


@inlined
def _as_signal(holds: bool) -> float:
    """A fact as a signal. It is infinite, so that it never limits a rule's margin."""
    return np.inf if holds else -np.inf


@inlined
def _air_velocity(
    path: NDArray, at: int, first: int, state: NDArray, drift: NDArray, row: int
) -> tuple[float, float]:
    """The velocity through the air along x and y in m/s, over the second that ends at the sample `at`."""
    second, x, y = at - max(first, 1), _change(path, at - 1, at, 0), _change(path, at - 1, at, 1)
    if second < 0:  # before this move, so the gust is the state's
        x, y = x - state[s.GUST_X] / 1000, y - state[s.GUST_Y] / 1000
    elif len(drift):  # a drift is cumulative, so this second's gust is a difference
        x, y = x - drift[row, second, 0], y - drift[row, second, 1]
        if second:
            x, y = x + drift[row, second - 1, 0], y + drift[row, second - 1, 1]
    return 1000 * x - state[s.WIND_X], 1000 * y - state[s.WIND_Y]


@inlined
def _bank(leftward: float) -> float:
    """The bank in degrees of a coordinated turn with this acceleration to the left, in m/s²."""
    return np.degrees(np.arctan(leftward / GRAVITY))


@inlined
def _change(path: NDArray, then: int, now: int, axis: int) -> float:
    return np.float64(path[now, axis]) - np.float64(path[then, axis])
