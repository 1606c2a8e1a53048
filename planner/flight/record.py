"""All that is kept of a flight, from its end until it is scored."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from planner.flight import state as s
from planner.flight.neighbours import traffic_among
from planner.flight.rulebook import Rulebook
from planner.flight.separation import FAR_APART, Closeness, Track
from planner.flight.signals import AIR_SIGNALS, SEPARATION, SIGNALS, TRAFFIC, signals_of_path
from planner.task.player import PlannedEpisode


class Encounter(NamedTuple):
    """How a flight fared among the other aircraft of its episode. Scoring needs nothing else of them."""

    closeness: Closeness
    """Its separation at each second, and how often it came too close."""
    runway_gap: int | None
    """The fewest seconds between its own use of the runway and another aircraft's, if both used it."""
    runway_conflicts: int
    """How many times it held the runway while another flight did."""
    replayed: Sequence[Track] = ()
    """The recorded aircraft that it flew among."""
    pilot_separation: float | None = None
    """In a replay: the least `separation` that the real pilot, whose place it takes, kept from those."""
    others: Sequence[Track] = ()
    """All the aircraft that it flew among, both planned and recorded."""


class FlightOverride(NamedTuple):
    """A decision in which the search did not take the network's favourite action."""

    t: int
    """In seconds on the episode's clock."""
    favourite: int
    action: int
    rule: str | None
    """The rule that it was for, or None if it only lessened a risk."""
    other: int | None
    """The `aircraft` number of the greatest threat at the time, unless that was a recorded aircraft."""


def overrides_of(played: PlannedEpisode, threats: Mapping[int, int]) -> list[FlightOverride]:
    """The episode's overrides on the clock. `threats` gives each move's greatest threat, if it had one."""
    return [
        FlightOverride(
            int(played.states[move, s.START_T] + played.states[move, s.ELAPSED]),
            favourite,
            int(played.actions[move]),
            rule,
            threats.get(move),
        )
        for move, favourite, rule in played.overrides
    ]


class FlightRecord(NamedTuple):
    """A flight that has ended."""

    played: PlannedEpisode
    """Its states and actions, from the end of any waiting."""
    path: NDArray
    """(T, 3): x, y and height in km, a sample a second."""
    gusts: NDArray | None = None
    """(T, 2) in m/s, over the second that ends at each sample."""
    delay: Callable[[], int | None] | None = None
    """Call it for the seconds that traffic cost this flight. It is lazy, as it flies the flight again alone.
    There is none, or it gives None, unless the flight reaches its goal both in traffic and alone."""
    waited: int = 0
    """The seconds that it waited to begin. If its turn never came, its path is empty."""
    encounter: Encounter | None = None
    """None if it had its episode to itself."""
    decisions: int = 0
    """Its moves, and the times that it chose to wait."""
    overrides: Sequence[FlightOverride] = ()
    overruled_s: int = 0
    """In a safety study: the seconds in which the avoidance logic changed the planner's command."""

    @property
    def began(self) -> int:
        """The second at which it began, on the episode's clock."""
        return int(self.played.states[0, s.START_T])

    def winds(self) -> NDArray:
        """(T, 2): the wind at each sample in m/s, with the gusts."""
        steady = self.steady_wind(len(self.path))
        return steady if self.gusts is None else steady + self.gusts

    def steady_wind(self, samples: int) -> NDArray:
        """(samples, 2): the wind without the gusts, in m/s."""
        return self.played.states[:1, s.WIND_X : s.WIND_Y + 1].repeat(samples, axis=0)


def traces_of(flights: Sequence[FlightRecord], rulebook: Rulebook) -> dict[str, NDArray]:
    """The signals (samples,) of these flights by name, with the flights end to end.

    Those that cost the most are worked out only if a rule names them. Otherwise airspeed and bank are 0,
    and the signals of zones and traffic are left out.
    """
    with_air, with_traffic = (bool(rulebook.scored_signals & set(each)) for each in (AIR_SIGNALS, TRAFFIC))
    names = [*SIGNALS, *(TRAFFIC if with_traffic else ())]
    table, end = np.empty((len(names), sum(len(flight.path) for flight in flights))), 0
    for flight in flights:
        start, met = flight.played.states[0], flight.encounter
        signals = signals_of_path(flight.path, start, flight.gusts, with_air)
        signals[:, SEPARATION] = met.closeness.separation if met else FAR_APART
        if with_traffic:
            traffic = traffic_among(signals, flight.began, start, met.others if met else (), rulebook.airport)
            signals = np.hstack([signals, traffic])
        table[:, end : end + len(signals)] = signals.T
        end += len(signals)
    return rulebook.with_zones(dict(zip(names, table, strict=True)))
