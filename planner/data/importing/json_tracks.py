"""The columns of a JSON file: a readsb trace, or a table in any of the shapes that pandas writes."""

from __future__ import annotations

import json
from typing import Any

from planner.data.importing.formats import NoTracksError
from planner.errors import InputError

_READSB_GEOMETRIC = 8
_LATEST_S = 5e9  # a larger stamp is in milliseconds
_MAX_KEYS = 500
_WRAPPERS = 3
"""How deep a table may lie inside other objects."""


def json_columns(text: str, source: str) -> tuple[str | None, dict[str, list[str]]]:
    """The format's name, if it is not just a table, and the text of each column."""
    content = _parse(text, source)
    lower = {key.lower(): value for key, value in content.items()} if isinstance(content, dict) else {}
    if isinstance(lower.get("trace"), list):
        return "readsb", _as_text(_readsb(lower, source))
    columns = _table(content, _WRAPPERS, source)
    if not columns:
        raise NoTracksError(f"{source}: holds no list of samples, nor a readsb trace")
    return None, _as_text(columns)


def _parse(text: str, source: str) -> Any:
    """One value, or a list of those that follow each other, as in JSON Lines."""
    decoder, values, text, end = json.JSONDecoder(), [], text.rstrip(), 0
    try:
        while end < len(text):
            while text[end].isspace():
                end += 1
            value, end = decoder.raw_decode(text, end)
            values.append(value)
    except json.JSONDecodeError as error:
        raise InputError(f"{source}, line {error.lineno}: not JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{source}: not JSON that can be read: too deep, or a number too long") from None
    return values[0] if len(values) == 1 else values


def _readsb(file: dict[str, Any], source: str) -> dict[str, list[Any]]:
    try:
        start = float(file["timestamp"])
        start /= 1000 if start > _LATEST_S else 1
        offsets, latitudes, longitudes, altitudes = ([point[i] for point in file["trace"]] for i in range(4))
        times = [None if offset is None else start + float(offset) for offset in offsets]
        flags = [point[6] if len(point) > 6 else None for point in file["trace"]]
        geometric = [int(flag or 0) & _READSB_GEOMETRIC > 0 for flag in flags]
    except (KeyError, IndexError, TypeError, ValueError, OverflowError):
        shape = "a `timestamp`, and points that start with seconds, latitude, longitude and altitude"
        raise InputError(f"{source}: a readsb trace needs {shape}") from None
    return {
        "time": times,
        "latitude": latitudes,
        "longitude": longitudes,
        "pressure altitude (ft)": altitudes,
        "AltisGNSS": geometric,
        "icao": [file.get("icao")] * len(times),
    }


def _table(content: Any, wrappers: int, source: str) -> dict[str, list[Any]]:
    match content:
        case [dict(), *_]:
            return _from_records([_flat(record) for record in content if isinstance(record, dict)], source)
        case {"columns": list(names), "data": list(rows)} | [[str(), *_] as names, *rows]:
            records = [dict(zip(map(str, names), row, strict=False)) for row in rows if isinstance(row, list)]
            return _from_records(records, source)
        case dict() if len(content) > 1 and all(isinstance(value, dict) for value in content.values()):
            rows_first = all(key.isdigit() for key in content)
            if rows_first or all(key.isdigit() for column in content.values() for key in column):
                return _table(list(content.values()), 0, source) if rows_first else _by_index(content)
    if not isinstance(content, dict):
        return {}
    lists = {key: value for key, value in content.items() if isinstance(value, list) and value}
    plain = {key: value for key, value in lists.items() if not isinstance(value[0], dict | list)}
    if len(plain) > 2 and len({len(value) for value in plain.values()}) == 1:
        return plain
    inner = [_table(value, wrappers - 1, source) for value in content.values()] if wrappers else []
    return max(inner, key=lambda table: sum(map(len, table.values())), default={})


def _by_index(columns: dict[str, dict[str, Any]]) -> dict[str, list[Any]]:
    index = next(iter(columns.values()))
    return {name: [column.get(row) for row in index] for name, column in list(columns.items())[:_MAX_KEYS]}


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    """`{"position": {"lat": 1}}` as `{"lat": 1}`."""
    inner = {key: item for value in record.values() if isinstance(value, dict) for key, item in value.items()}
    return inner | {key: value for key, value in record.items() if not isinstance(value, dict)}


def _from_records(records: list[dict[str, Any]], source: str) -> dict[str, list[Any]]:
    names = dict.fromkeys(key for record in records for key in record)
    if len(names) > _MAX_KEYS:
        raise NoTracksError(f"{source}: its records have more than the limit of {_MAX_KEYS} keys")
    return {name: [record.get(name) for record in records] for name in names}


def _as_text(columns: dict[str, list[Any]]) -> dict[str, list[str]]:
    """As text, so that every format goes through the same checks."""
    return {
        name: [str(value).strip() if isinstance(value, str | int | float) else "" for value in values]
        for name, values in columns.items()
    }
