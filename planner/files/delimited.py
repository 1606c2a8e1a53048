"""Finds the header and the separator of a CSV-like text, and splits it into rows."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from statistics import median_low
from typing import TYPE_CHECKING

from planner.errors import InputError

if TYPE_CHECKING:
    from _csv import Reader

__all__ = ["Header", "find_header", "fold", "rows_below", "rows_of_log"]

_HEADER_WITHIN_LINES = 200
_CELL_LINES = 20
_SEPARATORS = ",;\t| "
_DECLARED_SEPARATOR = re.compile(r'"?sep=(.)"?[,;\t ]*', re.IGNORECASE)
# A spreadsheet's broken cells (#N/A, #DIV/0!, ####) start with the same sign, and must not vanish.
_COMMENT = re.compile(r"//|#(?!N/A|[A-Z/0]+[!?]|#+$)")


@dataclass(frozen=True)
class Header:
    line: int  # counted from 1
    separator: str
    names: list[str]


def fold(name: str) -> str:
    """A column's name without the differences that mean nothing: `Wind X` is `wind_x`."""
    return re.sub(r"[\s_-]+", "_", name.strip()).casefold()


def find_header(
    lines: list[str], wanted: Collection[str], source: str, spelling: Callable[[str], str] = fold
) -> Header:
    """The line and the separator that name the most `wanted` columns, in the same `spelling`."""
    separators = _SEPARATORS
    candidates = []
    for number, line in enumerate(lines[:_HEADER_WITHIN_LINES], start=1):
        if declared := _DECLARED_SEPARATOR.fullmatch(line):
            separators = declared[1]
            continue
        for separator in separators:
            # numpy.savetxt writes its header as a comment.
            if names := _split(line.lstrip("# "), separator):
                candidates.append(Header(number, separator, names))
    if not candidates:
        raise InputError(f"{source}: the file is empty")
    folded = {spelling(name) for name in wanted}

    def merit(header: Header) -> tuple[int, bool, bool, int]:
        # A title or a comment may mention the columns too, but the rows below it are not its rows.
        below = (_split(line, header.separator) for line in lines[header.line : header.line + 20])
        first_row = next(filter(None, below), [])
        heads_numbers = any(re.fullmatch(r"\W?[\d.,]*\d([eE].?\d+)?", cell) for cell in first_row)
        return (
            len(folded.intersection(map(spelling, header.names))),
            not lines[header.line - 1].lstrip().startswith("#"),
            heads_numbers,
            -abs(len(first_row) - len(header.names)),
        )

    return max(candidates, key=merit)


def rows_below(lines: list[str], header: Header, source: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's line and its cells, one for each of the header's names. Blank rows are left out."""
    width = len(header.names)
    reader = _reader(lines[header.line :], header.separator)
    next_line = header.line + 1
    try:
        for row in reader:
            line, next_line = next_line, header.line + reader.line_num + 1
            cells = _trimmed(row)
            if not cells or cells == header.names:
                continue
            if next_line > line + 1 and '"' not in lines[next_line - 2]:
                raise InputError(f"{source}, line {line}: a quotation mark is never closed")
            if _COMMENT.match(cells[0]):
                continue
            # Between spaces an empty cell leaves no trace, so a short row could mean anything.
            if len(cells) > width or (len(cells) < width and header.separator == " "):
                cause = f"{len(cells)} values under a header of {width} columns"
                if header.separator == ",":
                    cause += "; with decimal commas, separate the columns by semicolons"
                raise InputError(f"{source}, line {line}: {cause}")
            yield line, cells + [""] * (width - len(cells))
    except csv.Error as error:
        raise InputError(f"{source}, line {next_line}: not a row of a table ({error})") from None


def rows_of_log(lines: list[str], header: Header) -> Iterator[tuple[int, list[str] | None]]:
    """As `rows_below`, for a recorder's file, in which any line may break off. A broken row is None."""
    width, below = len(header.names), header.line
    widths = [len(row) for line in lines[below : below + 200] if (row := _cells(line, header.separator))]
    usual = min(median_low(widths or [width]), width)
    while below < len(lines):
        line, row = below + 1, _cells(lines[below], header.separator)
        below += 1
        if row and "\n" in row[-1]:  # a quotation mark is still open: a cell of several lines, or a break
            reader = _reader(lines[line - 1 : line + _CELL_LINES], header.separator)
            with suppress(csv.Error):
                if len(whole := next(reader)) == usual and '"' in lines[line + reader.line_num - 2]:
                    row, below = whole, below + reader.line_num - 1
        cells = _trimmed(row)
        if not cells or cells == header.names or _COMMENT.match(cells[0]):
            continue
        if len(row) < usual:  # -79.9 may be the start of -79.95
            cells = [] if header.separator == " " else cells[: len(row) - 1]
        yield line, cells + [""] * (width - len(cells)) if 0 < len(cells) <= width else None


def _reader(lines: Iterable[str], separator: str) -> Reader:
    if separator == " ":
        lines = (line.replace("\t", " ") for line in lines)
    return csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)


def _split(line: str, separator: str) -> list[str]:
    return _trimmed(_cells(line, separator))


def _cells(line: str, separator: str) -> list[str]:
    if separator != " " and '"' not in line:
        return line.split(separator) if line else []
    try:
        return next(_reader([line], separator), [])
    except csv.Error:
        return []


def _trimmed(row: list[str]) -> list[str]:
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells
