"""Turn the bytes of one scene file into rows of numbers.

Files as TrajAir wrote them go through `scanner`. Any other goes through a slow reader that takes what
editors and spreadsheets save, and that can name the line at fault.
"""

from __future__ import annotations

import csv
import re

import numpy as np
from numpy.typing import NDArray

from planner.data.scanner import gather, order_by_aircraft, scan
from planner.errors import InputError
from planner.files.table import Table
from planner.files.text import decode

COLUMNS = ("frame", "aircraft", "x", "y", "z", "wind_x", "wind_y")
TITLE_LINES = 50

# The largest size of each column. Past these, the units are wrong or float64 drops digits.
_LARGEST = np.array([2.0**53, 2.0**53, 500, 500, 50, 200, 200])
_EXPECTED = ("a whole number",) * 2 + ("in km",) * 3 + ("in m/s",) * 2
_SEPARATORS = (";", "\t", "|", " ", ",")
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?[\d.,]*\d\.?([eE][-+]?\d+)?")
# What pandas writes over unnamed columns, which would pass for a sample.
_NUMBERED_HEADER = re.compile(rb"0\W1\W2\W3\W4\W5\W6(?=[\r\n])")
# In the order of COLUMNS, without case or punctuation: `Aircraft ID`, `x (km)`.
_HEADINGS = (
    "frame(id)?",
    "(aircraft|agent)(id)?|id",
    "x(km)?",
    "y(km)?",
    "z(km)?",
    "windx(ms)?",
    "windy(ms)?",
)


def parse_rows(data: bytes, source: str) -> NDArray[np.float64]:
    """A scene's samples, (7, N) in the order of COLUMNS, sorted by aircraft and frame, without repeats."""
    if header := _NUMBERED_HEADER.match(data):
        data = data[header.end() :]
    rows = _read_plain(data)
    return _read_carefully(data, source) if rows is None else rows


def _read_plain(data: bytes) -> NDArray[np.float64] | None:
    rows = scan(data)
    if rows is None:
        return None
    columns, order = np.empty(rows.shape[::-1]), np.empty(len(rows) + 1, np.intp)
    # A file is in order of frame as a rule, which saves most of the sorting.
    if order_by_aircraft(rows, order) and gather(rows, order, _LARGEST, columns):
        return columns
    return columns if gather(rows, np.lexsort(rows.T[:2]), _LARGEST, columns) else None


def _wrong(rows: NDArray) -> NDArray[np.bool_]:
    wrong = ~(np.abs(rows) <= _LARGEST[:, None])
    wrong[:2] |= rows[:2] != np.floor(rows[:2])
    return wrong


def _same_second(rows: NDArray) -> NDArray[np.bool_]:
    """Whether each sorted row but the first has the frame and aircraft of the one before."""
    return (rows[:2, 1:] == rows[:2, :-1]).all(axis=0)


def _read_carefully(data: bytes, source: str) -> NDArray[np.float64]:
    table = _table(decode(data, source).split("\n"), source)
    rows = np.array([table.numbers(name) for name in COLUMNS])
    if len(faults := np.argwhere(_wrong(rows).T)):
        row, column = faults[0]
        cause = f"{COLUMNS[column]} is {rows[column, row]:g}, but must be {_EXPECTED[column]}"
        raise InputError(f"{table.where(row)}: {cause}")
    order = np.lexsort(rows[:2])
    rows = rows.take(order, axis=1)
    repeats = np.flatnonzero(_same_second(rows)) + 1
    for row in repeats:
        if (rows[:, row] != rows[:, row - 1]).any():
            frame, aircraft = rows[:2, row]
            cause = f"aircraft {aircraft:.0f} already has a different sample for frame {frame:.0f}"
            raise InputError(f"{table.where(order[row])}: {cause}")
    return np.delete(rows, repeats, axis=1)


def _table(lines: list[str], source: str) -> Table:
    written = [
        (number, line)
        for number, line in enumerate(lines, start=1)
        if line.strip(',;|" \t') and not re.match(r'\s*"?#(?![A-Z/0]+[!?]|N/A)', line)
    ]
    first, separator = _first_sample(written, source)
    header = _cells(written[first - 1][1], separator) if first else []
    named = _named_positions(header, f"{source}, line {written[first - 1][0]}") if header else None
    positions, width = (named, len(header)) if named else (range(len(COLUMNS)), len(COLUMNS))
    cells: dict[str, list[str]] = {name: [] for name in COLUMNS}
    places = []
    for number, line in written[first:]:
        row = _cells(line, separator)
        if row == header:
            continue
        if len(row) != width and not (named and max(named) < len(row) < width and separator != " "):
            expected = " ".join(header if named else COLUMNS)
            raise InputError(f"{source}, line {number}: {len(row)} values, but a row has {width}: {expected}")
        places.append(number)
        for name, position in zip(COLUMNS, positions, strict=True):
            cells[name].append(row[position])
    return Table(source, cells, places, "line")


def _first_sample(written: list[tuple[int, str]], source: str) -> tuple[int, str]:
    """The index of the first line that is no title or header, and its separator."""
    for index, (_, line) in enumerate(written[:TITLE_LINES]):
        numeric = {each: [bool(_NUMBER.fullmatch(c)) for c in _cells(line, each)] for each in _SEPARATORS}
        separator = max(numeric, key=lambda each: sum(numeric[each]))
        # A damaged first row is still mostly numbers, and must not pass for a title.
        if 2 * sum(numeric[separator]) > len(numeric[separator]):
            return index, separator
    for number, line in written:
        # A header with nothing under it is an empty scene.
        if not re.match(r"\W*frame\b.*wind", line, re.IGNORECASE):
            raise InputError(f"{source}, line {number}: {line[:40]!r} is not a row of {' '.join(COLUMNS)}")
    return len(written), " "


def _named_positions(header: list[str], where: str) -> list[int] | None:
    """Where a header puts each of COLUMNS; None if it is a title, or leaves them in their usual order."""
    names = [re.sub("[^a-z]", "", name.lower()) for name in header]
    found = [[i for i, name in enumerate(names) if re.fullmatch(heading, name)] for heading in _HEADINGS]
    if all(len(places) == 1 for places in found):
        return [places[0] for places in found]
    if len(header) == len(COLUMNS) and any(places not in ([], [i]) for i, places in enumerate(found)):
        raise InputError(f"{where}: a header in another order must name each of {', '.join(COLUMNS)}")
    return None


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = " ".join(line.split())
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return [line]
    while cells and not cells[-1].strip():
        cells.pop()
    return [cell.strip() for cell in cells]
