"""Times as recorders and spreadsheets write them, in seconds since 1970."""

from __future__ import annotations

import re
import warnings

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.data.importing.options import DateOrder
from planner.data.importing.report import Report
from planner.errors import InputError
from planner.files.table import Table

DAY_S = 86_400
UNDATED_S = 1e8
"""Earlier times had no date."""
_EPOCH_S = (UNDATED_S, 5e9)  # 1973 to 2128; the same span in ms, us or ns does not overlap it
_SPREADSHEET_DAYS = (30_000, 80_000)
_SPREADSHEET_1970 = 25_569

_NUMBER = re.compile(r"[+-]?[\d.,' \u00a0\u202f]+([eE][+-]?\d+)?")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)\b,?")
_HAS_DATE = re.compile(r"\d{4}(?<![.,+-]\d{4})(?<!\d{5})|\d[-/.]\w+[-/.]\d")
_CLOCK = re.compile(r"\d:\d\d|T\d{4}")
_COMPACT = re.compile(r"((?:19|20)\d{6}) ?(\d{6}(?:\.\d+)?)")
_WITHOUT_HOURS = re.compile(r"\d\d?:\d\d[.,]\d+")
# dateutil reads UTC+2 as POSIX does, two hours west, and knows no zone by a name such as EDT.
_UTC_PLUS = re.compile(r" ?(?:UTC|GMT)([+-])(\d\d?):?(\d\d)?(?: \(.*\))?$")
_ZONE_NAME = re.compile(r" (?!GMT)[A-Z]{2,3}T$")
_ZONE = re.compile(r"(Z|UTC|GMT|:\d\d(\.\d+)? ?[+-]\d\d(:?\d\d)?)$", re.IGNORECASE)


