"""Numbers as people write them: with a decimal point or comma, and perhaps grouped in thousands."""

import re
from collections.abc import Collection

_TRUTH = {"true": 1.0, "false": 0.0}
_MINUS = str.maketrans("\N{MINUS SIGN}\N{EN DASH}", "--")
_PLAIN = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
# One mark before exactly three digits: 1,234 is about one in Paris and over a thousand in London.
_TWO_READINGS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,'\u2019\s])\d{3}(\1\d{3})*(?!\1)([.,]\d+)?")


class AmbiguousNumberError(ValueError):
    """A cell that is one of two numbers."""


def decimal_marks(cells: Collection[str]) -> set[str]:
    """The marks, of point and comma, that some cell uses beyond doubt before its decimals."""

    def proves(number: str, mark: str) -> bool:
        return mark in number and bool(_PLAIN.fullmatch(number)) and not _TWO_READINGS.fullmatch(number)

    return {mark for mark in ".," if any(proves(_ungrouped(cell), mark) for cell in cells if mark in cell)}


def parse_number(cell: str, marks: set[str], *, recorded: bool = False) -> float:
    """The number in a cell of a file with these `decimal_marks`, or a ValueError that says why not.

    One program wrote all of a `recorded` file. So if it marks decimals with a point, its commas can only
    group thousands, and the other way round.
    """
    number = _ungrouped(cell)
    if not _PLAIN.fullmatch(number):
        if cell.lower() in _TRUTH:
            return _TRUTH[cell.lower()]
        raise ValueError("is not a number")
    doubt = _TWO_READINGS.fullmatch(number)
    if doubt and (marks if marks or recorded else {"."}) != {doubt[1]}:
        if recorded and len(marks) == 1:
            return float(number.replace(doubt[1], ""))
        raise AmbiguousNumberError("is ambiguous; write decimals with a point, and do not group thousands")
    return float(number.replace(",", "."))


def _ungrouped(cell: str) -> str:
    """The cell with an ASCII minus sign, and without marks that can only group thousands."""
    cell = cell.translate(_MINUS)
    grouped = _GROUPED.fullmatch(cell)
    return cell.replace(grouped[1], "") if grouped and not _TWO_READINGS.fullmatch(cell) else cell
