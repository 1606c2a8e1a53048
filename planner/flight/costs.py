"""Every price that was set by hand. The network learns from these, and the search weighs plans by them.

A price is minus the logarithm of a factor on a flight's return, so prices add up.
"""

from typing import NamedTuple


class Costs(NamedTuple):
    """A named tuple, so that compiled code can read it."""

    broken_rule: float = 1e-6
    """A factor, not a price, for each broken rule. It is above 0 so that flights that all fail still rank."""
    second: float = 0.0001
    """For each second flown. Much more, and patterns grow tighter than the pilots'."""
    waiting: float = 0.004
    """For each second before the start. It is high, as all who are in line behind wait too."""

    # Flying as a pilot would.
    override: float = 0.015
    """For each part of a move, such as its turn, that is not left to the pilot. No short cut repays it."""
    steering: float = 0.0004
    """For each degree of a turn that is not the pilot's own."""
    low_steering: float = 0.002
    """Added to `steering` on the approach, or below LOW_KM."""
    low_second: float = 0.01
    """For each second on the approach or close to the ground, but neither on the base leg nor lined up."""
    reversal: float = 0.05
    """For each change between climbing and sinking."""
    setback: float = 0.15
    """For going around, or for joining the pattern again."""
    strange_second: float = 0.004
    """Without a pilot: for each second in air that pilots never use."""
    change: float = 0.008
    """Without a pilot: for a change of manoeuvre of size 1. It grows with the square."""

    # Risks, which the search looks for a way round.
    close_second: float = 0.02
    """For each second at the edge of well clear. It falls with the square, to 0 at the pilot's `ROOM`."""
    lost_second: float = 0.1
    """Added to `close_second` for each second inside well clear."""
    exposed_second: float = 0.08
    """For each second, and each well-clear distance, by which any forecast path comes too near too soon."""
    exposed_within: float = 1.2
    """Too near is a separation below this."""
    exposed_for_s: int = 30
    """Too soon is within this many seconds of the forecast."""
    few_others: int = 3
    """Among more aircraft than this, exposure costs less: there is no time to stay far from a whole crowd."""
    shared_runway: float = 1.5
    """For landing while the runway is still another aircraft's."""
    early_second: float = 0.02
    """For each second by which a landing comes that early, or cuts into the time to spare after it."""
    relapse_second: float = 0.02
    """For each further second of disobeying a `G(...)` rule that is already broken."""
    narrow_miss: float = 0.7
    """For each side, left or right, to which a strong gust would cost a move its goal or a rule."""

    # What tells a smooth plan from a busy one. Every flight pays some of these, so its return omits them.
    degree: float = 0.0003
    """For each degree turned. A needless circle costs about as much as seven overrides."""
    low_degree: float = 0.0007
    """Added to `degree` below LOW_KM."""
    height_km: float = 0.2
    """For each km climbed or sunk."""
    lowness: float = 0.0015
    """For each second on the ground. It falls with the height, to 0 at LOW_KM."""

    # Safety margins, for an aircraft that a simulator or a user moves (cockpit/safety_margins.py).
    reserve_second: float = 0.005
    """For each second flown in the reserve before the time limit."""
    dive_km: float = 4.0
    """For each km of energy height that is shed faster than a light aircraft can with its flaps up."""
    slowness: float = 0.003
    """For each m/s below the approach speed, in each move."""


COSTS = Costs()
LOW_KM = 0.2
"""About the height at which pilots turn onto the base leg."""