def read_times(
    table: Table,
    column: str,
    order: DateOrder | None,
    usual: DateOrder | None,
    report: Report,
    *,
    dated: bool = False,
    milliseconds: bool = False,
) -> NDArray:
    """NaN where there is none. A file without dates starts on 1 January 1970.

    `order` is the user's word on 01/02/2024, and `usual` the format's, which the dates may overrule.
    The caller may know that every time is `dated`, or that small numbers are `milliseconds`.
    """
    cells = table.words(column, default="")
    filled = [cell for cell in cells[:: len(cells) // 100 + 1] if cell]
    if _mostly(_WITHOUT_HOURS, filled):
        cause = f"the time {filled[0]!r} has lost its hours; save it from the spreadsheet as hh:mm:ss.000"
        raise InputError(f"{table.where(cells.index(filled[0]))}: {cause}")
    if not _mostly(_NUMBER, filled) or _mostly(_COMPACT, filled):
        return _past_midnight(_from_text(table, cells, order, usual, report))
    numbers = table.readings(column)
    if (seconds := _since_1970(numbers, dated)) is not None:
        return seconds
    seconds = numbers / 1000 if milliseconds else _time_of_day(numbers, report)
    if not any(table.words("date", "")) or table.words("date", "") == cells:
        return _past_midnight(seconds)
    report.guess("times that are numbers count from midnight on their date")
    return seconds + _from_text(table, ["00:00:00"] * len(table), order, usual, report)


def _mostly(pattern: re.Pattern[str], cells: list[str]) -> bool:
    return 2 * sum(bool(pattern.fullmatch(cell)) for cell in cells) > len(cells)


def _from_text(
    table: Table, cells: list[str], order: DateOrder | None, usual: DateOrder | None, report: Report
) -> NDArray:
    parts = zip(table.words("date", ""), cells, table.words("utc_offset", ""), strict=True)
    rows, stamps = pd.factorize(np.array([_joined(*each) for each in parts], dtype=object))
    order = order or _date_order(table, rows, stamps, usual)
    stamps = np.array([_year_first(stamp, order) for stamp in stamps], dtype=object)
    if not any(map(_ZONE.search, stamps)):
        report.guess("times without an offset are UTC; this only affects the day, and the match to --metar")
    seconds = _seconds(stamps, "ISO8601")
    in_words = np.flatnonzero(np.isnan(seconds) & (stamps != ""))
    seconds[in_words] = _seconds(stamps[in_words], "mixed")
    return seconds[rows]


def _since_1970(numbers: NDArray, dated: bool) -> NDArray | None:
    """None if the numbers are too small to hold a date."""
    known = np.unique(numbers[np.isfinite(numbers)])
    middle = np.median(known) if len(known) else 0
    for per_second in 1, 1e3, 1e6, 1e9:
        if _EPOCH_S[0] < middle / per_second < _EPOCH_S[1]:
            return numbers / per_second
    # Seconds since midnight can be as large, but they never come a thousandth apart.
    in_range = _SPREADSHEET_DAYS[0] < middle < _SPREADSHEET_DAYS[1]
    if in_range and (dated or (len(known) > 1 and np.median(np.diff(known)) < 1e-3)):
        return np.round((numbers - _SPREADSHEET_1970) * DAY_S, 3)
    return None if middle < _EPOCH_S[0] else np.full_like(numbers, np.nan)


def _time_of_day(numbers: NDArray, report: Report) -> NDArray:
    """Seconds, from seconds, a spreadsheet's fractions of a day, or a GPS receiver's 145800."""
    known = np.unique(numbers[np.isfinite(numbers)])
    if len(known) < 3 or known[0] < 0:
        return numbers
    if known[-1] < 1:
        return np.round(numbers * DAY_S, 3)
    # Seconds that come this often cannot pass a hundred without showing one from 60 to 99.
    skips = np.ptp(known // 100) > 0 and (known % 100 < 60).all() and np.median(np.diff(known)) < 20
    if skips and (known % 10_000 < 6000).all() and known[-1] < 240_000:
        report.guess("times such as 145800 are hours, minutes and seconds")
        return numbers // 10_000 * 3600 + numbers // 100 % 100 * 60 + numbers % 100
    return numbers


def _past_midnight(seconds: NDArray) -> NDArray:
    """A flight without dates that is in the air at both ends of the day flew from one into the next."""
    known = seconds[np.isfinite(seconds)]
    if not len(known) or known.min() < 0 or known.max() >= DAY_S:
        return seconds
    wraps = np.ptp(known) > DAY_S - 600 and not (np.abs(known - DAY_S / 2) < DAY_S / 4).any()
    return seconds + DAY_S * (wraps & (seconds < DAY_S / 2))


def _joined(date: str, time: str, offset: str) -> str:
    """One stamp, or none if it has no time of day."""
    if time.startswith("["):  # a Python list: [u'10', u'00', u'01.5']
        time = ":".join(re.sub(r"^\d\b", r"0\g<0>", part) for part in re.findall(r"[\d.]+", time))
    elif compact := _COMPACT.fullmatch(time):
        time = "T".join(compact.groups())
    time = time.removeprefix("0 days ")  # as pandas writes a duration
    if " " in time:
        time = _UTC_PLUS.sub(lambda utc: f"{utc[1]}{utc[2]:0>2}:{utc[3] or '00'}", _ZONE_NAME.sub("", time))
    if date.startswith("["):
        date = "-".join(re.findall(r"\d+", date))
    elif len(date) == 5 and date.isdigit():
        date = str(np.datetime64(int(date) - _SPREADSHEET_1970, "D"))
    if not _CLOCK.search(time):
        return ""
    if not _HAS_DATE.search(time):
        time = f"{re.sub('[ T]0?0:00.*', '', date) or '1970-01-01'} {time}"
    return re.sub(r"(?<=:\d\d),(?=\d)", ".", time) + (offset if offset[:1] in "+-" else f"+{offset}")


def _date_order(table: Table, rows: NDArray, stamps: NDArray, usual: DateOrder | None) -> DateOrder:
    dates = {index: date for index, stamp in enumerate(stamps) if (date := _YEAR_LAST.match(stamp))}
    if any(int(date[1]) > 12 or date[2] == "." for date in dates.values()):
        return "dmy"
    if any(int(date[3]) > 12 for date in dates.values()):
        return "mdy"
    for index, date in dates.items():
        if int(date[1]) != int(date[3]) and not usual:
            cause = f"the date {date[0]!r} is ambiguous; give --dates dmy or --dates mdy"
            raise InputError(f"{table.where(int(np.argmax(rows == index)))}: {cause}")
    return usual or "mdy"


def _year_first(stamp: str, order: DateOrder) -> str:
    if date := _YEAR_FIRST.match(stamp):
        year, month, day = date.groups()
    elif date := _YEAR_LAST.match(stamp):
        day, month = (date[1], date[3]) if order == "dmy" else (date[3], date[1])
        year = f"20{date[4]}"[-4:]
    else:
        return stamp
    return f"{year}-{month:0>2}-{day:0>2}{stamp[date.end() :]}"


def _seconds(stamps: NDArray, layout: str) -> NDArray:
    with warnings.catch_warnings(action="ignore"):
        times = pd.to_datetime(stamps, format=layout, utc=True, errors="coerce")
    return np.array((times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(seconds=1), dtype=float)
