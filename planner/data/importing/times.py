"""The time of each row of a log, in seconds since 1970."""

import re
from datetime import date, timedelta

import numpy as np
from numpy.typing import NDArray

from planner.data.importing.formats import in_milliseconds
from planner.data.importing.report import ImportReport
from planner.errors import InputError
from planner.files.dates import UNDATED_S, DateOrder, are_spreadsheet_days, parse_stamps, ticks_a_second
from planner.files.table import Table
from planner.units import DAY_S, HOUR_S

_SPREADSHEET_1970 = 25_569
"""A spreadsheet counts days from 1900."""

_NUMBER = re.compile(r"(?!(19|20)\d{6} ?\d{6}\b)[+-]?[\d.,'\s]+([eE][+-]?\d+)?")  # but not 20240314010203
_WITHOUT_HOURS = re.compile(r"\d\d?:\d\d[.,]\d+")
_ONLY_A_CLOCK = re.compile(r"(0 days )?\d\d?:[\d:.,]+[\sA-Za-z]*([+-][\d:]+)?")
_ZONE = re.compile(r"(Z|UTC|GMT|(UTC|GMT|:\d\d(\.\d+)? ?)[+-]\d\d?(:?\d\d)?.*)$", re.IGNORECASE)


def read_times(
    table: Table,
    column: str,
    order: DateOrder | None,
    report: ImportReport,
    *,
    month_first: bool = False,
    dated: bool = False,
) -> NDArray:
    """Each row's time, or NaN if it has none. The table's `date` and `utc_offset` count, if it has them.

    `order` is how the user says to read 01/02/2024. The caller may know that the file's format has the
    `month_first`, or that every time is `dated`.
    """
    cells, dates, offsets = (table.words(name, default="") for name in (column, "date", "utc_offset"))

    def on_their_dates(times: list[str]) -> NDArray:
        stamps = list(map(_stamp, dates, times, offsets))
        if not any(map(_ZONE.search, stamps[:: len(stamps) // 100 + 1])):
            report.guess(
                "times without an offset are UTC; this only affects the day, and the match to --metar"
            )
        return parse_stamps(stamps, table.where, order, "mdy" if month_first else None)

    # About a hundred cells show how the column is written.
    some = [cell for cell in cells[:: len(cells) // 100 + 1] if cell]
    if _mostly(_WITHOUT_HOURS, some):
        cause = f"the time {some[0]!r} has lost its hours; save it from the spreadsheet as hh:mm:ss.000"
        raise InputError(f"{table.where(cells.index(some[0]))}: {cause}")
    if not _mostly(_NUMBER, some):
        return _past_midnight(on_their_dates(cells))
    numbers = table.readings(column)
    known = np.unique(numbers[np.isfinite(numbers)])
    middle = float(np.median(known)) if len(known) else 0
    if middle >= UNDATED_S:
        return numbers / (ticks_a_second(middle) or np.nan)
    if are_spreadsheet_days(known, dated):
        return np.round((numbers - _SPREADSHEET_1970) * DAY_S, 3)
    is_in_ms = in_milliseconds(table.heading(column))
    seconds = numbers / 1000 if is_in_ms else _time_of_day(numbers, known, report)
    if not any(dates) or dates == cells:
        return _past_midnight(seconds)
    report.guess("times that are numbers count from midnight on their date")
    return seconds + on_their_dates(["00:00:00"] * len(table))


def _mostly(pattern: re.Pattern[str], cells: list[str]) -> bool:
    return 2 * sum(bool(pattern.fullmatch(cell)) for cell in cells) > len(cells)


def _stamp(date: str, time: str, offset: str) -> str:
    """A row's date, time and offset from UTC as one text."""
    if time.startswith("["):  # Python's lists: [u'10', u'00', u'01.5']
        time = ":".join(re.findall(r"[\d.]+", time))
    if date.startswith("["):
        date = "-".join(re.findall(r"\d+", date))
    elif len(date) == 5 and date.isdigit():
        date = str(np.datetime64(int(date) - _SPREADSHEET_1970, "D"))
    if date and _ONLY_A_CLOCK.fullmatch(time):
        time = f"{re.sub('[ T]0?0:00.*', '', date)} {time.removeprefix('0 days ')}"
    return time and time + (offset if offset[:1] in "+-" else f"+{offset}")


def _time_of_day(numbers: NDArray, known: NDArray, report: ImportReport) -> NDArray:
    """Seconds since midnight, from `numbers` that are seconds, shares of a day, or a clock such as 145800.

    `known` are the distinct ones, in order.
    """
    if len(known) < 3 or known[0] < 0:
        return numbers
    if known[-1] < 1:
        return np.round(numbers * DAY_S, 3)
    # Seconds that come this often cannot pass a hundred without showing one from 60 to 99.
    skips = np.ptp(known // 100) > 0 and (known % 100 < 60).all() and np.median(np.diff(known)) < 20
    if skips and (known % 10_000 < 6000).all() and known[-1] < 240_000:
        report.guess("times such as 145800 are hours, minutes and seconds")
        return numbers // 10_000 * HOUR_S + numbers // 100 % 100 * 60 + numbers % 100
    return numbers


def _past_midnight(seconds: NDArray) -> NDArray:
    """Move the early times to the next day, if times without a date lie only at both ends of the day."""
    known = seconds[np.isfinite(seconds)]
    if not len(known) or known.min() < 0 or known.max() >= DAY_S:
        return seconds
    wraps = np.ptp(known) > DAY_S - 600 and not (np.abs(known - DAY_S / 2) < DAY_S / 4).any()
    return seconds + DAY_S * (wraps & (seconds < DAY_S / 2))


class Calendar:
    """Dates the times of day of a log that gives only its first day. It must be shown them in order."""

    def __init__(self, day: date, hour: int | None = None) -> None:
        self._day, self._hour = day, hour

    def dated(self, clock: str) -> str:
        if not (found := re.match(r"(\d\d?):\d\d", clock)):
            return clock
        hour = int(found[1])
        if self._hour is not None:  # a small step back is a clock being set, and a large one is midnight
            self._day += timedelta(days=round((self._hour - hour) / 24))
        self._hour = hour
        return f"{self._day} {clock}"
