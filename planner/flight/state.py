"""A flight's state: one row of float32, whose columns are named here. A batch of states is (batch, S).

A row holds, in order: the named columns; from `VIEW`, what the network sees of other aircraft (view.py); from
`MONITORS`, what the rules remember of the flight (rulebook.py); and last, the `Dynamics`' own columns.

`x` and `y` are in the airport's frame (airport.py). "Clock" means seconds since the episode began, so a
flight's present time is `START_T + ELAPSED`. A separation is in well-clear distances: at 1, the other
aircraft is 1,500 ft to the side or 450 ft above or below. A flag is 0 or 1.
"""

from enum import IntEnum

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.flight.airport import RUNWAYS, SECTORS, STANDARD_PATTERN_KM, Airport, sector_bearing
from planner.flight.entries import entries_of
from planner.flight.scenarios import runways_of
from planner.flight.separation import FAR_APART

LONGEST_FLIGHT_S = 620
STANDARD_RUNWAY_KM = 1.45  # that of KBTP, where the network learned to fly
USUAL_ROOM = 1.5
"""The default `ROOM`. The part above 1 is about what another's unforeseen turn can use up in one move."""


class Outcome(IntEnum):
    FLYING = 0
    REACHED = 1  # its goal
    GROUND = 2  # it met the ground, other than by a good landing
    LEFT = 3  # it left the ring, other than through its goal's sector
    TIMEOUT = 4


(
    # The aircraft.
    X, Y, HEIGHT,        # km; the height is above the field
    X_1, Y_1, X_2, Y_2,  # km: where it was one and two seconds ago
    HEADING,             # degrees, anticlockwise from +x: its direction through the air
    SPEED, TURN, CLIMB,  # m/s of airspeed; degrees a second, toward the pattern side; m/s upward
    TRACK,               # degrees over the ground: 0 is the landing direction, and -90 a base leg
    ELAPSED, START_T,    # seconds flown; the clock at its start, which each wait puts off
    WIND_X, WIND_Y,      # m/s: the velocity of the steady wind
    GUST_X, GUST_Y,      # m/s: the gust on top of that, over the last second
    # Other aircraft.
    SEPARATION, ROOM,    # its separation from the nearest; the separation that its pilot likes to keep
    SEAT,                # its row in a `Forecast`'s table of who sees whom, or 0 if it sees nobody
    FORECAST_T,          # the clock when that forecast was made
    WORST_THREAT,        # the forecast's aircraft that is the greatest threat, or -1
    THREAT,              # how great a threat that is, from 0 to 1
    SEPARATION_SOON,     # the least separation in 20 s, if every gap keeps closing as it does now
    RUNWAY_USED,         # the clock at another aircraft's last touchdown or take-off roll, or -inf
    RUNWAY_GAP,          # seconds to leave between that and its own landing; 0 if the runway is not shared
    NEXT_LANDING,        # seconds until another aircraft is expected to land, or inf
    BEHIND,              # seconds by which it is expected to land after the aircraft ahead, or inf
    LATEST_START,        # the clock until which it may wait to begin
    # The runway end in use.
    THRESHOLD_X,         # km
    ALONG, SIDE,         # +1 if it lands toward +x, else -1; +1 for left-hand traffic, -1 for right-hand
    PATTERN_EXCESS,      # km by which the pattern lies above STANDARD_PATTERN_KM
    RUNWAY_EXCESS,       # km by which the runway is longer than STANDARD_RUNWAY_KM, or 0
    # What kind of flight it is.
    TAKES_OFF, ARRIVING, # flags: it begins on the runway; it ends there. A circuit has both
    GOAL_X, GOAL_Y,      # the unit vector toward the sector that it leaves by, or 0 if it lands
    ENTRY,               # the `Entry` by whose rules an arrival is judged
    TWIN,                # flag: it has two engines, and so needs more of the runway to itself
    TAKE_OFF_TAKES,      # seconds from the start of its roll until it is airborne, 3,000 ft down the runway
    RULE_FILES,          # a bit mask: of the rule files that bind only some flights, those that bind this one
    # How the flight has gone so far.
    OUTCOME,             # an `Outcome`
    LIKENESS,            # up to 1: the product, over its moves, of how like a pilot's each was (returns.py)
    ABRUPT_CHANGES,      # the number of abrupt changes of speed, turn or climb
    RISK,                # the sum of the prices that it has paid for risks (costs.py)
    TREND,               # +1 if it last climbed, -1 if it last sank, and 0 before either
    LOST, UNMET,         # the number of rules that it can no longer keep; that it breaks if it ends now
    # The obligations left, such as legs to fly. The next counts less than 1, and less the nearer it is.
    PATTERN_TO_DO,       # in the airport's rules: an arrival has 3 to 4 as it joins, and 1 less a leg
    OWN_TO_DO,           # in the user's rules
    VIEW,
) = range(53)  # fmt: skip
OVERVIEW_WIDTH, NEIGHBOURS, NEIGHBOUR_WIDTH = 13, 4, 20
"""The view is an overview of the queue to land, and then a block of columns for each of a few neighbours."""
MONITORS = VIEW + OVERVIEW_WIDTH + NEIGHBOURS * NEIGHBOUR_WIDTH


def start_states(scenarios: pd.DataFrame, airport: Airport, width: int) -> NDArray[np.float32]:
    """States (N, width) for the rows of a scenario set, before the rules have seen them."""
    states = np.zeros((len(scenarios), width), np.float32)
    columns = {X: "x", Y: "y", HEIGHT: "height", HEADING: "heading", SPEED: "speed", START_T: "t"}
    for column, name in {**columns, WIND_X: "wind_x", WIND_Y: "wind_y"}.items():
        states[:, column] = scenarios[name]
    start, goal = scenarios["start"].to_numpy(), scenarios["goal"].to_numpy()
    states[:, TAKES_OFF], states[:, ARRIVING] = np.isin(start, RUNWAYS), np.isin(goal, RUNWAYS)
    states[:, ENTRY], states[:, RULE_FILES] = entries_of(scenarios), scenarios.get("rule_files", 0)
    states[:, ROOM], states[:, RUNWAY_GAP] = scenarios.get("room", USUAL_ROOM), scenarios.get("runway_gap", 0)
    states[:, LIKENESS] = 1
    # No other aircraft has been seen yet.
    states[:, SEPARATION], states[:, WORST_THREAT] = FAR_APART, -1
    states[:, RUNWAY_USED], states[:, NEXT_LANDING], states[:, BEHIND] = -np.inf, np.inf, np.inf
    states[:, RUNWAY_EXCESS] = max(airport.runway_km - STANDARD_RUNWAY_KM, 0)
    in_use = runways_of(scenarios)
    for runway in RUNWAYS:
        end, rows = airport.end(runway), in_use == runway
        states[rows, THRESHOLD_X : SIDE + 1] = end.threshold_x, end.along, end.side
        states[rows, PATTERN_EXCESS] = end.pattern_height_km - STANDARD_PATTERN_KM
        states[rows, TRACK] = ((states[rows, HEADING] - end.heading) * end.side + 180) % 360 - 180
    for sector in SECTORS:
        bearing = np.radians(sector_bearing(sector))
        states[goal == sector, GOAL_X : GOAL_Y + 1] = np.cos(bearing), np.sin(bearing)
    return states
