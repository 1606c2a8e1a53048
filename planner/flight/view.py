"""What the network is shown of other aircraft: an overview of the queue, and the few that matter most.

Every aircraft's landing is foretold from its motion alone, the pilot's own too. So two pilots who see each
other agree on who is ahead.
"""

import math

import numpy as np
from numpy.typing import NDArray

from models.compiled import compiled, inlined
from planner.flight import state as s
from planner.flight.angles import cos_sin
from planner.flight.dynamics import ROUTE_POINTS, ROUTE_S, ROUTE_STEP_S, Dynamics
from planner.flight.observation import squash
from planner.flight.piloted.aircraft import within
from planner.flight.piloted.columns import Leg
from planner.flight.separation import WELL_CLEAR, separation_at

# A blip is an aircraft at one moment, in the frame of the runway in use: its place in km, its velocity over
# the ground in km a second, its turn in degrees a second, its leg, and the seconds until it lands.
# Its route follows: `u`, `v` and the height after every ROUTE_STEP_S, if its pilot is left alone.
U, V, HEIGHT, ALONG, ACROSS, CLIMB, TURN, LEG, LANDS_IN, ROUTE = range(10)
BLIP = range(ROUTE + 3 * ROUTE_POINTS)

USUAL_OFFSET_KM, USUAL_BASE_KM, USUAL_ENTRY_KM, USUAL_TOUCHDOWN_KM = 1.4, 1.9, 1.0, 0.2
"""The median pattern, by which everybody's landing is foretold."""
CORNER_KM = 0.3
"""By which a turn onto the next leg is shorter than its corner."""
SLOWING = 0.18
"""The share of its speed that an aircraft gives up over the last 3 km."""
SOON_S = 20
IN_TRAIL_S = 15
"""Between landings that are just well clear."""


def blips_of(states: NDArray, runway_km: float, dynamics: Dynamics | None = None) -> NDArray[np.float32]:
    """(batch, BLIP). Without `dynamics`, the routes are unknown."""
    blips = np.full((len(states), len(BLIP)), np.nan, np.float32)
    if dynamics:
        blips[:, ROUTE:] = dynamics.routes(states)
    _blips(states, runway_km, blips)
    return blips


def look(states: NDArray, owns: NDArray, others: NDArray, blips: NDArray, moments: NDArray) -> None:
    """Fill in the view of `states`, whose own blips are `owns`, and the columns that sum it up.

    `others` (seats, most) lists by `SEAT` the rows of `blips` (seen, moments, BLIP) that are in sight, and
    then -1. Each state looks at its own of `moments` (batch,). An aircraft that has gone is NaN.
    """
    most = others.shape[1]
    _look(states, owns, others, blips, moments, np.empty(most), np.empty((most, 4)))


@compiled
def _blips(states: NDArray, runway_km: float, blips: NDArray) -> None:
    for row in range(len(states)):
        state, blip = states[row], blips[row]
        to_u, to_v = state[s.ALONG], state[s.ALONG] * state[s.SIDE]
        for at in range(ROUTE, len(blip), 3):
            blip[at], blip[at + 1] = (blip[at] - state[s.THRESHOLD_X]) * to_u, blip[at + 1] * to_v
        cos, sin = cos_sin(state[s.HEADING])
        # One that is still on its roll is about to be fast enough to fly.
        speed = max(state[s.SPEED], 20.0) / 1000
        blip[U], blip[V] = (state[s.X] - state[s.THRESHOLD_X]) * to_u, state[s.Y] * to_v
        blip[ALONG] = (speed * cos + state[s.WIND_X] / 1000) * to_u
        blip[ACROSS] = (speed * sin + state[s.WIND_Y] / 1000) * to_v
        blip[HEIGHT], blip[CLIMB], blip[TURN] = state[s.HEIGHT], state[s.CLIMB] / 1000, state[s.TURN]
        along, across = _direction(blip)
        blip[LEG] = _leg(state, blip, along, across, runway_km)
        left = _km_to_land(blip, along, runway_km)
        speed = max(speed, 0.03) * (1 - SLOWING * min(left / 3, 1.0))
        blown = state[s.WIND_X] / 1000 * to_u * blip[U] / speed
        blip[LANDS_IN] = max(left + blown, 0.0) / speed if state[s.ARRIVING] else np.inf


