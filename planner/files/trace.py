"""A trace of signals from a user's table: one flight's rows, in order of time, and in known units."""

import re
from collections.abc import Callable, Collection, Mapping
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from planner.errors import InputError
from planner.files.dates import are_spreadsheet_days, parse_stamps, ticks_a_second
from planner.files.delimited import fold
from planner.files.table import LIMIT_BYTES, Table, bare, open_table
from planner.files.text import read_bytes
from planner.units import is_unit_of, size_of, split_unit

_CLOCKS = ("t", "time", "timestamp", "datetime", "elapsed", "elapsed_time", "seconds", "utc")
_LIKE_A_CLOCK = re.compile(r"time|clock|stamp|epoch|^date$|^secs?$|^m?s$", re.IGNORECASE)
_STAMP = re.compile(r":\d\d:|\d[ T]\d\d?:")  # not 02:30 alone, which may be minutes or hours
_JITTER = 1e-3  # of the period: room for stamps that were rounded or stored in 32 bits
_FLIGHT = ("episode", "aircraft")  # the columns that tell flights apart in a run's tables and its export


class TimedSignals(NamedTuple):
    signals: dict[str, NDArray]
    """Each (T,), with `t` in seconds."""
    period: float | None
    """Seconds between samples. It is None if they are uneven, which only rules with no interval allow."""
    where: Callable[[int], str]
    """The file and line of a sample."""
    notes: list[str]
    """What was assumed."""


class TraceFile:
    """A table that is yet to be read. Its header is the line that has most of the `likely` names.

    Where it holds several flights, `flight` chooses one, as `EPISODE-AIRCRAFT`.
    """

    def __init__(self, path: Path, likely: Collection[str], flight: str | None = None) -> None:
        self.path, self._flight = path, flight
        self._file = open_table(read_bytes(path, LIMIT_BYTES), str(path), [*likely, *_CLOCKS, *_FLIGHT])
        self._units = {bare(heading): split_unit(heading)[1] for heading in self._file.header}
        """The unit of each name that finds a column. `speed (kt)` is found with its unit and without."""
        self._units |= {fold(heading): None for heading in self._file.header}
        self._columns: dict[str, str] = {}
        """The column of each signal that goes by another name in the file."""

    def __contains__(self, name: str) -> bool:
        return fold(name) in self._units

    def unit(self, name: str) -> str | None:
        """The unit that the heading of a signal's column states, if any."""
        return self._units.get(fold(name))

    def call(self, column: str, name: str, unit: str | None = None) -> None:
        """Read `column` as the signal `name`. Its `unit` counts if the heading states none."""
        self._units[fold(name)], self._columns[name] = self.unit(column) or unit, column

    def hide(self, name: str) -> None:
        """Pass over a column that has a signal's name, but not its meaning."""
        self._units.pop(fold(name), None)

    def labels(self, *names: str) -> list[str | None]:
        """The word in each of these columns, which is the same for the whole flight, such as its runway."""
        table = self._table(dict.fromkeys(names, self.path))
        return [table.words(name, default="")[0] or None for name in names]

    def read(self, uses: Mapping[str, object], units: Mapping[str, str], timed: bool) -> TimedSignals:
        """Read the signals in `uses`, which maps each to the place in the rules where it is first used.

        A column that states a unit is converted to the signal's in `units`. `timed` says that some rule has
        an interval, and so needs evenly spaced samples.
        """
        table = self._table(uses)
        notes: list[str] = []
        if clock := next((name for name in _CLOCKS if name in table), None):
            times = _seconds(table, clock, notes)
        elif "t" in uses:
            raise InputError(f"{uses['t']}: 't' is not in the trace ({self.path}: no column 't')")
        else:
            times = np.arange(len(table), dtype=float)
            if timed:
                _refuse_unread_clock(table)
                notes.append("there is no column t, so samples count as 1 s apart")
        signals = {name: _signal(table, name, units.get(name), notes) for name in uses if name != "t"}
        _, firsts, moments = np.unique(times, return_index=True, return_inverse=True)
        for name, values in signals.items():
            for row in np.flatnonzero(values != values[firsts][moments]):
                cause = f"t is {times[row]:.15g} again, with another {name}; a file holds one trace"
                raise InputError(f"{table.where(row)}: {cause}")

        def where(sample: int) -> str:
            return table.where(firsts[sample])

        in_order = {name: values[firsts] for name, values in (signals | {"t": times}).items()}
        return TimedSignals(in_order, _period(in_order["t"], where, timed), where, notes)

    def _table(self, uses: Mapping[str, object]) -> Table:
        """The chosen flight's rows, with the clock and a column under each name in `uses`."""
        columns = {name: self._columns.get(name, name) for name in uses if name != "t"}
        try:
            table = self._file.select([*dict.fromkeys(columns.values())], [*_CLOCKS, *_FLIGHT])
        except InputError as error:
            # The slip is as likely to be in the rules as in the header, so point at both.
            for signal, place in uses.items():
                if f"no column {signal!r}" in str(error):
                    raise InputError(f"{place}: {signal!r} is not in the trace ({error})") from None
            raise
        if not len(table):
            raise InputError(f"{self.path}: there are no samples below the header")
        table = _one_flight(table, [name for name in _FLIGHT if name not in uses], self._flight)
        for name in self._columns.keys() & columns.keys():
            heading = table.heading(columns[name])
            if not split_unit(heading)[1] and self.unit(name):
                heading = f"{heading} ({self.unit(name)})"
            table = table.with_column(name, heading, table.cells[columns[name]])
        return table


