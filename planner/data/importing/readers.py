"""Tell the format of a file of tracks by its content, and open it as a table."""

import re
from collections import defaultdict
from collections.abc import Collection
from typing import Any

import pandas as pd

from planner.data.importing import formats
from planner.data.importing.formats import EmptyLogError, Format, NoTracksError, recognise
from planner.data.importing.points import Point, feed_points, igc_points, xml_points
from planner.data.importing.report import ImportReport
from planner.data.importing.times import Calendar
from planner.files.delimited import Header, find_header, rows_below, rows_of_log
from planner.files.table import (
    JSON_SPACE,
    PARQUET_MARK,
    Table,
    TableFile,
    json_values,
    open_parquet,
    open_records,
    text_table,
)
from planner.files.text import decode

_XML = re.compile(r"\s*<")
_JSON = re.compile(JSON_SPACE + r"(\{|\[\s*[\[{\]])")
_BASESTATION = re.compile(r"^(MSG|MLAT),\d,", re.MULTILINE)
_DATE_AND_TIME = re.compile(r"\d{1,4}[-/]\d\d?[-/]\d{2,4} \d\d?:\d\d")
_MOST_WRAPPERS = 5
"""How deep a table may lie inside other JSON objects."""

_Records = list[dict[str, Any]]


def open_tracks(
    data: bytes, source: str, own_names: Collection[str], report: ImportReport
) -> tuple[Format, TableFile]:
    """`own_names` are columns that the user has named, which help to find the header."""
    if data.startswith(PARQUET_MARK):
        file = open_parquet(data, source)
        return recognise(file.header), file
    if not data.startswith(b"ustar", 257):  # a tar archive keeps its zeros, to be refused as what it is
        data = re.sub(rb"\0\0\0\0+", b"", data)  # a power cut leaves them in a log
    if not (text := decode(data, source)).strip():
        raise EmptyLogError(f"{source}: the file is empty")
    if _XML.match(text):
        return _open_points(*xml_points(text, source), source)
    if _JSON.match(text):
        return _open_json(text, source)
    if igc := igc_points(text, source):
        return _open_points(*igc, source)
    return _open_log(text, source, own_names, report)


def _open_points(kind: Format, points: list[Point], source: str) -> tuple[Format, TableFile]:
    if not points:
        raise EmptyLogError(f"{source}: holds no samples")
    names = [f"{role} ({kind.unit})" if role == "altitude" else role for role in Point._fields]
    records = [dict(zip(names, point, strict=True)) for point in points]
    return kind, open_records(records, range(1, len(records) + 1), "point", source)


def _open_log(
    text: str, source: str, own_names: Collection[str], report: ImportReport
) -> tuple[Format, TableFile]:
    """Open a text with a row on each line, any of which may be broken."""
    lines = text.split("\n")
    if _BASESTATION.search(text, endpos=10_000):
        header = Header(0, ",", formats.BASESTATION.split())
    else:
        header = find_header(lines, [*formats.KNOWN_NAMES, *own_names], source, formats.spelling)
        # Garmin's G3X leaves its last columns without a name.
        unnamed = lines[header.line - 1].rpartition(header.names[-1])[2].strip(" ").count(header.separator)
        header = header._replace(names=header.names + [""] * unnamed)
    kind = recognise(header.names)

    def read(positions: dict[str, int]) -> Table:
        broken: list[int] = []
        table = text_table(rows_of_log(lines, header, broken), header, source, positions)
        if len(broken) > len(table):  # no accident, but the way that it was saved: the strict reader says how
            return text_table(rows_below(lines, header, source), header, source, positions)
        if broken:
            report.drop("broken lines", len(broken), f"{source}, line {broken[0]}")
        return _dated(table, lines[: header.line]) if kind.dated_above else table

    return kind, TableFile(header.names, f"{source}, line {header.line}", read)


def _dated(table: Table, heading: list[str]) -> Table:
    """The table with dates added to its times, if the lines of its `heading` give the start, month first."""
    found = _DATE_AND_TIME.search("\n".join(heading))
    start = pd.to_datetime(found[0] if found else "", errors="coerce", format="mixed")
    return table if pd.isna(start) else table.edited("time", Calendar(start.date(), start.hour).dated)


def _open_json(text: str, source: str) -> tuple[Format, TableFile]:
    values = [value for value, _ in json_values(text, source)]
    content = values[0] if len(values) == 1 else values
    if feed := feed_points(content, source):
        return _open_points(*feed, source)
    if not any(records := _largest_table(content, _MOST_WRAPPERS)):
        raise NoTracksError(f"{source}: holds no list of samples")
    file = open_records(records, range(1, len(records) + 1), "point", source)
    return recognise(file.header), file


def _largest_table(content: Any, wrappers: int) -> _Records:
    """The rows of a table in any of pandas' layouts, which may lie inside this many `wrappers`."""
    match content:
        case [dict() as only] if wrappers:
            return _largest_table(only, wrappers - 1) or [_flat(only)]
        case [dict(), *_]:
            return [_flat(record) for record in content if isinstance(record, dict)]
        case {"columns": list(names), "data": list(rows)} | [[str(), *_] as names, *rows]:
            return [dict(zip(map(str, names), row, strict=False)) for row in rows if isinstance(row, list)]
        case dict() if len(content) > 1 and all(isinstance(value, dict) for value in content.values()):
            if all(key.isdigit() for key in content):  # numbered rows
                return list(map(_flat, content.values()))
            if all(key.isdigit() for column in content.values() for key in column):  # numbered cells
                return _transposed(content)
    if not isinstance(content, dict):
        return []
    lists = {key: value for key, value in content.items() if isinstance(value, list) and value}
    columns = {key: value for key, value in lists.items() if not isinstance(value[0], dict | list)}
    if len(columns) > 2 and len(set(map(len, columns.values()))) == 1:
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    inner = [_largest_table(value, wrappers - 1) for value in content.values()] if wrappers else []
    return max(inner, key=lambda records: sum(map(len, records)), default=[])


def _transposed(columns: dict[str, dict[str, Any]]) -> _Records:
    rows = defaultdict[str, dict[str, Any]](dict)
    for name, column in columns.items():
        for number, cell in column.items():
            rows[number][name] = cell
    return list(rows.values())


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    """`{"position": {"lat": 1}}` as `{"lat": 1}`, and `{"alt": {"feet": 1}}` as `{"alt feet": 1}`."""
    inner = {
        f"{name} {key}" if key in formats.LENGTH_UNITS else key: item
        for name, value in record.items()
        if isinstance(value, dict)
        for key, item in value.items()
    }
    return inner | {key: value for key, value in record.items() if not isinstance(value, dict)}