@inlined
def _direction(blip: NDArray) -> tuple[float, float]:
    speed = max(math.sqrt(blip[ALONG] ** 2 + blip[ACROSS] ** 2), 1e-6)
    return blip[ALONG] / speed, blip[ACROSS] / speed


@inlined
def _leg(state: NDArray, blip: NDArray, along: float, across: float, runway_km: float) -> int:
    """The leg that an aircraft seems to be on, whose track is the unit vector of `along` and `across`."""
    u, v, height = blip[U], blip[V], blip[HEIGHT]
    pattern = s.STANDARD_PATTERN_KM + state[s.PATTERN_EXCESS]
    in_pattern = -0.5 < v < 3 and -6 < u < runway_km + 3 and height < pattern + 0.14
    lined_up = abs(v) < 0.4 and along > 0.8
    if height <= 0:
        return Leg.ROLL.value
    if not state[s.ARRIVING]:
        return Leg.UPWIND.value if lined_up else Leg.OUTBOUND.value
    if lined_up and height < pattern - 0.04 and state[s.CLIMB] > (u <= 0):
        return Leg.UPWIND.value
    if in_pattern and along < -0.85 and v > 0.5:
        return Leg.DOWNWIND.value
    past_downwind = state[s.PATTERN_TO_DO] < 3
    coming_down = past_downwind or (state[s.CLIMB] < -0.7 and height < 0.8 * pattern)
    if (in_pattern and u < 0.5 and (across < -0.3 or lined_up) and coming_down) or (
        u < -0.5 and past_downwind and v > -0.5
    ):
        return Leg.APPROACH.value
    on_crosswind = in_pattern and state[s.TAKES_OFF] and u > runway_km
    return Leg.DOWNWIND.value if on_crosswind else Leg.JOIN.value


@inlined
def _km_to_land(blip: NDArray, along: float, runway_km: float) -> float:
    u, v, leg = blip[U], blip[V], blip[LEG]
    if leg == Leg.APPROACH.value:
        return USUAL_TOUCHDOWN_KM - u + abs(v) - min(CORNER_KM, abs(v) / 2) + CORNER_KM * max(-along, 0.0)
    if leg == Leg.DOWNWIND.value:
        base = max(USUAL_BASE_KM, CORNER_KM - u)
        joining = max(USUAL_OFFSET_KM - v, 0.0) * min(2 * (1 + along), 1.0)
        return 2 * joining + u + 2 * base + v - 2 * CORNER_KM + USUAL_TOUCHDOWN_KM
    from_abeam = 2 * USUAL_BASE_KM + USUAL_OFFSET_KM - 2 * CORNER_KM + USUAL_TOUCHDOWN_KM
    if leg == Leg.JOIN.value:
        to_entry = math.sqrt((u - USUAL_ENTRY_KM) ** 2 + (v - USUAL_OFFSET_KM) ** 2)
        return to_entry + 2 * CORNER_KM * (1 + along) + USUAL_ENTRY_KM + from_abeam
    crosswind = max(u, runway_km + USUAL_ENTRY_KM)
    return 2 * crosswind - u + USUAL_OFFSET_KM - 2 * CORNER_KM + from_abeam


