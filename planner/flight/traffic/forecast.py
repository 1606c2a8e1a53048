"""Where other aircraft may go, judged from their past positions alone.

Each gets three futures: the usual procedure from its place, straight on, and round its present turn.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from planner.flight import state as s
from planner.flight.dynamics import TRACK_SPAN_S, Stretch
from planner.flight.envelope import SLOWEST
from planner.flight.legs import (
    PATTERN_CEILING_KM,
    in_runway_frame,
    is_downwind,
    is_in_pattern,
    is_on_final,
    is_on_runway,
    is_upwind,
)
from planner.flight.piloted.aircraft import QUICKEST_TURN, STEEPEST_CLIMB
from planner.flight.signals import TRACK, signals_along
from planner.flight.traffic.manners import MOMENTUM_S, PROCEDURE_S
from planner.flight.traffic.prospects import fly_on
from planner.flight.traffic.sky import Sighting
from planner.flight.world import FlightWorld
from planner.search import Evaluate
from planner.task.planning.plan import POLICY

HORIZON_S, STEP_S = int(5 * PROCEDURE_S), 2
PROCEDURE, STRAIGHT, TURNING = FUTURES = range(3)
TOOK_OFF, FLEW_DOWNWIND = DEEDS = range(2)
GLANCE_S = 5


class Forecast(NamedTuple):
    futures: NDArray[np.float32]
    """(seen, FUTURES, H, 3): every STEP_S from now to HORIZON_S. NaN where it has landed."""
    landings: NDArray
    """(seen,): in how many seconds each would land, if it gave way to none. Infinite if it is leaving."""
    climbing_out: NDArray
    """(seen,): it has just taken off, and may not turn yet."""


class _Motion(NamedTuple):
    velocity: NDArray
    """(seen, 3) in km a second, over the ground."""
    turn: NDArray
    """(seen,) in radians a second, anticlockwise."""


def others_of(seen: Sighting, flights: NDArray) -> tuple[NDArray, NDArray]:
    """Rows of the sighting: each flight's own (batch,), and the others in its sky (batch, most). Else -1."""
    places = dict(zip(seen.tracks.tolist(), range(len(seen.tracks)), strict=True))
    own = np.array([places.get(flight, -1) for flight in flights.tolist()], int)
    firsts, ends = (seen.episodes.searchsorted(seen.own_episodes, side) for side in ("left", "right"))
    others = firsts[:, np.newaxis] + np.arange((ends - firsts - (own >= 0)).max())
    others += (others >= own[:, np.newaxis]) & (own >= 0)[:, np.newaxis]
    return own, np.where(others < ends[:, np.newaxis], others, -1)


def deeds_in(pasts: NDArray, beside: NDArray, runway_km: float) -> NDArray[np.bool_]:
    """(seen, DEEDS): what each is seen to have done in `pasts` (seen, T, 3)."""
    here, before = pasts[:, :0:-GLANCE_S], pasts[:, -2::-GLANCE_S]
    u, ceiling = in_runway_frame(here, beside)[0], PATTERN_CEILING_KM + beside[:, [s.PATTERN_EXCESS]]
    abeam = is_downwind(here, here - before, beside) & (u < 0) & (u > -1) & (here[..., 2] < ceiling)
    return np.column_stack([is_on_runway(here, runway_km).any(axis=1), abeam.any(axis=1)])


def forecast(
    world: FlightWorld, policy: Evaluate, pasts: NDArray, beside: NDArray, deeds: NDArray, recorded: bool
) -> Forecast:
    """From `pasts` (seen, T, 3). Of the states `beside` (seen, S), only the runway and the wind are read.

    `recorded` aircraft are flown by people, who may be passing by, and their positions are noisy.
    """
    known = np.isfinite(pasts[:, ::-1, 0]).cumprod(axis=1).sum(axis=1)
    motion = _motion(pasts, known, *((5, 10) if recorded else (2, 2)))
    now, velocity, runway_km = pasts[:, -1].astype(float), motion.velocity, world.airport.runway_km
    took_off = deeds[:, TOOK_OFF]
    straight = _steady(now, motion._replace(turn=np.zeros(len(now))))
    futures = np.stack([straight, straight, _steady(now, motion)], axis=1, dtype=np.float32)

    in_pattern, upwind = is_in_pattern(now, beside, runway_km), is_upwind(now, velocity, beside)
    inbound = not recorded or (now[:, :2] * velocity[:, :2]).sum(axis=1) < 0
    arriving = np.where(took_off, in_pattern & ~upwind, in_pattern | inbound) & (known > 1)
    landings = np.full(len(now), np.inf)
    if arriving.any():
        motion = _Motion(velocity[arriving], motion.turn[arriving])
        states = _as_arrivals(
            world, pasts[arriving], known[arriving], motion, beside[arriving], deeds[arriving]
        )
        futures[arriving, PROCEDURE], landings[arriving] = _procedure(world, policy, states)
    if recorded:  # people also come straight in
        u, speed = in_runway_frame(now, beside)[0], np.hypot(velocity[:, 0], velocity[:, 1]) + 1e-9
        straight_in = is_on_final(now, velocity, beside) & (-u / speed < landings - MOMENTUM_S)
        futures[straight_in, PROCEDURE], landings[straight_in] = (
            straight[straight_in],
            (-u / speed)[straight_in],
        )
    return Forecast(futures, landings, took_off & upwind & (now[:, 2] < s.STANDARD_PATTERN_KM))


