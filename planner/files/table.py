"""A user's table, in CSV or Parquet, with messages that point at the line at fault."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from planner.errors import InputError
from planner.files.delimited import find_header, fold, rows_below
from planner.files.numbers import decimal_marks, parse_number
from planner.files.text import decode, read_bytes

__all__ = ["Table", "read_table"]

_LIMIT_BYTES = 128 * 2**20
_LIMIT_PARQUET_CELLS = 20_000_000  # a small Parquet file can unpack to any size


class Table:
    """The columns that were asked for, under the names that were asked for."""

    def __init__(self, source: str, cells: dict[str, list[str]], places: Sequence[int], unit: str) -> None:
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

    def row(self, row: int) -> Table:
        """One row as a table, so that a fault in the others does not matter."""
        cells = {name: column[row : row + 1] for name, column in self._cells.items()}
        return Table(self._source, cells, self._places[row : row + 1], self._unit)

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

    def _column(self, name: str, may_be_blank: bool) -> list[str]:
        if name not in self and not may_be_blank:
            raise InputError(f"{self._source}: no column {name!r}")
        cells = self._cells.get(name, [""] * len(self))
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
    data = read_bytes(path, _LIMIT_BYTES)
    read = _read_parquet if data.startswith(b"PAR1") else _read_csv
    return read(data, str(path), required, optional)


def _read_csv(data: bytes, source: str, required: Collection[str], optional: Collection[str]) -> Table:
    lines = decode(data, source).split("\n")
    header = find_header(lines, [*required, *optional], source)
    positions = _find_columns(header.names, required, optional, f"{source}, line {header.line}")
    cells: dict[str, list[str]] = {name: [] for name in positions}
    places = []
    for line, row in rows_below(lines, header, source):
        places.append(line)
        for name, position in positions.items():
            cells[name].append(row[position])
    return Table(source, cells, places, "line")


def _read_parquet(data: bytes, source: str, required: Collection[str], optional: Collection[str]) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        names, rows = file.schema_arrow.names, file.metadata.num_rows
        positions = _find_columns(names, required, optional, source)
        if rows * len(positions) > _LIMIT_PARQUET_CELLS:
            raise InputError(f"{source}: more than the limit of {_LIMIT_PARQUET_CELLS:,} values")
        cells = {}
        for name, position in positions.items():
            values = file.read([names[position]]).column(0).to_pylist()
            # As text, which loses nothing of a float, both formats go through the same checks.
            cells[name] = ["" if value is None else str(value).strip() for value in values]
    except (pa.ArrowException, OSError, UnicodeDecodeError):
        raise InputError(f"{source}: this Parquet file is damaged or cut short") from None
    return Table(source, cells, range(1, rows + 1), "row")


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
            others = [found[:40] for i, found in enumerate(names) if found and i not in positions.values()]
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
