"""Every price that was set by hand. The network learns from these, and the search weighs plans by them.

A price is minus the logarithm of a factor on a flight's return, so prices add up.
"""

from typing import NamedTuple


class Costs(NamedTuple):
    """A named tuple, so that compiled code can read it."""

    broken_rule: float = 1e-6
    """The one factor among the prices. It prunes a lost branch, yet still ranks flights that are all lost."""
    second: float = 0.0001
    """For each second flown. Much more, and patterns grow tighter than the pilots'."""
    waiting: float = 0.004
    """For each second before the start. It is high, as all who are in line behind wait too."""

    # Flying as a pilot would.
    override: float = 0.015
    """For each part of a move that is not left to the pilot. It is more than any short cut saves in time."""
    steering: float = 0.0004
    """For each degree of a turn that is not the pilot's own."""
    low_steering: float = 0.002
    """The same again, on the approach or below the height of a base turn."""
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
    """For each second inside well clear, on top of that."""
    exposed_second: float = 0.08
    """For each second, and each well-clear distance, by which an unlikely future comes too near too soon."""
    exposed_within: float = 1.2
    exposed_for_s: int = 30
    """Too near is within the first, in well-clear distances. Too soon is within the second."""
    few_others: int = 3
    """Among more aircraft, exposure counts for less. A flight has no time to stay far from a whole crowd."""
    shared_runway: float = 1.5
    """For landing while the runway is still another aircraft's."""
    early_second: float = 0.02
    """For each second by which a landing comes that early, or cuts into the time to spare after it."""
    relapse_second: float = 0.02
    """For each second in which a rule that always holds is disobeyed, once it has been broken."""
    narrow_miss: float = 0.7
    """For each side to which a strong gust would spoil a move."""

    # What tells a smooth plan from a busy one. Every flight pays some of these, so its return omits them.
    degree: float = 0.0003
    """For each degree turned. A needless circle costs about as much as seven overrides."""
    low_degree: float = 0.0007
    """The same again, below the height of a base turn."""
    height_km: float = 0.2
    """For each km climbed or sunk."""
    lowness: float = 0.0015
    """For each second on the ground, and less the higher, up to the height of a base turn."""

    # In an aircraft that may not do what it is told.
    reserve_second: float = 0.005
    """For each second of the time that is kept in reserve."""
    dive_km: float = 4.0
    """For each km of energy height that is shed faster than a light aircraft can with its flaps up."""
    slowness: float = 0.003
    """For each m/s below the approach speed, in each move."""


COSTS = Costs()
LOW_KM = 0.2
"""About the height at which pilots turn onto the base leg."""
