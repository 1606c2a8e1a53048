"""A user's table, in CSV, Parquet or JSON, with messages that point at the line at fault.

`read_table` does it all in one call. A reader that must see the header before it can say which columns it
wants calls `open_table`. Every cell is held as text, so that all formats go through the same checks.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from planner.errors import DamagedFileError, InputError
from planner.files.delimited import Header, find_header, fold, rows_below
from planner.files.numbers import AmbiguousNumberError, decimal_marks, parse_number
from planner.files.text import decode, read_bytes
from planner.units import convert, split_unit

PARQUET_MARK = b"PAR1"
LIMIT_BYTES = 128 * 2**20
_LIMIT_PARQUET_CELLS = 20_000_000  # a small Parquet file can unpack to any size
_NO_VALUE = ("NA", "NULL")  # how R and databases write a blank
JSON_SPACE = r"(?:\s|(?://|#).*+)*+"  # people write comments too
_BETWEEN_RECORDS = r"(?:[\s,\[\]]|(?://|#).*+)*+"  # as that, and the punctuation of a list
_JSON = re.compile(_BETWEEN_RECORDS + r'\{\s*"')


@dataclass
class Table:
    """The columns that were asked for, under the names that were asked for."""

    source: str
    cells: dict[str, list[str]]
    places: Sequence[int]
    """The number by which a message names each row."""
    place_name: str
    """What `places` count, such as `line`."""
    header: Sequence[str]
    positions: dict[str, int]
    """Where in the `header` each column stands."""

    def __len__(self) -> int:
        return len(self.places)

    def __contains__(self, name: str) -> bool:
        return name in self.cells

    @property
    def ignored(self) -> list[str]:
        """The names of the file's other columns."""
        return [name for at, name in enumerate(self.header) if name and at not in self.positions.values()]

    def heading(self, name: str) -> str:
        """A column's name as the file writes it."""
        return self.header[self.positions[name]] if name in self.positions else name

    def where(self, row: int | np.integer) -> str:
        """The start of a message about a row, counted from 0: `starts.csv, line 7`."""
        return f"{self.source}, {self.place_name} {self.places[int(row)]}"

    def take(self, rows: Sequence[int]) -> Table:
        """Some rows as a table, so that a fault in the others does not matter."""
        cells = {name: [column[row] for row in rows] for name, column in self.cells.items()}
        part = replace(self, cells=cells, places=[self.places[row] for row in rows])
        part._decimal_marks = self._decimal_marks
        return part

    def edited(self, name: str, edit: Callable[[str], str]) -> Table:
        """The table with each cell of one column passed through `edit`."""
        return replace(self, cells=self.cells | {name: list(map(edit, self.cells[name]))})

    def with_column(self, name: str, heading: str, cells: list[str]) -> Table:
        """The table with one more column, or with another in the place of the one of that `name`."""
        positions = self.positions | {name: len(self.header)}
        return replace(
            self, cells=self.cells | {name: cells}, header=[*self.header, heading], positions=positions
        )

    def words(self, name: str, default: str | None = None) -> list[str]:
        """A column's text. A blank cell or an absent column takes `default`, if there is one."""
        if default is not None:
            cells = self.cells.get(name, [""] * len(self))
            return [cell if cell and cell not in _NO_VALUE else default for cell in cells]
        if name not in self:
            raise InputError(f"{self.source}: no column {name!r}")
        if "" in self.cells[name]:
            raise InputError(f"{self.where(self.cells[name].index(''))}: {name} is blank")
        return list(self.cells[name])

    def numbers(self, name: str, default: float | None = None, unit: str | None = None) -> NDArray:
        """A column's finite numbers, converted to `unit` if its heading has one. `default` is as above."""
        numbers = self._parse(name, self.words(name, None if default is None else ""), unit, recorded=False)
        for row in np.flatnonzero(np.isinf(numbers)):
            raise InputError(f"{self.where(row)}: {name} {self.cells[name][row][:40]!r} is too large")
        return numbers if default is None else np.where(np.isnan(numbers), default, numbers)

    def readings(self, name: str, unit: str | None = None) -> NDArray:
        """As `numbers`, for a recorder's log, in which whatever is no number becomes NaN unless ambiguous."""
        numbers = self._parse(name, self.words(name, default=""), unit, recorded=True)
        return np.where(np.isinf(numbers), np.nan, numbers)

    def _parse(self, name: str, cells: list[str], unit: str | None, recorded: bool) -> NDArray[np.float64]:
        def number(cell: str) -> float:
            try:
                return parse_number(cell, self._decimal_marks, recorded=recorded) if cell else np.nan
            except ValueError as cause:
                if recorded and not isinstance(cause, AmbiguousNumberError):
                    return np.nan
                raise InputError(f"{self.where(cells.index(cell))}: {name} {cell[:40]!r} {cause}") from None

        numbers = None
        if self._decimal_marks == {"."} and not "".join(cells).strip("0123456789.+-e"):
            with suppress(ValueError):  # the quick way, for numbers as programs write them
                numbers = np.array(cells, dtype=np.float64)
        if numbers is None:
            known = {cell: number(cell) for cell in dict.fromkeys(cells)}
            numbers = np.array([known[cell] for cell in cells], dtype=np.float64)
        stated = split_unit(self.heading(name))[1]
        try:
            return convert(numbers, stated, unit) if unit and stated else numbers
        except ValueError as cause:
            raise InputError(f"{self.source}: in the column {self.heading(name)!r}, {cause}") from None

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """Point or comma is judged by all the columns, as one alone may not tell."""
        return decimal_marks(list(chain.from_iterable(self.cells.values())))


