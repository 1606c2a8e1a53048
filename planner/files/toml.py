"""TOML as people type it, with messages that point at the line at fault."""

from __future__ import annotations

import json
import re
import tomllib
from pathlib import Path
from typing import Any

from planner.errors import InputError
from planner.files.delimited import fold
from planner.files.numbers import decimal_marks, parse_number
from planner.files.text import read_text

__all__ = ["read_toml", "where_in_toml"]

_LIMIT_BYTES = 2**20
_LIMIT_MENDED_LINES = 100
_LIMIT_KEY_PARTS = 32  # tomllib takes quadratic time over a dotted key
_WORD_PROCESSOR = str.maketrans("\u201c\u201d\u201e\u2018\u2019\u00a0\u202f\u2212\u2013", '"""\'\'  --')
_ASSIGNMENT = re.compile(r"""(?P<key>\s*[\w.\- ]+=)(?P<value>("[^"]*"|'[^']*'|[^#"'])*+)(#.*)?""")
_LONG_KEY = re.compile(rf"""(\.[\w"' -]++){{{_LIMIT_KEY_PARTS}}}""")
_POSITION = re.compile(r" \(at (?:line (\d+), column \d+|end of document)\)")
# In double quotes, the \t of "runs\test" is a tab. No setting holds one, so it was a Windows path.
_WINDOWS_PATH = re.compile(r'"([^"\'\\]*(?:\\[\w. ][^"\'\\]*)+)"')
_UNICODE_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})")


def read_toml(path: str | Path, has_lists: bool = True) -> dict[str, Any]:
    """The content of a TOML file of up to 1 MB, with its keys as they are written.

    Slips with one meaning are mended: curly quotes, `True`, a word without quotes, a Windows path,
    a line given twice. `1,5` may be a list, so it is a number only if no value `has_lists`.
    """
    text = read_text(path, _LIMIT_BYTES)
    if long := _LONG_KEY.search(text):
        line = text.count("\n", 0, long.start()) + 1
        raise InputError(f"{path}, line {line}: nested too deeply")
    lines = [_WINDOWS_PATH.sub(_literal, line) for line in text.split("\n")]
    for _ in range(_LIMIT_MENDED_LINES):
        try:
            return tomllib.loads("\n".join(lines))
        except RecursionError:
            raise InputError(f"{path}: nested too deeply") from None
        except ValueError as error:
            position = _POSITION.search(str(error))
            index = int(position[1]) - 1 if position and position[1] else len(text.rstrip().split("\n")) - 1
            where, cause = f"{path}, line {index + 1}", _POSITION.sub("", str(error))
        mended = "" if _repeats(lines, index) else _mend(lines[index], has_lists, where)
        if mended == lines[index]:
            cause = "this is set twice" if "overwrite" in cause else cause[0].lower() + cause[1:]
            raise InputError(f"{where}: {lines[index].strip()[:60]!r} is not TOML: {cause}")
        lines[index] = mended
    raise InputError(f"{path}: more than {_LIMIT_MENDED_LINES} lines are not TOML")


def where_in_toml(path: str | Path, *keys: str) -> str:
    """The start of a message about a key, which follows its tables in `keys`: `grid.toml, line 7`."""
    wanted, table = [fold(key) for key in keys], []
    lines = read_text(path, _LIMIT_BYTES).split("\n") if Path(path).is_file() else []
    for number, line in enumerate(lines, start=1):
        written = re.split("[=#]", line)[0].strip()
        parts = [fold(part.strip("[]\"' ")) for part in written.split(".")]
        if written.startswith("["):
            table, parts = parts, []
        if table + parts == wanted:
            return f"{path}, line {number}"
    return where_in_toml(path, *keys[:-1]) if len(keys) > 1 else str(path)


def _literal(string: re.Match[str]) -> str:
    return string[0] if _UNICODE_ESCAPE.search(string[0]) else f"'{string[1]}'"


def _repeats(lines: list[str], index: int) -> bool:
    """Whether the same line already stands in this table."""
    for earlier in reversed(lines[:index]):
        if earlier.strip() == lines[index].strip():
            return "=" in earlier or earlier.lstrip().startswith("[")
        if earlier.lstrip().startswith("["):
            break
    return False


def _mend(line: str, has_lists: bool, where: str) -> str:
    if (plain := line.translate(_WORD_PROCESSOR)) != line:
        return _WINDOWS_PATH.sub(_literal, plain)
    if not (assignment := _ASSIGNMENT.fullmatch(line)):
        return line
    key, value = assignment["key"], assignment["value"].strip()
    if " " in key[:-1].strip():
        return f"{'_'.join(key[:-1].split())} = {value}"
    if value.lower() in ("true", "false"):
        return line if value.islower() else f"{key} {value.lower()}"
    if re.fullmatch(r"[+-]?(\d*,\d[\d,.]*|\.\d+|\d+\.)", value):
        return f"{key} {_number(value, has_lists, where)}"
    if re.fullmatch(r"0\d|\d\d?[LRClrc]|([^\W\d]|[./~])[\w./\\:~ -]*", value):
        return f"{key} {json.dumps(value, ensure_ascii=False)}"
    return line


def _number(value: str, has_lists: bool, where: str) -> float:
    if has_lists and "," in value:
        advice = "write a number with a decimal point, a list in [brackets], or text in quotes"
        raise InputError(f"{where}: {value[:40]!r} is ambiguous; {advice}")
    try:
        return parse_number(value, decimal_marks([value]))
    except ValueError as cause:
        raise InputError(f"{where}: {value[:40]!r} {cause}") from None
