"""Numbers as people write them: with a decimal point or comma, and perhaps grouped in thousands."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection

__all__ = ["AmbiguousNumberError", "decimal_marks", "parse_number", "parse_reading"]

_TRUTH = {"true": 1.0, "false": 0.0}
_FULL_WIDTH = re.compile("[\uff0b-\uff19]+")
_PLAIN = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
# One mark before exactly three digits: 1,234 is about one in Paris and over a thousand in London.
_TWO_READINGS = re.compile(r"[+-]?[1-9]\d{0,2}(?P<mark>[.,])\d{3}")
_GROUPED = re.compile(
    r"[+-]?[1-9]\d{0,2}(?P<group>[.,'\u2019\s])\d{3}((?P=group)\d{3})*(?!(?P=group))([.,]\d+)?"
)


class AmbiguousNumberError(ValueError):
    """A cell that is one of two numbers."""


def decimal_marks(cells: Collection[str]) -> set[str]:
    """The marks, of point and comma, that some cell uses beyond doubt before its decimals."""
    return {mark for mark in ".," if any(_proves(cell, mark) for cell in cells if mark in cell)}


def parse_number(cell: str, marks: set[str]) -> float:
    """The number in a cell of a file with these `decimal_marks`, or a ValueError that says why not."""
    if cell.lower() in _TRUTH:
        return _TRUTH[cell.lower()]
    number = _ungrouped(cell)
    if not _PLAIN.fullmatch(number):
        raise ValueError("is not a number")
    doubt = _TWO_READINGS.fullmatch(number)
    if doubt and (marks or {"."}) != {doubt["mark"]}:
        raise AmbiguousNumberError(
            "is ambiguous; write decimals with a point throughout, and do not group thousands"
        )
    return float(number.replace(",", "."))


def parse_reading(cell: str, marks: set[str]) -> float:
    """As `parse_number`, where one program wrote every cell: the mark that is not for decimals groups."""
    doubt = _TWO_READINGS.fullmatch(_ungrouped(cell))
    if doubt and len(marks) == 1 and doubt["mark"] not in marks:
        return float(doubt[0].replace(doubt["mark"], ""))
    return parse_number(cell, marks or {".", ","})


def _proves(cell: str, mark: str) -> bool:
    number = _ungrouped(cell)
    return mark in number and bool(_PLAIN.fullmatch(number)) and not _TWO_READINGS.fullmatch(number)


def _ungrouped(cell: str) -> str:
    """The cell with an ASCII minus sign, and without marks that can only group thousands."""
    cell = (
        cell if cell.isascii() else _FULL_WIDTH.sub(lambda sign: unicodedata.normalize("NFKC", sign[0]), cell)
    )
    cell = cell.replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-")
    grouped = _GROUPED.fullmatch(cell)
    if grouped and not _TWO_READINGS.fullmatch(cell):
        return cell.replace(grouped["group"], "")
    return cell
