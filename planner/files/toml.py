"""TOML as people type it, with messages that point at the line at fault.

`read_toml` gives the plain content. `read_section` is for our own formats, and checks keys and numbers.
"""

from __future__ import annotations

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from planner.errors import InputError, did_you_mean, newer_format
from planner.files.delimited import fold
from planner.files.numbers import decimal_marks, parse_number
from planner.files.text import read_text

_LIMIT_BYTES = 2**20
_LIMIT_MENDED_LINES = 100
_LONG_KEY = re.compile(r"""(\.[\w"' -]++){32}""")  # tomllib takes quadratic time over a dotted key
_WORD_PROCESSOR = str.maketrans("\u201c\u201d\u201e\u2018\u2019\u00a0\u202f\u2212\u2013", '"""\'\'  --')
_UNQUOTED = re.compile(r"""\s*([\w./~+-][^#"'=\[]*+)(#.*)?""")
_POSITION = re.compile(r" \(at (?:line (\d+), column \d+|end of document)\)")
# In double quotes, the \t of "runs\test" is a tab. No setting holds one, so it was a Windows path.
_WINDOWS_PATH = re.compile(r'"([^"\'\\]*(?:\\(?![uU][0-9a-fA-F]{4})[\w. ][^"\'\\]*)+)"')


def read_toml(path: str | Path, has_lists: bool = True) -> dict[str, Any]:
    """The content of a TOML file of up to 1 MB, with its keys as they are written.

    A line that `tomllib` refuses is mended if it has one meaning: curly quotes, `True`, a line given
    twice, a value without quotes, which becomes text. `1,5` is refused in a file that `has_lists`.
    """
    lines = [_WINDOWS_PATH.sub(r"'\1'", line) for line in read_text(path, _LIMIT_BYTES).rstrip().split("\n")]
    for long in filter(_LONG_KEY.search, lines):
        raise InputError(f"{path}, line {lines.index(long) + 1}: nested too deeply")
    for _ in range(_LIMIT_MENDED_LINES):
        try:
            return tomllib.loads("\n".join(lines))
        except RecursionError:
            raise InputError(f"{path}: nested too deeply") from None
        except ValueError as error:
            position, cause = _POSITION.search(str(error)), _POSITION.sub("", str(error))
        index = int(position[1]) - 1 if position and position[1] else len(lines) - 1
        line, where = lines[index], f"{path}, line {index + 1}"
        lines[index] = "" if _repeats(line, lines[:index]) else _mended(line, has_lists, where)
        if lines[index] == line or (lines[index] and "overwrite" in cause):
            cause = "this is set twice" if "overwrite" in cause else cause[0].lower() + cause[1:]
            raise InputError(f"{where}: {line.strip()[:60]!r} is not TOML: {cause}")
    raise InputError(f"{path}: more than {_LIMIT_MENDED_LINES} lines are not TOML")


def where_in_toml(path: str | Path, *keys: str) -> str:
    """The start of a message about a key, which follows its tables in `keys`: `grid.toml, line 7`.

    A table that is one of many may be followed by its number, counted from 1.
    """
    wanted, table, count = [fold(key) for key in keys], [], 0
    lines = read_text(path, _LIMIT_BYTES).split("\n") if Path(path).is_file() else []
    for number, line in enumerate(lines, start=1):
        written = re.split("[=#]", line)[0].strip()
        parts = [fold(part.strip("[]\"' ")) for part in written.split(".")]
        if written.startswith("["):
            count += written.startswith("[[") and parts == wanted[:1]
            table, parts = parts, []
        if wanted in (table + parts, [*table[:1], str(count), *table[1:], *parts]):
            return f"{path}, line {number}"
    return where_in_toml(path, *keys[:-1]) if len(keys) > 1 else str(path)


def _repeats(line: str, above: list[str]) -> bool:
    """Whether the same line already stands in this table."""
    table = max((at for at, earlier in enumerate(above) if earlier.lstrip().startswith("[")), default=0)
    return ("=" in line or "[" in line) and line.strip() in map(str.strip, above[table:])


def _mended(line: str, has_lists: bool, where: str) -> str:
    """The line with one slip put right, or as it is if none is found."""
    if (plain := line.translate(_WORD_PROCESSOR)) != line:
        return _WINDOWS_PATH.sub(r"'\1'", plain)
    key, equals, value = line.partition("=")
    if equals and len(key.split()) > 1:
        return f"{'_'.join(key.split())} ={value}"
    if not (unquoted := _UNQUOTED.fullmatch(value)):
        return line
    value = unquoted[1].strip()
    if has_lists and "," in value:
        advice = "write a number with a decimal point, a list in [brackets], or text in quotes"
        raise InputError(f"{where}: {value[:40]!r} is ambiguous; {advice}")
    return f"{key}= {value.lower()}" if value.lower() in ("true", "false") else f"{key}= '{value}'"


