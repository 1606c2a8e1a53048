"""Finds the header of a CSV-like text, and splits the lines below it into rows."""

import csv
import re
from collections.abc import Callable, Collection, Iterator
from itertools import islice
from statistics import median_low
from typing import NamedTuple

from planner.errors import InputError

HEADER_WITHIN_LINES = 200
_CELL_LINES = 20
_DECLARED_SEPARATOR = re.compile(r'^"?sep=(.)', re.IGNORECASE | re.MULTILINE)
# A spreadsheet's broken cells (#N/A, #DIV/0!, ####) start with the same sign, and must not vanish.
_COMMENT = re.compile(r'\s*"?(//|#(?!N/A|[A-Z/0]+[!?]|#+("|[,;|\t]|$)))')


class Header(NamedTuple):
    line: int  # counted from 1
    separator: str
    names: list[str]


def fold(name: str) -> str:
    """A column's name without the differences that mean nothing: `Wind X` is `wind_x`."""
    return re.sub(r"[\s_-]+", "_", name.strip()).casefold()


def find_header(
    lines: list[str], wanted: Collection[str], source: str, spelling: Callable[[str], str] = fold
) -> Header:
    """The line and the separator that name the most `wanted` columns, in the same `spelling`.

    A sniffer cannot stand in for this: it knows no names, so titles and comments mislead it.
    """
    top, spelt = lines[:HEADER_WITHIN_LINES], set(map(spelling, wanted))
    separators = _DECLARED_SEPARATOR.findall("\n".join(top)) or ",;\t| "
    candidates = [
        Header(number, separator, names)
        for number, line in enumerate(top, start=1)
        for separator in separators
        if (names := _trimmed(_row([line.lstrip("# ")], separator)[0]))  # numpy writes `# x y`
    ]
    if not candidates:
        raise InputError(f"{source}: the file is empty")

    def merit(header: Header) -> tuple[int, bool, bool, int]:
        # A title or a comment may mention the columns too. So of lines that name as many, the best is no
        # comment, has a number in the row below it, and is as wide as that row.
        below = _trimmed(next(_rows(lines, header), (0, None))[1] or [])
        return (
            len(spelt.intersection(map(spelling, header.names))),
            not _COMMENT.match(lines[header.line - 1]),
            any(re.fullmatch(r"\W?[\d.,]*\d([eE].?\d+)?", cell) for cell in below),
            -abs(len(below) - len(header.names)),
        )

    return max(candidates, key=merit)


def rows_below(lines: list[str], header: Header, source: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's line and its cells, one for each of the header's names."""
    width = len(header.names)
    for line, row in _rows(lines, header):
        if row is None:
            raise InputError(f"{source}, line {line}: a quotation mark is never closed")
        cells = _trimmed(row)
        # Between spaces an empty cell leaves no trace, so a short row could mean anything.
        if len(cells) > width or (len(cells) < width and header.separator == " "):
            advice = "; with decimal commas, separate the columns by semicolons" * (header.separator == ",")
            raise InputError(f"{source}, line {line}: {len(cells)} values for {width} columns{advice}")
        yield line, cells + [""] * (width - len(cells))


def rows_of_log(lines: list[str], header: Header, broken: list[int]) -> Iterator[tuple[int, list[str]]]:
    """As `rows_below`, for a recorder's file, in which any line may break off.

    A row that is of no use is left out, and the number of its line is added to `broken`.
    """
    width = len(header.names)
    widths = [len(row) for _, row in islice(_rows(lines, header), HEADER_WITHIN_LINES) if row]
    usual = min(median_low(widths or [width]), width)
    for line, row in _rows(lines, header):
        cells = _trimmed(row or [])
        if row and len(row) < usual:  # its last cell may be cut short too: -79.9 for -79.95
            cells = [] if header.separator == " " else cells[: len(row) - 1]
        if 0 < len(cells) <= width:
            yield line, cells + [""] * (width - len(cells))
        else:
            broken.append(line)


def _rows(lines: list[str], header: Header) -> Iterator[tuple[int, list[str] | None]]:
    """Yield each row but blanks, comments and repeats of the header. One that cannot be split is None."""
    done = header.line
    while done < len(lines):
        row, span = _row(lines[done : done + _CELL_LINES], header.separator)
        if not _COMMENT.match(lines[done]) and (not span or (any(row) and _trimmed(row) != header.names)):
            yield done + 1, row if span else None
        done += span or 1


def _row(lines: list[str], separator: str) -> tuple[list[str], int]:
    """The first row's cells, and how many lines it spans: 0 if a quotation mark is never closed."""
    spaced = ((" ".join(line.split()) if separator == " " else line) + "\n" for line in lines)
    reader = csv.reader(spaced, delimiter=separator, skipinitialspace=True)
    try:
        cells, span = [cell.strip() for cell in next(reader)], reader.line_num
    except csv.Error:
        return [], 0
    return ([], 0) if span > 1 and "".join(lines[:span]).count('"') % 2 else (cells, span)


def _trimmed(row: list[str]) -> list[str]:
    """The row without the blank cells at its end."""
    return row[: next((end for end in range(len(row), 0, -1) if row[end - 1]), 0)]
