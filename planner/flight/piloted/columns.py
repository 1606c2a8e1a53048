"""The last columns of a piloted flight's state: the route, the leg that the pilot is on, and the style."""

from enum import IntEnum

from planner.flight import state as s
from planner.flight.dynamics import ROUTE_POINTS


class Leg(IntEnum):
    """The order matters: up to `OUTBOUND` an aircraft is climbing out, and from `JOIN` on it is arriving."""

    ROLL = 0
    """The take-off roll."""
    UPWIND = 1
    """After a take-off or a go-around."""
    OUTBOUND = 2
    """Leaving for the goal's sector."""
    JOIN = 3
    """On the way to the first leg of the pattern."""
    DOWNWIND = 4
    """With the crosswind that leads to it."""
    APPROACH = 5
    """Base and final."""


TRAITS = (
    # The pattern: km from the runway to the downwind and from the threshold to the base; how the downwind
    # and the final slant away from the runway's line, as slopes; degrees by which the base cuts the corner.
    "offset", "base", "splay", "slant", "skew",
    # Degrees a second.
    "base_turn", "final_turn",
    # In km: abeam the threshold, half-way along the base, and half-way down the final.
    "abeam_height", "base_height", "final_height",
    # In m/s through the air: on the way in, at those three places, and just short of the threshold.
    "inbound_speed", "abeam_speed", "base_speed", "final_speed", "short_speed",
    # The climb: km to lift off; m/s upward and through the air, low down and later; km up to level off.
    "roll", "first_climb", "later_climb", "first_speed", "later_speed", "level_height",
    # Km past the runway's end before a circuit and a departure turn; the latter's degrees a second.
    "crosswind_at", "turns_at", "outbound_turn",
)  # fmt: skip
"""What makes one pilot's flying unlike another's."""

# These indices are negative, as they count from the end of the state.
(
    LEG,
    # The aircraft type, as a row of `PilotedDynamics.kinds`.
    TYPE,
    # The height over the threshold that the pilot aims for, and the one at which they last crossed it.
    AIM, CROSSED,
    # Where in its sector a departure leaves: degrees from the middle.
    EXIT,
    # The `Entry` that the pilot has still to fly, and whether they mean to go around from short final.
    JOINS_BY, GOES_AROUND,
    # The `TRAITS`, in their order.
    OFFSET, BASE, SPLAY, SLANT, SKEW,
    BASE_TURN, FINAL_TURN,
    ABEAM_HEIGHT, BASE_HEIGHT, FINAL_HEIGHT,
    INBOUND_SPEED, ABEAM_SPEED, BASE_SPEED, FINAL_SPEED, SHORT_SPEED,
    ROLL, FIRST_CLIMB, LATER_CLIMB, FIRST_SPEED, LATER_SPEED, LEVEL_HEIGHT,
    CROSSWIND_AT, TURNS_AT, OUTBOUND_TURN,
) = range(-len(TRAITS) - 7, 0)  # fmt: skip

SCOUTED = (s.X, s.Y, s.HEIGHT, s.HEADING, s.SPEED, s.TURN, s.CLIMB, LEG, CROSSED, JOINS_BY, GOES_AROUND)
"""The columns that change as a pilot flies on alone."""
# As route.py explains: the route's points; its scout's own `SCOUTED` columns; and the scout's `ELAPSED`.
SCOUTED_UNTIL = LEG - 1
SCOUT = SCOUTED_UNTIL - len(SCOUTED)
ROUTE = SCOUT - 3 * ROUTE_POINTS
WIDTH = -ROUTE

SHORT_FINAL_KM = 0.25
"""How far before the threshold a pilot flies at `SHORT_SPEED`."""
FIRST_CLIMB_KM = 0.15
"""The height up to which a climb's first traits hold. Below it, no pilot may turn."""