def read_section(path: str | Path, known: Sequence[str], newest_format: int) -> Section:
    """The top of a file that may have the `known` keys, and `format`."""
    content = read_toml(path, has_lists=False)
    if isinstance(version := content.get("format"), int) and version > newest_format:
        raise newer_format(path, version, newest_format)
    top = Section(path, content, ("format", *known))
    top.number("format", (1, newest_format), default=newest_format)
    return top


class Section:
    """One table of a file, whose keys may be in any letter case."""

    def __init__(self, path: str | Path, content: dict[str, Any], known: Sequence[str], *name: str) -> None:
        self._path, self._name = path, name
        self._values: dict[str, Any] = {}
        spellings = {fold(key): key for key in known}
        for written, value in content.items():
            if (key := spellings.get(fold(written))) is None:
                raise InputError(f"{self.where(written)}: no key {written!r}; {did_you_mean(written, known)}")
            if key in self._values and self._values[key] != value:
                raise InputError(f"{self.where(key)}: {key} is set twice")
            self._values[key] = value

    def where(self, *key: str) -> str:
        return where_in_toml(self._path, *self._name, *key)

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def section(self, key: str, known: Sequence[str], holding: str) -> Section:
        if not isinstance(self._values.get(key), dict):
            raise InputError(f"{self.where(key)}: needs a table [{key}], with {holding}")
        return Section(self._path, self._values[key], known, *self._name, key)

    def sections(self, key: str, known: Sequence[str]) -> list[Section]:
        """One or more tables of one name."""
        tables: list[Any] = value if isinstance(value := self._values.get(key), list) else [value]
        if not tables or not all(isinstance(table, dict) for table in tables):
            raise InputError(f"{self.where(key)}: needs at least one table [[{key}]]")
        return [Section(self._path, table, known, key, str(n)) for n, table in enumerate(tables, start=1)]

    def has_table(self, key: str) -> bool:
        return isinstance(self._values.get(key), dict)

    def choice(self, key: str, choices: Sequence[str]) -> str:
        """The key's word, which must be one of the `choices`. The first of them is the default."""
        if (word := fold(self.text(key, choices[0]))) not in choices:
            raise InputError(
                f"{self.where(key)}: {key} cannot be {word[:40]!r}; {did_you_mean(word, choices)}"
            )
        return word

    def text(self, key: str, default: str) -> str:
        return str(self._values.get(key, "")).strip() or default

    def files(self, key: str) -> tuple[str, ...]:
        """The paths of one file or of a list of them, which count from this file's folder."""
        names = value if isinstance(value := self._values.get(key, []), list) else [value]
        if not all(isinstance(name, str) for name in names):
            raise InputError(f"{self.where(key)}: {key} must be a file's name in quotes, or a list of them")
        return tuple(str(Path(self._path).parent / Path(name).expanduser()) for name in names)

    def number(self, key: str, limits: tuple[float, float], default: float | None = None) -> float:
        if (value := self._values.get(key, default)) is None:
            raise InputError(f"{self.where(key)}: {' '.join([*self._name, key])} is missing")
        return self._checked(key, value, limits)

    def span(self, key: str, limits: tuple[float, float]) -> tuple[float, float]:
        """The least and the most, from a list of the two or from one number."""
        ends = value if isinstance(value := self._values[key], list) else [value] * 2
        if len(ends) != 2:
            raise InputError(
                f"{self.where(key)}: {key} must be a number, or a list of the least and the most"
            )
        least, most = sorted(self._checked(key, end, limits) for end in ends)
        return least, most

    def _checked(self, key: str, value: Any, limits: tuple[float, float]) -> float:
        if type(value) not in (int, float):
            text = str(value).strip()
            try:
                value = parse_number(text if isinstance(value, str) else "", decimal_marks([text]))
            except ValueError as cause:
                raise InputError(f"{self.where(key)}: {key} {text[:40]!r} {cause}") from None
        low, high = limits
        if not low <= value <= high:
            raise InputError(f"{self.where(key)}: {key} is {value}, but must be from {low:g} to {high:g}")
        return float(value)