def _motion(pasts: NDArray, known: NDArray, span: int, climb_span: int) -> _Motion:
    """From the last two stretches of `span` seconds, or as much of them as is `known`."""
    rows = np.arange(len(pasts))

    def mean_velocity(skip: NDArray | int, seconds: int) -> NDArray:
        length = np.minimum(known - 1 - skip, seconds)
        change = pasts[rows, -1 - skip] - pasts[rows, -1 - skip - length]
        return change.astype(float) / np.maximum(length, 1)[:, np.newaxis]

    late, early = mean_velocity(0, span), mean_velocity(np.where(known > 2 * span, span, 0), span)
    ground = late[:, 0] + 1j * late[:, 1]
    limit = np.radians(QUICKEST_TURN)
    turn = (np.angle(ground * (early[:, 0] - 1j * early[:, 1])) / span).clip(-limit, limit)
    ground *= np.exp(1j * turn * span / 2)
    # One on its take-off roll is about to be fast enough to fly.
    ground *= np.where(pasts[:, -1, 2] > 0, 1, np.maximum(1.5 * SLOWEST / 1000 / (abs(ground) + 1e-9), 1))
    climb = mean_velocity(0, climb_span)[:, 2].clip(-STEEPEST_CLIMB / 1000, STEEPEST_CLIMB / 1000)
    return _Motion(np.column_stack([ground.real, ground.imag, climb]), turn)


def _steady(now: NDArray, motion: _Motion) -> NDArray:
    """(seen, H, 3), by steps that each turn as much."""
    t, (x, y, climb) = np.arange(0, HORIZON_S + 1, STEP_S), motion.velocity.T[..., np.newaxis]
    half_turn = np.exp(0.5j * STEP_S * motion.turn[:, np.newaxis])
    steps = np.broadcast_to(half_turn**2, (len(now), len(t) - 1)).cumprod(axis=1) / half_turn
    ground = np.pad(STEP_S * (x + 1j * y) * steps.cumsum(axis=1), ((0, 0), (1, 0)))
    heights = np.maximum(now[:, 2:] + climb * t, 0)
    return np.stack([now[:, :1] + ground.real, now[:, 1:2] + ground.imag, heights], axis=2)


def _as_arrivals(
    world: FlightWorld, pasts: NDArray, known: NDArray, motion: _Motion, beside: NDArray, deeds: NDArray
) -> NDArray:
    """The states (seen, S) that these aircraft are in if they mean to land, as far as positions tell."""
    states = np.zeros_like(beside)
    shared = [s.WIND_X, s.WIND_Y, s.THRESHOLD_X, s.ALONG, s.SIDE, s.PATTERN_EXCESS]
    states[:, shared], states[:, s.ARRIVING], states[:, s.SEPARATION] = beside[:, shared], 1, np.inf

    velocity = motion.velocity
    for seconds, column in enumerate((s.X, s.X_1, s.X_2)):
        states[:, column : column + 2] = pasts[:, -1, :2] - seconds * velocity[:, :2]
    air_x, air_y = (1000 * velocity[:, :2] - states[:, s.WIND_X : s.WIND_Y + 1]).T
    states[:, s.HEADING], states[:, s.SPEED] = np.degrees(np.arctan2(air_y, air_x)), np.hypot(air_x, air_y)
    states[:, s.TURN], states[:, s.CLIMB] = np.degrees(motion.turn) * states[:, s.SIDE], 1000 * velocity[:, 2]
    states[:, s.HEIGHT], states[:, s.ELAPSED] = pasts[:, -1, 2], TRACK_SPAN_S
    if world.dynamics.repertoire.habit is None:
        _show_the_rules(world, states, pasts, known)
    else:
        states[:, s.PATTERN_TO_DO] = 4 - 2 * deeds[:, FLEW_DOWNWIND]
    states[:, s.TAKES_OFF] = deeds[:, TOOK_OFF]
    world.dynamics.presume(states)
    states[:, s.TAKES_OFF] = 0  # its monitors are an arrival's
    return states


def _show_the_rules(world: FlightWorld, states: NDArray, pasts: NDArray, known: NDArray) -> None:
    """Without a pilot a network flies them, and it steers by how the rules stand."""
    rows, samples = np.arange(len(pasts)), np.minimum(np.arange(pasts.shape[1]) - known[:, np.newaxis], -1)
    signals = signals_along(Stretch(pasts[rows[:, np.newaxis], samples], np.zeros_like(known), known), states)
    world.rulebook.begin(states)
    world.rulebook.extend(states, signals, known)
    states[:, s.TRACK], states[:, s.ELAPSED] = (
        signals[rows, known - 1, TRACK],
        np.maximum(known, TRACK_SPAN_S),
    )
    world.rulebook.advise(states)


def _procedure(world: FlightWorld, policy: Evaluate, states: NDArray) -> tuple[NDArray, NDArray]:
    """Their paths (N, H, 3), and the seconds to their ends."""
    usual = np.full((len(states), world.max_moves), POLICY, np.int16)
    positions, _, seconds = fly_on(world, policy, states, usual).paths
    ahead = np.arange(0, HORIZON_S + 1, STEP_S)
    paths = positions[:, ahead + TRACK_SPAN_S - 1]
    paths[ahead > seconds[:, np.newaxis]] = np.nan
    return paths, seconds