class TableFile(NamedTuple):
    """A table whose header has been found, and whose rows are yet to be read."""

    header: list[str]
    where: str
    """The start of a message about the header."""
    read: Callable[[dict[str, int]], Table]
    """Given a name and a position for each column that is wanted, it reads those."""

    def select(self, required: Collection[str], optional: Collection[str] = ()) -> Table:
        """Read the columns of these names, however the header spells them."""
        return self.read(_find_columns(required, optional, self.header, self.where))


def bare(name: str) -> str:
    """A column's name without its unit, folded: `Wind X (kt)` is `wind_x`."""
    return fold(split_unit(name)[0])


def read_table(path: str | Path, required: Collection[str], optional: Collection[str] = ()) -> Table:
    """Read the named columns of a file of up to 128 MiB, and ignore its others."""
    file = open_table(read_bytes(path, LIMIT_BYTES), str(path), [*required, *optional])
    return file.select(required, optional)


def parse_roles(data: bytes, source: str, roles: Mapping[str, str]) -> Table:
    """Read a column for each role. `roles` lists each one's names, parted by spaces and the best first."""
    known = " ".join(roles.values()).split()
    file = open_table(data, source, known)
    found = _find_columns((), known, file.header, file.where)
    best = {role: next(filter(found.__contains__, names.split()), None) for role, names in roles.items()}
    return file.read({role: found[name] for role, name in best.items() if name})


def open_table(data: bytes, source: str, likely: Collection[str]) -> TableFile:
    """Open a table in any format. In a text, the header is the line that has most of the `likely` names."""
    if data.startswith(PARQUET_MARK):
        return open_parquet(data, source)
    if _JSON.match(text := decode(data, source)):
        records, places = zip(*json_values(text, source, _BETWEEN_RECORDS), strict=True)
        for record, line in zip(records, places, strict=True):
            if not isinstance(record, dict):
                raise InputError(f"{source}, line {line}: each row must be one whole JSON object")
        return open_records(records, places, "line", source)
    lines = text.split("\n")
    header = find_header(lines, likely, source, bare)
    return TableFile(
        header.names,
        f"{source}, line {header.line}",
        lambda positions: text_table(rows_below(lines, header, source), header, source, positions),
    )


def text_table(
    rows: Iterable[tuple[int, list[str]]], header: Header, source: str, positions: dict[str, int]
) -> Table:
    """A table of some columns of `rows`, which each come with the number of their line."""
    cells: dict[str, list[str]] = {name: [] for name in positions}
    places = []
    for line, row in rows:
        places.append(line)
        for name, position in positions.items():
            cells[name].append(row[position])
    return Table(source, cells, places, "line", header.names, positions)


