"""The signals about other aircraft that rules may name. They are worked out only where one does."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from planner.flight import signals as sig
from planner.flight import state as s
from planner.flight.airport import Airport
from planner.flight.dynamics import TRACK_SPAN_S
from planner.flight.legs import PATTERN_CEILING_KM, PATTERN_REACH_KM, in_runway_frame
from planner.flight.runway import LONGEST_ROLL_OUT_S, occupies
from planner.flight.separation import FAR_APART, Track, apart
from planner.flight.vocabulary import LEGS, looks_of_legs

PAST_S = LONGEST_ROLL_OUT_S
"""How much of the others' past the signals depend on."""
NOBODY_AHEAD_S = 1000.0
NOBODY = np.array([FAR_APART, FAR_APART, NOBODY_AHEAD_S, FAR_APART, 0, 0, 0, 0])
"""The `TRAFFIC` signals of a flight that has the sky to itself."""
AHEAD_DEGREES, SAME_WAY_DEGREES = 60, 100
"""An aircraft is ahead if it lies within 60 degrees of the flight's track, and flies within 100 of it."""


def traffic_signals(signals: NDArray, states: NDArray, others: NDArray, airport: Airport) -> NDArray:
    """The `TRAFFIC` signals (batch, T, TRAFFIC) of flights with these `signals` (batch, T, signals).

    `others` (batch, K, PAST_S + T, 3) are the positions of the aircraft about each, or NaN. Of `states`,
    only the runway is read.
    """
    there, before = others[:, :, PAST_S:], others[:, :, PAST_S - TRACK_SPAN_S : -TRACK_SPAN_S]
    own = np.moveaxis(signals, -1, 0)[:, :, np.newaxis]
    (u, v), (u_before, v_before) = in_runway_frame(there, states), in_runway_frame(before, states)
    # Horizontal vectors are complex numbers u + iv, each (batch, K, T).
    beside, above = u - own[sig.U] + 1j * (v - own[sig.V]), there[..., 2] - own[sig.HEIGHT]
    motion, facing = u - u_before + 1j * (v - v_before), np.exp(1j * np.radians(own[sig.TRACK]))

    nearest = apart(np.stack([beside.real, beside.imag, above], axis=-1)).argmin(axis=1, keepdims=True)
    distances = [
        np.fmin(np.take_along_axis(np.abs(each), nearest, 1)[:, 0], FAR_APART) for each in (beside, above)
    ]

    ahead = np.abs(np.angle(beside * facing.conj(), deg=True)) < AHEAD_DEGREES
    ahead &= np.abs(np.angle(motion * facing.conj(), deg=True)) < SAME_WAY_DEGREES
    ahead &= np.abs(above) < PATTERN_CEILING_KM
    seconds = 1000 * np.abs(beside) / np.maximum(own[sig.SPEED], 1)

    ceiling = PATTERN_CEILING_KM + states[:, s.PATTERN_EXCESS, np.newaxis, np.newaxis]
    near = np.hypot(u - u.clip(0, airport.runway_km), v) < PATTERN_REACH_KM
    in_pattern = near & (there[..., 2] > 0) & (there[..., 2] < ceiling) & np.isfinite(motion)
    on_leg = {leg: in_pattern.copy() for leg in LEGS}
    if in_pattern.any():
        trace = {"u": u[in_pattern], "v": v[in_pattern], "track": np.angle(motion[in_pattern], deg=True)}
        for leg, looks in looks_of_legs(airport).items():
            on_leg[leg][in_pattern] = looks.holds(trace)
    found = (  # in the order of `TRAFFIC`
        *distances,
        seconds.min(axis=1, where=ahead, initial=NOBODY_AHEAD_S),
        u.min(axis=1, where=on_leg["final"], initial=FAR_APART),
        occupies(others, airport.runway_km)[:, :, PAST_S:].sum(axis=1),
        *(on_leg[leg].sum(axis=1) for leg in LEGS),
    )
    return np.stack(found, axis=-1)


def traffic_among(
    signals: NDArray, start: int, state: NDArray, others: Sequence[Track], airport: Airport
) -> NDArray:
    """`traffic_signals` (T, TRAFFIC) for one flight, whose `signals` (T, signals) begin at second `start`."""
    paths = np.full((len(others) + 1, PAST_S + len(signals), 3), np.nan)  # a spare row, lest there be none
    for row, other in enumerate(others):
        paths[row] = other.during(start - PAST_S, start + len(signals))
    return traffic_signals(signals[np.newaxis], state[np.newaxis], paths[np.newaxis], airport)[0]


def traffic_trace(
    trace: Mapping[str, NDArray], start: int, state: NDArray, others: Sequence[Track], airport: Airport
) -> dict[str, NDArray]:
    """`traffic_among` for a `trace`, which has its signals by name."""
    signals = np.stack([trace[name] for name in sig.SIGNALS], axis=-1)
    return dict(zip(sig.TRAFFIC, traffic_among(signals, start, state, others, airport).T, strict=True))