@compiled(fastmath={"arcp", "contract"})
def _look(
    states: NDArray,
    owns: NDArray,
    others: NDArray,
    blips: NDArray,
    moments: NDArray,
    threats: NDArray,
    passes: NDArray,
) -> None:
    """`threats` (most,) and `passes` (most, 4) are room for each other's `_threat` and `_closest`."""
    for row in range(len(states)):
        state, own, moment = states[row], owns[row], moments[row]
        view, seen, count = state[s.VIEW : s.MONITORS], others[int(state[s.SEAT])], 0
        view[:] = 0
        state[s.WORST_THREAT], state[s.THREAT] = -1, 0
        state[s.SEPARATION_SOON] = state[s.NEXT_LANDING] = state[s.BEHIND] = np.inf
        while count < len(seen) and seen[count] >= 0:
            blip = blips[seen[count], moment]
            threats[count] = 0
            if not np.isnan(blip[U]):
                closest = passes[count]
                closest[0], closest[1], closest[2], closest[3] = _closest(own, blip)
                threats[count] = _threat(own, blip, closest)
                state[s.SEPARATION_SOON] = min(state[s.SEPARATION_SOON], _soon(own, blip))
            count += 1
        if not count:
            continue
        _overview(state, own, blips[:, moment], seen[:count], view)
        for place in range(s.NEIGHBOURS):
            worst = 0
            for other in range(count):
                worst = other if threats[other] > threats[worst] else worst
            if not threats[worst]:
                break
            if not place:
                state[s.WORST_THREAT], state[s.THREAT] = seen[worst], threats[worst]
            out = view[s.OVERVIEW_WIDTH + place * s.NEIGHBOUR_WIDTH :]
            _neighbour(own, blips[seen[worst], moment], threats[worst], passes[worst], out)
            threats[worst] = 0


@inlined
def _closest(own: NDArray, other: NDArray) -> tuple[float, float, float, float]:
    """On their routes: the seconds until the two are nearest, and the other's offset then, in km."""
    u, v, above = float(other[U] - own[U]), float(other[V] - own[V]), float(other[HEIGHT] - own[HEIGHT])
    closest, least = (0.0, u, v, above), separation_at(u, v, above)
    for step, at in enumerate(range(ROUTE, len(own), 3)):
        du, dv, rise = (
            other[at] - own[at] - u,
            other[at + 1] - own[at + 1] - v,
            other[at + 2] - own[at + 2] - above,
        )
        if np.isnan(du):
            break
        share = min(max(-(u * du + v * dv) / (du * du + dv * dv + 1e-9), 0.0), 1.0)
        apart = separation_at(u + share * du, v + share * dv, above + share * rise)
        if apart < least:
            closest = (step + share) * ROUTE_STEP_S, u + share * du, v + share * dv, above + share * rise
            least = apart
        u, v, above = u + du, v + dv, above + rise
    return closest


@inlined
def _soon(own: NDArray, other: NDArray) -> float:
    """Their separation after SOON_S, if each gap keeps closing as it does, whatever the routes say."""
    u, v, above = other[U] - own[U], other[V] - own[V], other[HEIGHT] - own[HEIGHT]
    beside = math.sqrt(u * u + v * v) + 1e-6
    closing = -(u * (other[ALONG] - own[ALONG]) + v * (other[ACROSS] - own[ACROSS])) / beside
    levelling = (own[CLIMB] - other[CLIMB]) * np.sign(above)
    return max(
        (beside - SOON_S * max(closing, 0)) / WELL_CLEAR[0],
        (abs(above) - SOON_S * max(levelling, 0)) / WELL_CLEAR[1],
    )


@inlined
def _threat(own: NDArray, other: NDArray, closest: NDArray) -> float:
    """From 0 to 1: high for one that is near, will pass close by, or will land at about the same time."""
    seconds, u, v, above = closest[0], closest[1], closest[2], closest[3]
    now = separation_at(other[U] - own[U], other[V] - own[V], other[HEIGHT] - own[HEIGHT])
    gap = abs(other[LANDS_IN] - own[LANDS_IN])
    meeting = separation_at(u, v, above) + seconds / ROUTE_S
    if gap < np.inf:
        meeting = min(meeting, 1 + gap / IN_TRAIL_S)
    return 1 / (1 + meeting / 2 + now / 8)


