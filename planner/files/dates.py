"""Dates and times as recorders and spreadsheets write them, in seconds since 1970."""

import re
import warnings
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.errors import InputError

DateOrder = Literal["dmy", "mdy"]
UNDATED_S = 1e8
"""A time with fewer seconds since 1970 than this was written without a date."""

_LATEST_S = 5e9  # from 1973 to 2128, a count of s, ms, us or ns cannot be taken for another
_SPREADSHEET_DAYS = (30_000, 80_000)  # from 1982 to 2119
_YEAR_LAST = re.compile(r"^(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)\b,?")
_CLOCK = r"\d:\d|T\d{4}|^\d{8} ?\d{6}"
_RESPELLINGS = {
    r"^(?:0 days )?(?=\d\d?:\d[^/]*$)(?!.* \d{4}$)": "1970-01-01 ",  # or pandas would put it on today
    r" (?:UTC|GMT)([+-][\d:]+).*": r"\1",  # dateutil reads UTC+2 as POSIX does, two hours west
    r" (?!GMT)[A-Z]{2,3}T$": "",  # and knows no zone by a name such as EDT
}


def parse_stamps(
    stamps: Sequence[str],
    where: Callable[[int], str],
    order: DateOrder | None = None,
    usual: DateOrder | None = None,
) -> NDArray[np.float64]:
    """Each stamp's seconds, or NaN if it has no time of day. One without a date is on 1 January 1970.

    `order` is how the user says to read 01/02/2024. Without it the dates themselves decide, or else what is
    `usual` for the file's format. `where` gives the start of a message about a row.
    """
    rows, distinct = pd.factorize(pd.Series(stamps, dtype=object))
    dates = {at: date for at, stamp in enumerate(distinct) if (date := _YEAR_LAST.match(stamp))}
    if any(int(date[1]) > 12 or date[2] == "." for date in dates.values()):
        usual = "dmy"
    elif any(int(date[3]) > 12 for date in dates.values()):
        usual = "mdy"
    for at, date in dates.items() if not (order or usual) else ():
        if int(date[1]) != int(date[3]):
            cause = (
                f"the date {date[0]!r} is ambiguous; write its year first, or import with --dates dmy or mdy"
            )
            raise InputError(f"{where(int(np.argmax(rows == at)))}: {cause}")
    # With the year first, pandas cannot swap day and month row by row, and is forty times as quick.
    month, day = (3, 1) if (order or usual) == "dmy" else (1, 3)
    text = distinct.str.replace(_YEAR_LAST, lambda d: f"{f'20{d[4]}'[-4:]}-{d[month]}-{d[day]}", regex=True)
    for written, respelt in _RESPELLINGS.items():
        text = text.str.replace(written, respelt, regex=True)
    with warnings.catch_warnings(action="ignore"):
        times = pd.to_datetime(
            text.where(text.str.contains(_CLOCK)), format="mixed", utc=True, errors="coerce"
        )
    return np.array((times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(seconds=1), dtype=float)[rows]


def are_spreadsheet_days(numbers: NDArray, dated: bool) -> bool:
    """Whether distinct, sorted `numbers` count days since 1900. The caller may know that they are `dated`."""
    if not len(numbers) or not _SPREADSHEET_DAYS[0] < np.median(numbers) < _SPREADSHEET_DAYS[1]:
        return False
    # Seconds since midnight can be as large, but seldom come under a thousandth apart.
    return dated or bool(len(numbers) > 1 and np.median(np.diff(numbers)) < 0.9e-3)


def ticks_a_second(count: float) -> float | None:
    """1, 1e3, 1e6 or 1e9 for a time since 1970 in s, ms, us or ns. None for any other number."""
    return next((ticks for ticks in (1, 1e3, 1e6, 1e9) if UNDATED_S < count / ticks < _LATEST_S), None)
