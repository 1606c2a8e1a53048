"""Score recorded pilots by the same rules, and the same code, as planned flights."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from planner.data.examples import first_states, without_jitter
from planner.data.flights import RecordedFlight, other_aircraft, separation
from planner.flight.airport import Airport
from planner.flight.rulebook import Rulebook
from planner.flight.signals import named_signals, set_kind
from planner.task.verdicts import explain_each

COLUMNS = ["split", "scene", "aircraft", "first_frame", "kind", "runway"]
VERDICT_COLUMNS = ["rule", "robustness", "satisfied", "t", "predicate", "applied", "margin", "unit"]


def score_pilots(
    flights: Sequence[RecordedFlight], airport: Airport, rulebook: Rulebook, well_clear: bool = False
) -> pd.DataFrame:
    """A row for each flight and rule, judged on the positions as they were recorded.

    `separation` is from the other aircraft of the flight's scene. With `well_clear`, the airport's own rule
    about it is in force too.
    """
    starts = first_states(flights, [flight.path for flight in flights], airport, rulebook)
    rows = []
    company = other_aircraft(flights, airport), other_aircraft(flights, airport, on_runway=True)
    for flight, start, in_the_air, others in zip(flights, starts, *company, strict=True):
        which = flight.scene.split, flight.scene.name, flight.aircraft, flight.first_frame, flight.kind
        signals = named_signals(flight.path, start) | {"separation": separation(flight, in_the_air)}
        # The jitter of recorded positions would pass for 30 degrees of bank on a straight final.
        wind = np.tile(flight.wind, (len(flight.path), 1))
        steady = named_signals(without_jitter(flight.path), start, wind)
        signals |= {name: steady[name] for name in ("airspeed", "bank")}
        set_kind(signals, flight.kind)
        signals = rulebook.with_traffic(signals, 0, start, others)
        rules, whole = rulebook.in_force(start, well_clear), np.array([[0, len(flight.path)]])
        for name, found in explain_each(rules, rulebook.with_zones(signals), whole)[0].items():
            verdict = name, found.robustness, found.satisfied, found.sample, found.predicate
            rows.append((*which, flight.runway, *verdict, found.applied, found.margin, found.unit))
    return pd.DataFrame(rows, columns=COLUMNS + VERDICT_COLUMNS).astype({"t": "Int64"})
