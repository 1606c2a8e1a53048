"""Gives each finished flight its `Encounter`: how near it came to others, in the air and on the runway."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise, product
from math import inf

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.flight import state as s
from planner.flight.legs import in_runway_frame, is_on_final
from planner.flight.record import Encounter, FlightRecord
from planner.flight.runway import TWIN_RUNWAY_S, runway_uses
from planner.flight.scenarios import first_of_visit
from planner.flight.separation import Recording, Track, closeness
from planner.task.scenarios import first_rows

SHORT_FINAL_KM, SHORT_FINAL_HEIGHT_KM = 1.5, 0.2
"""An approach counts once it is this near the threshold, and this low. Unless it lands, it went around."""
SHORTEST_CIRCUIT_S = 60  # samples on short final that are further apart belong to different approaches


def with_encounters(scenarios: pd.DataFrame, flights: Iterable[FlightRecord]) -> Iterator[FlightRecord]:
    """The `flights` of `scenarios`, in order, each as soon as no later one can change its `encounter`."""
    flights, due, day = iter(flights), scenarios["t"].to_numpy(), "day" in scenarios
    recordings = scenarios["recording"].tolist() if "recording" in scenarios else [None] * len(due)
    visits = first_of_visit(scenarios)
    for first, end in pairwise(first_rows(scenarios).tolist()):
        together = islice(flights, end - first)
        alone = end - first == 1 and not day and not recordings[first]
        yield from (
            together if alone else _meet(together, due[first:end], visits[first:end], recordings[first])
        )


def go_arounds(positions: NDArray, lengths: NDArray, ends: NDArray) -> NDArray[np.int64]:
    """How many times each flight went around (flights,).

    The paths, of these `lengths`, lie end to end in `positions` (samples, 3). `ends` are the last states.
    """
    owners = np.arange(len(lengths)).repeat(lengths)
    low = (positions[:, 2] < SHORT_FINAL_HEIGHT_KM) & (ends[:, s.ARRIVING] > 0)[owners]
    low[lengths.cumsum() - lengths] = False  # a first sample has no velocity
    at = np.flatnonzero(low)
    here, states = positions[at], ends[owners[at], : s.PATTERN_EXCESS + 1]  # the runway is all that is read
    near = in_runway_frame(here, states)[0] > -SHORT_FINAL_KM
    at = at[near & is_on_final(here, here - positions[at - 1], states)]
    begins_approach = (np.diff(at, prepend=0) > SHORTEST_CIRCUIT_S) | (np.diff(owners[at], prepend=-1) > 0)
    approaches = np.bincount(owners[at[begins_approach]], minlength=len(lengths))
    return np.maximum(approaches - (ends[:, s.OUTCOME] == s.Outcome.REACHED), 0)


def _meet(
    flights: Iterable[FlightRecord], due: NDArray, visits: NDArray, recording: Recording | None
) -> Iterator[FlightRecord]:
    """`with_encounters` for one episode. A flight is held back until no later flight can meet it."""
    # For each flight, the earliest time at which any later one is due.
    next_due = [*np.minimum.accumulate(due[::-1])[-2::-1].tolist(), inf]
    held, last_use = deque[_Held](), -inf  # the last use of the runway by a flight that is no longer held
    for flight, visit, horizon in zip(flights, visits.tolist(), next_due, strict=True):
        new = _Held(flight, visit, last_use)
        for earlier in held:
            if earlier.visit != visit:  # else it is the same aircraft, a circuit ago
                new.meet(earlier)
        held.append(new)
        while held and held[0].is_over_by(horizon):
            last_use = max([last_use, *(use.begins for use in held[0].uses)])
            yield held.popleft().record(recording)


class _Held:
    """A flight that has ended, but that others may yet turn out to have met."""

    def __init__(self, flight: FlightRecord, visit: int, last_use: float) -> None:
        self._flight, self._flown, self.visit = flight, len(flight.path) > 0, visit
        self._track, self._others = Track(flight.began, flight.path), list[Track]()
        self.uses = runway_uses(self._track, flight.played.states[-1]) if self._flown else []
        self._gap = self.uses[0].begins - last_use if self.uses else inf
        self._conflicts = 0

    def meet(self, other: _Held) -> None:
        pairs = list(product(self.uses, other.uses))
        gap = min((abs(own.begins - theirs.begins) for own, theirs in pairs), default=inf)
        conflicts = sum(own.conflicts_with(theirs) for own, theirs in pairs)
        for one, another in ((self, other), (other, self)):
            one._gap = min(one._gap, gap)
            one._conflicts += conflicts
            one._others.append(another._track)

    def is_over_by(self, horizon: float) -> bool:
        """Whether no flight that begins from `horizon` on can share its air or runway, or narrow its gap."""
        in_the_air = self._flown and self._track.end > horizon
        return not in_the_air and all(
            max(*use.free, use.begins + max(self._gap, TWIN_RUNWAY_S)) <= horizon for use in self.uses
        )

    def record(self, recording: Recording | None) -> FlightRecord:
        replayed = recording.until(self._track.end) if recording else []
        others = [*self._others, *replayed]
        encounter = Encounter(
            closeness(self._track, others),
            None if self._gap == inf else int(self._gap),
            self._conflicts,
            replayed,
            recording.pilot_separation if recording else None,
            others,
        )
        return self._flight._replace(encounter=encounter)
