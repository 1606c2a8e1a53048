"""A flight's delay: how much longer it took than it does alone, from when it was due."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import pandas as pd

from planner.flight import state as s
from planner.flight.record import FlightRecord


class Delays:
    """Flies alone only those of `scenarios` that gave way: all that are due, when a delay is asked for."""

    def __init__(
        self, scenarios: pd.DataFrame, fly: Callable[[pd.DataFrame], Iterator[FlightRecord]]
    ) -> None:
        self._scenarios, self._fly = scenarios.drop(columns=["recording", "day"], errors="ignore"), fly
        self._unflown: list[int] = []
        self._alone: dict[int, int | None] = {}

    def of(self, row: int, flight: FlightRecord, gave_way: bool) -> Callable[[], int | None] | None:
        """What gives its delay, once."""
        if (seconds := _seconds(flight)) is None:
            return None
        if gave_way:
            self._unflown.append(row)
        else:
            self._alone[row] = seconds
        return partial(self._delay, row, flight.waited + seconds)

    def _delay(self, row: int, taken: int) -> int | None:
        if row not in self._alone:
            rows, self._unflown = self._unflown, []
            flights = self._fly(self._scenarios.iloc[rows].assign(episode=rows))
            self._alone.update(zip(rows, map(_seconds, flights), strict=True))
        return None if (alone := self._alone.pop(row)) is None else taken - alone


def _seconds(flight: FlightRecord) -> int | None:
    return len(flight.path) - 1 if flight.played.states[-1, s.OUTCOME] == s.Outcome.REACHED else None
