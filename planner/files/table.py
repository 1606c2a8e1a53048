"""A user's table, in CSV or Parquet, with messages that point at the line at fault."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from difflib import get_close_matches
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from planner.errors import InputError
from planner.files.delimited import Header, find_header, fold, rows_below
from planner.files.numbers import AmbiguousNumberError, decimal_marks, parse_number, parse_reading
from planner.files.text import decode, read_bytes

__all__ = ["Table", "read_table"]

PARQUET_MARK = b"PAR1"
Chooser = Callable[[list[str], str], dict[str, int]]
"""From a header's names and its place, for messages, to the position of each wanted column."""

_LIMIT_BYTES = 128 * 2**20
_LIMIT_PARQUET_CELLS = 20_000_000  # a small Parquet file can unpack to any size
_NO_VALUE = ("NA", "NULL")  # how R and databases write a blank


class Table:
    """The columns that were asked for, under the names that were asked for."""

    def __init__(
        self,
        source: str,
        cells: dict[str, list[str]],
        places: Sequence[int],
        unit: str,
        ignored: Sequence[str] = (),
    ) -> None:
        self.ignored = ignored
        """The names of the file's other columns."""
        self._source = source
        self._cells = cells
        self._places = places
        self._unit = unit

    def __len__(self) -> int:
        return len(self._places)

    def __contains__(self, name: str) -> bool:
        return name in self._cells

    def where(self, row: int) -> str:
        """The start of a message about a row, counted from 0: `starts.csv, line 7`."""
        return f"{self._source}, {self._unit} {self._places[row]}"

    def take(self, rows: Sequence[int]) -> Table:
        """Some rows as a table, so that a fault in the others does not matter."""
        cells = {name: [column[row] for row in rows] for name, column in self._cells.items()}
        part = Table(self._source, cells, [self._places[row] for row in rows], self._unit, self.ignored)
        part._decimal_marks = self._decimal_marks
        return part

    def edited(self, name: str, edit: Callable[[str], str]) -> Table:
        """The table with each cell of one column passed through `edit`."""
        cells = self._cells | {name: list(map(edit, self._cells[name]))}
        return Table(self._source, cells, self._places, self._unit, self.ignored)

    def words(self, name: str, default: str | None = None) -> list[str]:
        """A column's text. A blank cell or an absent column takes `default`, if there is one."""
        return [cell or default or "" for cell in self._column(name, may_be_blank=default is not None)]

    def numbers(self, name: str, default: float | None = None) -> NDArray[np.float64]:
        """A column's finite numbers. A blank cell or an absent column takes `default`, if there is one."""
        cells = self._column(name, may_be_blank=default is not None)
        plain = self._plain_numbers(cells)
        if plain is not None:
            return plain
        numbers = [self._number(name, row) if cell else default for row, cell in enumerate(cells)]
        return np.array(numbers, dtype=np.float64)

    def readings(self, name: str) -> NDArray[np.float64]:
        """A column of a recording: NaN for whatever is no number. Only an ambiguous number is refused."""
        cells = self._column(name, may_be_blank=True)
        filled = [row for row, cell in enumerate(cells) if cell]
        numbers = np.full(len(self), np.nan)
        plain = self._plain_numbers([cells[row] for row in filled])
        if plain is not None and (self._decimal_marks or "." not in "".join(cells)):
            numbers[filled] = plain
            return numbers
        known: dict[str, float] = {}
        for row in filled:
            if (cell := cells[row]) not in known:
                try:
                    known[cell] = parse_reading(cell, self._decimal_marks)
                except AmbiguousNumberError as cause:
                    raise InputError(f"{self.where(row)}: {name} {cell!r} {cause}") from None
                except ValueError:
                    known[cell] = np.nan
            numbers[row] = known[cell]
        return np.where(np.isfinite(numbers), numbers, np.nan)

    def _column(self, name: str, may_be_blank: bool) -> list[str]:
        if name not in self and not may_be_blank:
            raise InputError(f"{self._source}: no column {name!r}")
        cells = self._cells.get(name, [""] * len(self))
        if may_be_blank and any(word in cells for word in _NO_VALUE):
            return ["" if cell in _NO_VALUE else cell for cell in cells]
        if not may_be_blank and "" in cells:
            raise InputError(f"{self.where(cells.index(''))}: {name} is blank")
        return cells

    def _plain_numbers(self, cells: list[str]) -> NDArray[np.float64] | None:
        """The quick way, for a full column of numbers as programs write them."""
        text = "".join(cells)
        if self._decimal_marks == {","} and "." not in text:
            cells = [cell.replace(",", ".") for cell in cells]
        elif "," in self._decimal_marks:
            return None
        if "_" in text:  # float() reads 1_0 as 10
            return None
        try:
            numbers = np.array(cells, dtype=np.float64)
        except ValueError:
            return None
        return numbers if np.isfinite(numbers).all() else None

    def _number(self, name: str, row: int) -> float:
        cell = self._cells[name][row]
        try:
            number = parse_number(cell, self._decimal_marks)
        except ValueError as cause:
            raise InputError(f"{self.where(row)}: {name} {cell[:40]!r} {cause}") from None
        if not math.isfinite(number):
            raise InputError(f"{self.where(row)}: {name} {cell[:40]!r} is too large")
        return number

    @cached_property
    def _decimal_marks(self) -> set[str]:
        return decimal_marks(list(chain.from_iterable(self._cells.values())))