def _one_flight(table: Table, columns: list[str], wanted: str | None) -> Table:
    """The rows of the `wanted` flight, whose name is its cells in these `columns`, joined by a dash."""
    labels = [table.words(name, default="") for name in columns if name in table]
    flights = list(map("-".join, zip(*labels, strict=True)))
    known = list(dict.fromkeys(flights))
    if wanted is None and len(known) <= 1:
        return table
    if wanted in known:
        return table.take([row for row, flight in enumerate(flights) if flight == wanted])
    if not known:
        raise InputError(f"{table.source}: --flight needs a column 'episode' or 'aircraft'")
    listed = ", ".join(name[:40] for name in known[:6]) + ", ..." * (len(known) > 6)
    fault = f"it holds {len(known):,} flights" if wanted is None else f"it has no flight {wanted!r}"
    raise InputError(f"{table.source}: {fault}; choose one with --flight, from {listed}")


def _seconds(table: Table, clock: str, notes: list[str]) -> NDArray:
    """Numbers as they are written, but in seconds. Dates and times of day count from the earliest."""
    cells = table.words(clock)
    if _STAMP.search(cells[0]):
        times = parse_stamps(cells, table.where)
        for row in np.flatnonzero(np.isnan(times)):
            raise InputError(f"{table.where(row)}: {cells[row][:40]!r} is not a time")
        return np.round(times - times.min(), 6)
    times = table.numbers(clock, unit="s")
    if split_unit(table.heading(clock))[1]:
        return times
    if are_spreadsheet_days(np.unique(times), dated=clock == "datetime"):
        advice = "save the column as dates and times, or name it 't (s)' if these are seconds"
        raise InputError(f"{table.where(0)}: {cells[0][:40]!r} may be a spreadsheet's days; {advice}")
    if (ticks := ticks_a_second(times[0]) or 1) == 1:
        return times
    notes.append(f"{table.heading(clock)!r} is read as time since 1970, in steps of {1 / ticks:g} s")
    return times / ticks


def _refuse_unread_clock(table: Table) -> None:
    for heading in table.header:
        unit = split_unit(heading)[1]
        if _LIKE_A_CLOCK.search(heading) or (unit and "(" in heading and is_unit_of(unit, "s")):
            advice = "if it is the clock, name it t; if not, add a column t"
            raise InputError(f"{table.source}: the rules need times, and there is {heading[:40]!r}; {advice}")


def _signal(table: Table, name: str, unit: str | None, notes: list[str]) -> NDArray:
    values, heading = table.numbers(name, unit=unit), table.heading(name)
    stated = None if split_unit(name)[1] else split_unit(heading)[1]
    if stated and not (unit and size_of(stated, unit) == 1):
        notes.append(f"the rules see {heading!r} as {name} in {unit or stated}")
    return values


def _period(times: NDArray, where: Callable[[int], str], timed: bool) -> float | None:
    """Seconds between the stamps, which must be even for `timed` rules."""
    if not len(steps := np.diff(times)):
        return 1.0
    for row in np.flatnonzero(np.abs(steps - steps[0]) > _JITTER * steps[0]).tolist():
        if not timed:
            return None
        fault = f"{where(row + 1)}: t goes from {times[row]:.15g} to {times[row + 1]:.15g}"
        advice = "for a rule with an interval, uneven stamps must be resampled"
        raise InputError(f"{fault}, but its first step is {steps[0]:.6g} s; {advice}")
    # The simplest period that fits: at 0.10000002 s, a window of 1 s would lose its last sample.
    mean = (Fraction(times[-1]) - Fraction(times[0])) / len(steps)
    simpler = (mean.limit_denominator(10**digits) for digits in range(16))
    return float(next((each for each in simpler if abs(each - mean) * len(steps) <= _JITTER * mean), mean))
