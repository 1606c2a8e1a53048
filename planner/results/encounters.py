"""Which aircraft came near each other, when, and how far apart they were."""

from collections.abc import Iterator, Sequence

import pandas as pd

from planner.flight.separation import Approach, closeness, closest_approach
from planner.results.flown import StoredFlight, read_flights
from planner.results.rules import each_second
from planner.results.runs import Source, as_run

_COLUMNS = ["episode", "aircraft", "other", "replayed", *Approach._fields, "closest_km", "near_collision"]
_FASTEST_CLOSING = 0.2
"""How far below its samples a separation can lie. Two aircraft at 75 m/s close by 0.17 in half a second."""


def closest_approaches(
    run: Source, within: float = 2.0, most: int | None = 1000, iteration: int | None = None
) -> pd.DataFrame:
    """A row for each pair of aircraft whose separation fell below `within`, the least separated first.

    A separation of 1 is just well clear. A row has the `episode`, a planned `aircraft`, the `other` one,
    and whether that was `replayed`. At the moment `t` of their least `separation`, between samples too,
    the other was `horizontal_km` away and `vertical_km` above. `closest_km` is their least distance at any
    time. Only the episodes of the `most` least separated flights are read, or all for None.
    """
    run = as_run(run)
    iteration = run.last if iteration is None else iteration
    flights = []
    if "separation" in run.columns("episodes", iteration):
        rows = run.table("episodes", ["episode", "separation"], iteration).sort_values("separation")
        near = rows[rows["separation"] < within + _FASTEST_CLOSING][:most]
        if len(near):
            flights = read_flights(run, iteration, near["episode"].unique().tolist())
    return approaches_among(flights, within)


def approaches_among(flights: Sequence[StoredFlight], within: float) -> pd.DataFrame:
    """The rows of `closest_approaches`, for the pairs that involve any of these flights of one run."""
    pairs = pd.DataFrame(_pairs(flights, within), columns=_COLUMNS)
    return pairs.sort_values("separation", kind="stable", ignore_index=True)


def _pairs(flights: Sequence[StoredFlight], within: float) -> Iterator[tuple]:
    given = {flight.track for flight in flights}
    for flight in flights:
        own = each_second(flight.track)
        for other in flight.others:
            if other in given and other.aircraft < flight.track.aircraft:
                continue  # that one has listed the pair
            approach = closest_approach(own, theirs := each_second(other))
            if approach and approach.separation < within:
                who = flight.row["episode"], flight.track.aircraft, other.aircraft, not other.planned
                whole = closeness(own, [theirs])
                yield *who, *approach, whole.closest_km, whole.near_collisions > 0