def read_table(path: str | Path, required: Collection[str], optional: Collection[str] = ()) -> Table:
    """Read the named columns of a CSV or Parquet file of up to 128 MB, and ignore its others."""
    data, source = read_bytes(path, _LIMIT_BYTES), str(path)

    def choose(names: list[str], where: str) -> dict[str, int]:
        return _find_columns(names, required, optional, where)

    if data.startswith(PARQUET_MARK):
        return parquet_table(data, source, choose)
    lines = decode(data, source).split("\n")
    header = find_header(lines, [*required, *optional], source)
    return text_table(rows_below(lines, header, source), header, source, choose)


def text_table(rows: Iterable[tuple[int, list[str]]], header: Header, source: str, choose: Chooser) -> Table:
    positions = choose(header.names, f"{source}, line {header.line}")
    cells: dict[str, list[str]] = {name: [] for name in positions}
    places = []
    for line, row in rows:
        places.append(line)
        for name, position in positions.items():
            cells[name].append(row[position])
    return Table(source, cells, places, "line", _others(header.names, positions))


def parquet_table(data: bytes, source: str, choose: Chooser) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        names, rows = file.schema_arrow.names, file.metadata.num_rows
        positions = choose(names, source)
        if rows * len(positions) > _LIMIT_PARQUET_CELLS:
            raise InputError(f"{source}: more than the limit of {_LIMIT_PARQUET_CELLS:,} values")
        cells = {}
        for name, position in positions.items():
            column = file.read([names[position]]).column(0)
            if pa.types.is_timestamp(column.type):  # many times quicker than a datetime for each row
                column = column.cast(pa.timestamp(column.type.unit, column.type.tz and "UTC")).cast("string")
            # As text, which loses nothing of a float, both formats go through the same checks.
            cells[name] = ["" if value is None else str(value).strip() for value in column.to_pylist()]
    except (pa.ArrowException, OSError, UnicodeDecodeError):
        raise InputError(f"{source}: this Parquet file is damaged or cut short") from None
    return Table(source, cells, range(1, rows + 1), "row", _others(names, positions))


def _others(names: list[str], positions: dict[str, int]) -> list[str]:
    return [name for position, name in enumerate(names) if name and position not in positions.values()]


def _find_columns(
    names: list[str], required: Collection[str], optional: Collection[str], where: str
) -> dict[str, int]:
    """The position among `names` of each wanted column that is there. An exact spelling wins."""
    wanted = [*required, *optional]
    positions = {}
    for name in wanted:
        matches = [i for i, found in enumerate(names) if found == name] or [
            i for i, found in enumerate(names) if fold(found) == fold(name) and found not in wanted
        ]
        if len(matches) > 1:
            raise InputError(f"{where}: {len(matches)} columns are named {name!r}")
        if matches:
            positions[name] = matches[0]
    for name in required:
        if name not in positions:
            others = [found[:40] for found in _others(names, positions)]
            raise InputError(f"{where}: no column {name!r}; {_advice(name, others, required)}")
    return positions


def _advice(missing: str, others: list[str], required: Collection[str]) -> str:
    with_unit = [name for name in others if fold(name).startswith(fold(missing) + "_")]
    by_folded = {fold(name): name for name in others}
    similar = with_unit or [by_folded[name] for name in get_close_matches(fold(missing), by_folded)]
    if similar:
        return f"did you mean {similar[0]!r}?"
    needed = f"the header must name {', '.join(required)}"
    return f"{needed}, and has {', '.join(others[:12])}" if others else needed
