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
    """What a flight met of the others of its episode. With it, the flight can be scored without them."""

    closeness: Closeness
    runway_gap: int | None
    """The least seconds between a use of the runway of its own and another's."""
    runway_conflicts: int
    """How many times it held the runway while another flight did."""
    replayed: Sequence[Track] = ()
    """The recorded aircraft that it flew among."""
    pilot_separation: float | None = None
    """The least that the recorded pilot kept from those."""
    others: Sequence[Track] = ()
    """All that it flew among, planned ones too."""


class FlightOverride(NamedTuple):
    """A decision in which the search did not take the network's favourite action."""

    t: int
    favourite: int
    action: int
    rule: str | None
    """The rule that it was for, or None if it only lessened a risk."""
    other: int | None
    """The aircraft that mattered most then, unless that was a recorded one."""


def overrides_of(played: PlannedEpisode, nearest: Mapping[int, int]) -> list[FlightOverride]:
    """`nearest` has the other aircraft by move."""
    return [
        FlightOverride(
            int(played.states[move, s.START_T] + played.states[move, s.ELAPSED]),
            favourite,
            int(played.actions[move]),
            rule,
            nearest.get(move),
        )
        for move, favourite, rule in played.overrides
    ]


class FlightRecord(NamedTuple):
    played: PlannedEpisode
    path: NDArray
    """(T, 3): x, y and height in km, a sample a second."""
    gusts: NDArray | None = None
    """(T, 2) in m/s, over the second that ends at each sample."""
    delay: Callable[[], int | None] | None = None
    """Gives the seconds more than it takes alone, if it reaches its goal both ways."""
    waited: int = 0
    """Seconds, before it began. One that waited in vain has an empty path."""
    encounter: Encounter | None = None
    """None if it had its episode to itself."""
    decisions: int = 0
    """Its moves, and the times that it chose to wait."""
    overrides: Sequence[FlightOverride] = ()
    overruled_s: int = 0
    """In a safety study: the seconds in which a logic's command was not the pilot's."""

    @property
    def began(self) -> int:
        """On the episode's clock."""
        return int(self.played.states[0, s.START_T])

    def winds(self) -> NDArray:
        """(T, 2) in m/s, with the gusts."""
        steady = self.steady_wind(len(self.path))
        return steady if self.gusts is None else steady + self.gusts

    def steady_wind(self, samples: int) -> NDArray:
        return self.played.states[:1, s.WIND_X : s.WIND_Y + 1].repeat(samples, axis=0)


def traces_of(flights: Sequence[FlightRecord], rulebook: Rulebook) -> dict[str, NDArray]:
    """The signals (samples,) of these flights by name, with the flights end to end.

    Those that cost the most are worked out only if a rule names them. Otherwise airspeed and bank are 0,
    and the signals of zones and traffic are left out.
    """
    names = [*SIGNALS, *(TRAFFIC if rulebook.scored_signals & TRAFFIC.keys() else ())]
    table, end = np.empty((len(names), sum(len(flight.path) for flight in flights))), 0
    with_air = bool(rulebook.scored_signals & AIR_SIGNALS)
    for flight in flights:
        start, met = flight.played.states[0], flight.encounter
        signals = signals_of_path(flight.path, start, flight.gusts, with_air)
        signals[:, SEPARATION] = met.closeness.separation if met else FAR_APART
        if len(names) > len(SIGNALS):
            traffic = traffic_among(signals, flight.began, start, met.others if met else (), rulebook.airport)
            signals = np.hstack([signals, traffic])
        table[:, end : end + len(signals)] = signals.T
        end += len(signals)
    return rulebook.with_zones(dict(zip(names, table, strict=True)))