@inlined
def _overview(state: NDArray, own: NDArray, blips: NDArray, seen: NDArray, out: NDArray) -> None:
    """The queue for the runway, and this aircraft's place in it."""
    spacing, due = max(state[s.RUNWAY_GAP], IN_TRAIL_S) + 5, own[LANDS_IN]
    idle = state[s.START_T] + state[s.ELAPSED] - state[s.RUNWAY_USED]
    present = ahead = landing = 0
    leader, follower, slot = -idle, np.inf, -np.inf
    for other in seen:
        if np.isnan(blips[other, U]):
            continue
        lands_in = blips[other, LANDS_IN]
        present, landing = present + 1, landing + (lands_in < np.inf)
        state[s.NEXT_LANDING] = min(state[s.NEXT_LANDING], lands_in)
        if lands_in < due < np.inf:
            between = 0
            for another in seen:
                between += lands_in <= blips[another, LANDS_IN] < due
            ahead, leader, slot = ahead + 1, max(leader, lands_in), max(slot, lands_in + between * spacing)
        else:
            follower = min(follower, lands_in)
    if not present:
        return
    out[0], out[1], out[2], out[3] = 1, present / 6, landing / 4, ahead / 3
    if due < np.inf:
        out[4], out[5] = 2 * math.exp((leader - due) / spacing), 2 * math.exp((due - follower) / spacing)
        state[s.BEHIND] = due - leader
        slot = max(slot, (ahead + 1) * spacing - idle)
        out[6], out[7] = squash(max(slot - due, 0.0) / spacing), due / 150
    out[8], out[9] = 2 * math.exp(-idle / spacing), 2 * math.exp(-state[s.NEXT_LANDING] / ROUTE_S)
    out[10], out[11] = state[s.RUNWAY_GAP] / 30, state[s.ROOM] - s.USUAL_ROOM
    out[12] = not state[s.ELAPSED] and state[s.START_T] < state[s.LATEST_START]


@inlined
def _neighbour(own: NDArray, other: NDArray, threat: float, closest: NDArray, out: NDArray) -> None:
    """Offsets and velocities are ahead of the pilot, and toward the pattern side."""
    cos, sin = _direction(own)
    u, v, above = other[U] - own[U], other[V] - own[V], other[HEIGHT] - own[HEIGHT]
    out[0], out[1] = 3 * threat, 3 / (1 + separation_at(u, v, above))
    out[2], out[3] = squash(u * cos + v * sin), squash(v * cos - u * sin)
    out[4] = squash(above / WELL_CLEAR[1])
    along, across = other[ALONG] - own[ALONG], other[ACROSS] - own[ACROSS]
    out[5], out[6] = squash((along * cos + across * sin) / 0.02), squash((across * cos - along * sin) / 0.03)
    out[7], out[8] = other[CLIMB] / 0.003, other[TURN] / 4

    seconds, u, v, above = closest[0], closest[1], closest[2], closest[3]
    out[9], out[10] = 2 * seconds / ROUTE_S, 2 * within(2.2 - separation_at(u, v, above), 0.0, 1.5)
    out[11], out[12] = squash((u * cos + v * sin) / 0.5), squash((v * cos - u * sin) / 0.5)
    out[13] = squash(above / WELL_CLEAR[1])

    gap = other[LANDS_IN] - own[LANDS_IN]
    if abs(gap) < np.inf:
        out[14], out[15] = squash(gap / IN_TRAIL_S), 2 * math.exp(-abs(gap) / IN_TRAIL_S / 2)
    out[16], out[17] = other[LANDS_IN] == np.inf, other[LEG] == Leg.APPROACH.value
    out[18], out[19] = other[LEG] == Leg.DOWNWIND.value, other[LEG] <= Leg.UPWIND.value