def open_parquet(data: bytes, source: str) -> TableFile:
    import pyarrow as pa
    import pyarrow.parquet as pq

    @contextmanager
    def refusing_damage() -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, UnicodeDecodeError):
            raise DamagedFileError(f"{source}: this Parquet file is damaged or cut short") from None

    with refusing_damage():
        file = pq.ParquetFile(pa.BufferReader(data))
        names, rows = file.schema_arrow.names, file.metadata.num_rows

    @refusing_damage()
    def read(positions: dict[str, int]) -> Table:
        if rows * len(positions) > _LIMIT_PARQUET_CELLS:
            raise InputError(f"{source}: more than the limit of {_LIMIT_PARQUET_CELLS:,} values")
        cells = {}
        for name, position in positions.items():
            column = file.read([names[position]]).column(0)
            if pa.types.is_timestamp(column.type):  # many times quicker than a datetime for each row
                column = column.cast(pa.timestamp(column.type.unit, column.type.tz and "UTC")).cast("string")
            cells[name] = list(map(_as_cell, column.to_pylist()))
        return Table(source, cells, range(1, rows + 1), "row", names, positions)

    return TableFile(names, source, read)


def open_records(
    records: Sequence[Mapping[str, object]], places: Sequence[int], place_name: str, source: str
) -> TableFile:
    """Open a table whose rows are dicts. `places` and `place_name` are as in a `Table`."""
    names = list(dict.fromkeys(chain.from_iterable(records)))

    def read(positions: dict[str, int]) -> Table:
        cells = {name: [_as_cell(each.get(names[at])) for each in records] for name, at in positions.items()}
        return Table(source, cells, places, place_name, names, positions)

    return TableFile(names, source, read)


def json_values(text: str, source: str, between: str = JSON_SPACE) -> Iterator[tuple[Any, int]]:
    """Each of the values that follow each other, as in JSON Lines, and the line on which it begins.

    Whatever matches the pattern `between` is skipped before each.
    """
    decoder, gap, text = json.JSONDecoder(), re.compile(between), text.rstrip()
    line, start, end = 1, 0, 0
    while (skipped := gap.match(text, end)) and skipped.end() < len(text):
        line, start = line + text.count("\n", start, skipped.end()), skipped.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            begun = f", in the value that begins on line {line}" if line < error.lineno else ""
            raise DamagedFileError(f"{source}, line {error.lineno}: not JSON: {error.msg}{begun}") from None
        except (RecursionError, ValueError):
            raise InputError(
                f"{source}, line {line}: this JSON is too deep, or has a number too long"
            ) from None
        yield value, line


def _as_cell(value: object) -> str:
    """A value as text, which loses nothing of a float."""
    return "" if value is None else str(value).strip()


def _find_columns(
    required: Collection[str], optional: Collection[str], names: list[str], where: str
) -> dict[str, int]:
    """The position among `names` of each wanted column that is there. The closest spelling wins."""
    positions: dict[str, int] = {}
    # A column whose name is exactly a wanted one is not free to stand for another.
    free = {at: found for at, found in enumerate(names) if found not in (*required, *optional)}
    for name in (*required, *optional):
        matches = (
            [at for at, found in enumerate(names) if found == name]
            or [at for at, found in free.items() if fold(found) == fold(name)]
            or [at for at, found in free.items() if bare(found) == fold(name)]
        )
        if len(matches) > 1:
            raise InputError(f"{where}: {len(matches)} columns are named {name!r}")
        if matches:
            positions[name] = matches[0]
        elif name in required:
            others = {fold(found): found[:40] for found in free.values() if found}
            near = [found for found in others if found.startswith(f"{fold(name)}_")]
            near += get_close_matches(fold(name), others)
            needed = f"the header must name {', '.join(required)}, and has {', '.join(names[:12])[:200]}"
            advice = f"did you mean {others[near[0]]!r}?" if near else needed
            raise InputError(f"{where}: no column {name!r}; {advice}")
    return positions
