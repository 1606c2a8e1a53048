"""Turn the bytes of one scene file into rows of numbers.

Arrow reads the files that are as TrajAir wrote them. Any other is read as a user's table, which is
slower, takes what editors and spreadsheets save, and can name the line at fault.
"""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from planner.errors import InputError
from planner.files.delimited import HEADER_WITHIN_LINES, Header, find_header, rows_below
from planner.files.table import Table, bare, text_table
from planner.files.text import decode

COLUMNS = ("frame", "aircraft", "x", "y", "z", "wind_x", "wind_y")

_UNITS = (None, None, "km", "km", "km", "m/s", "m/s")
# The largest size of each column. Past these, the units are wrong or float64 drops digits.
_LARGEST = np.array([2.0**53, 2.0**53, 500, 500, 50, 200, 200])
_AS_TRAJAIR = (
    csv.ReadOptions(column_names=COLUMNS, use_threads=False),
    csv.ParseOptions(delimiter=" "),
    csv.ConvertOptions(column_types=dict.fromkeys(COLUMNS, pa.float64())),
)
# What pandas writes over unnamed columns, which would pass for a sample.
_NUMBERED_HEADER = re.compile(rb"\A0\W1\W2\W3\W4\W5\W6(?=[\r\n])")
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?\.?\d[\d.]*([eE][-+]?\d+)?")


def parse_rows(data: bytes, source: str) -> NDArray[np.float64]:
    """A scene's samples, (7, N) in the order of COLUMNS, sorted by aircraft and frame, without repeats."""
    data = _NUMBERED_HEADER.sub(b"", data, count=1)
    with suppress(pa.ArrowInvalid):
        rows = np.array([column.to_numpy() for column in csv.read_csv(pa.BufferReader(data), *_AS_TRAJAIR)])
        rows = rows.take(np.lexsort(rows[:2]), axis=1)
        if not _wrong(rows).any() and not len(_repeats(rows)):
            return rows
    table = _table(decode(data, source).split("\n"), source)
    rows = np.array([table.numbers(name, unit=unit) for name, unit in zip(COLUMNS, _UNITS, strict=True)])
    for row, column in np.argwhere(_wrong(rows).T):
        wanted = f"in {_UNITS[column]}" if _UNITS[column] else "a whole number"
        cause = f"{COLUMNS[column]} is {rows[column, row]:g}, but must be {wanted}"
        raise InputError(f"{table.where(row)}: {cause}")
    order = np.lexsort(rows[:2])
    rows = rows.take(order, axis=1)
    repeats = _repeats(rows)
    for row in repeats[(rows[:, repeats] != rows[:, repeats - 1]).any(axis=0)]:
        cause = f"aircraft {rows[1, row]:.0f} already has a different sample for frame {rows[0, row]:.0f}"
        raise InputError(f"{table.where(order[row])}: {cause}")
    return np.delete(rows, repeats, axis=1)


def _wrong(rows: NDArray) -> NDArray[np.bool_]:
    """(7, N): the values that are too large, no number, or not whole where they must be."""
    wrong = ~(np.abs(rows) <= _LARGEST[:, None])
    wrong[:2] |= rows[:2] != np.floor(rows[:2])
    return wrong


def _repeats(rows: NDArray) -> NDArray[np.intp]:
    """The indices of the sorted rows that have the frame and aircraft of the one before."""
    return np.flatnonzero((rows[:2, 1:] == rows[:2, :-1]).all(axis=0)) + 1


def _table(lines: list[str], source: str) -> Table:
    """Read the lines by the file's header if that names every column, and otherwise in the usual order."""
    first = next((at for at, line in enumerate(lines[:HEADER_WITHIN_LINES]) if _is_sample(line)), len(lines))
    sample = re.sub(r"\s*,\s+", ",", "".join(lines[first : first + 1]).strip())
    header = Header(first, next((each for each in ";\t| ," if each in sample), " "), list(COLUMNS))
    if "".join(lines[:first]).strip("# \t"):
        stated = find_header(lines[: first + 1], COLUMNS, source, _column_meant)
        meant, where = list(map(_column_meant, stated.names)), f"{source}, line {stated.line}"
        if all(meant.count(name) == 1 for name in COLUMNS):
            header = stated
        elif not sample:
            raise InputError(f"{where}: {lines[stated.line - 1][:40]!r} is not a row of {' '.join(COLUMNS)}")
        elif len(meant) == len(COLUMNS):
            if any(name in COLUMNS and name != usual for name, usual in zip(meant, COLUMNS, strict=True)):
                raise InputError(f"{where}: a header in another order must name each of {', '.join(COLUMNS)}")
            header = header._replace(names=stated.names)  # for their units
    meant = list(map(_column_meant, header.names))
    positions = {name: meant.index(name) if name in meant else at for at, name in enumerate(COLUMNS)}
    return text_table(rows_below(lines, header, source), header, source, positions)


def _is_sample(line: str) -> bool:
    """Whether a line is mostly numbers. So a damaged first row does not pass for a title."""
    cells = re.findall(r'[^\s,;|"]+', line)
    return 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > len(cells) and cells[0] != "#"


def _column_meant(heading: str) -> str:
    name = re.sub("(?<=.)_?id$", "", bare(heading))
    return {"agent": "aircraft", "id": "aircraft", "windx": "wind_x", "windy": "wind_y"}.get(name, name)
