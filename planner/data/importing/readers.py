"""Make a table of any file of tracks: CSV, Parquet, JSON, a readsb trace, KML or GPX."""

from __future__ import annotations

import re
from collections.abc import Iterator

from planner.data.importing.formats import KNOWN_NAMES, Columns, EmptyLogError, Format, spelling
from planner.data.importing.json_tracks import json_columns
from planner.data.importing.report import Report
from planner.data.importing.xml_tracks import xml_columns
from planner.files.delimited import find_header, rows_below, rows_of_log
from planner.files.table import PARQUET_MARK, Table, parquet_table, text_table
from planner.files.text import decode, without_padding

_XML = re.compile(r"\s*<")
_REMARKS = re.compile(r"(\s*+(//|#).*+)++")
_JSON = re.compile(r"\s*(\{|\[\s*[\[{\]])")


def read_tracks(data: bytes, source: str, columns: Columns, report: Report) -> Table:
    """The file's columns under the names of their roles. `columns` learns its format."""
    if data.startswith(PARQUET_MARK):
        return parquet_table(data, source, columns.choose)
    text = decode(without_padding(data), source)
    if not text.strip():
        raise EmptyLogError(f"{source}: the file is empty")
    if (remarks := _REMARKS.match(text)) and _JSON.match(text, remarks.end()):
        text = "\n" * remarks[0].count("\n") + text[remarks.end() :]
    if not (_XML.match(text) or _JSON.match(text)):
        return _read_log(text.split("\n"), source, columns, report)
    kind, cells = (xml_columns if _XML.match(text) else json_columns)(text, source)
    names = list(cells)
    chosen = {role: cells[names[position]] for role, position in columns.choose(names, source).items()}
    if kind:
        columns.format = Format(kind, "")
    return Table(source, chosen, range(1, len(chosen["time"]) + 1), "point")


def _read_log(lines: list[str], source: str, columns: Columns, report: Report) -> Table:
    header = find_header(lines, [*KNOWN_NAMES, *columns.named.values()], source, spelling)
    broken: list[int] = []

    def whole_rows() -> Iterator[tuple[int, list[str]]]:
        for line, cells in rows_of_log(lines, header):
            if cells is None:
                broken.append(line)
            else:
                yield line, cells

    table = text_table(whole_rows(), header, source, columns.choose)
    if len(broken) > len(table):  # no accident, but the way that it was saved: the strict reader says how
        return text_table(rows_below(lines, header, source), header, source, columns.choose)
    if broken:
        report.drop("broken lines", len(broken), f"{source}, line {broken[0]}")
    return table
