"""Read a user's scenario file (format 1), and refuse starts that cannot mean what they say."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from itertools import filterfalse
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.errors import InputError, did_you_mean
from planner.files.table import Table, bare, read_table
from planner.flight.airport import GOALS, RING_KM, RUNWAYS, SECTOR_DEGREES, SECTORS, Airport, sector_of
from planner.flight.entries import CIRCUIT, ENTRIES
from planner.flight.eyes import SEES
from planner.flight.piloted.types import MIXED
from planner.flight.rulebook import Rulebook
from planner.flight.scenarios import (
    CHOICES,
    FILE_SEPARATOR,
    PILOT_NUMBERS,
    THRESHOLD_KM,
    scenario_table,
    threshold_starts,
    usual_speed,
)
from planner.units import DAY_S

REQUIRED = ("x", "y", "height", "heading", "goal")
OPTIONAL = ("start", "episode", "aircraft", "t", "speed", "wind_x", "wind_y", *CHOICES)

UNITS = {
    **dict.fromkeys(("x", "y", "height"), "km"),
    **dict.fromkeys(("speed", "wind_x", "wind_y"), "m/s"),
    "heading": "degrees",
    "t": "s",
}
DEFAULTS = {"t": 0.0, "speed": np.nan, "wind_x": 0.0, "wind_y": 0.0}
LIMITS = {
    "height": (0, 3, "km above the field"),
    "heading": (-360, 360, "degrees"),
    "speed": (15, 75, "m/s"),
    "t": (0, DAY_S, "seconds"),
}
STRONGEST_WIND = 14.0  # in more, the steepest turns swing the track by over 12 degrees a second
ON_THE_GROUND_KM = 0.005
ROUNDING_KM = 1e-6  # flights are flown in 32 bits
LINED_UP_DEGREES = 15.0
SECTOR_SLACK_DEGREES = 0.1
"""Rounding a position to metres can move it just over a sector's edge."""

_OTHER_NAMES = {"time": "t", "start_time": "t", "velocity": "speed", "airspeed": "speed", "runway": "start"}
_KINDS = ("arrival", "departure", "circuit")  # what else a column `type` may say, to no effect
_YES, _NO = ("yes", "true", "1", "1.0"), ("", "no", "false", "0", "0.0")


def read_scenarios(
    path: str | Path, airport: Airport, types: Sequence[str] = tuple(MIXED), groups: Sequence[str] = ()
) -> pd.DataFrame:
    """The scenario set in a CSV or Parquet file. Its episode numbers are sorted, but may have gaps.

    `types` and `groups` are the names that those columns may hold. Without `groups`, a group is only a label.
    """
    table = read_table(path, REQUIRED, OPTIONAL)
    if not len(table):
        raise InputError(f"{path}: there are no scenarios under the header")
    _warn_of_other_columns(table)
    table = _without_repeats(table)
    rows = pd.DataFrame(
        {
            **{name: table.numbers(name, DEFAULTS.get(name), unit) for name, unit in UNITS.items()},
            "start": _places(table, "start", default=""),
            "goal": _places(table, "goal"),
        }
    )
    rows["t"] = rows.t.round(6)  # 4.1 minutes are not quite 246 s in binary
    for name in filter(table.__contains__, PILOT_NUMBERS):
        rows[name] = table.numbers(name, np.nan, PILOT_NUMBERS[name][2] or None)
    _check_numbers(table, rows, airport)
    departs = rows.goal.isin(SECTORS) | (rows.start == rows.goal)
    rows.loc[departs, "start"] = _departure_runways(table, rows[departs], airport)
    rows.loc[~departs, "start"] = _arrival_sectors(table, rows[~departs])
    _refuse(table, rows, begins_at_goal(rows, airport), "it starts at its goal, in {goal}'s gate")
    rows["speed"] = np.where(rows.speed.isna(), usual_speed(rows.start), rows.speed)
    stated: dict[str, Sequence[str | bool]] = {
        "type": _types(table, types),
        "entry": _entries(table, rows),
        "group": _one_of(table, "group", groups, str) if groups else table.words("group", default=""),
        "sees": _one_of(table, "sees", SEES, str.lower),
        "rules": _rule_files(table, Path(path).parent),
        **{name: _landing_flags(table, rows, name) for name in ("go_around", "touch_and_go")},
    }
    rows = rows.assign(**{name: column for name, column in stated.items() if any(column)})
    if groups and any(table.words("go_around", default="")):
        rows["go_around"] = stated["go_around"]  # even if all say no, or their groups' chances would apply
    _number_flights(table, rows)
    if "touch_and_go" in rows:
        _check_touch_and_goes(table, rows.sort_values(["episode", "aircraft"]))
    return scenario_table(**rows.to_dict("series"))


def begins_at_goal(starts: pd.DataFrame, airport: Airport) -> NDArray[np.bool_]:
    """Which of the `starts` lie in their runway's gate, where a heading at most is left to be flown."""
    gate, inside = Rulebook(airport).arrival.goal, np.zeros(len(starts), bool)
    for runway in set(RUNWAYS).intersection(starts.goal):
        rows = ((starts.goal == runway) & (starts.start != runway)).to_numpy()
        x, y, height = starts.loc[rows, ["x", "y", "height"]].to_numpy(float).T[..., np.newaxis]
        u, v = airport.end(runway).frame(x, y)
        margin = gate.robustness({"u": u, "v": v, "height": height, "track": np.zeros_like(u)})
        inside[rows] = margin[:, 0] >= -ROUNDING_KM
    return inside


def _warn_of_other_columns(table: Table) -> None:
    """Warn of each column that is ignored. It is no error, because a file may keep notes."""
    absent = {name: name for name in OPTIONAL if name not in table}
    absent |= {other: name for other, name in _OTHER_NAMES.items() if name in absent}
    for name in table.ignored:
        near = get_close_matches(bare(name[:40]), absent, n=1, cutoff=0.7)
        advice = f"; did you mean {absent[near[0]]!r}?" if near else ""
        if "wind" in name.lower() and not near:
            advice = "; give the wind as wind_x and wind_y, the way the air moves"
        print(f"planner: {table.source}: the column {name[:40]!r} is ignored{advice}", file=sys.stderr)


def _without_repeats(table: Table) -> Table:
    """Drop a row that is given twice in one episode. With no episodes, such a row is flown twice.

    Repeats are also kept in a file of touch-and-goes, whose circuits are all alike.
    """
    if not any(table.words("episode", default="")) or "touch_and_go" in table:
        return table
    cells = pd.DataFrame({name: table.words(name, default="") for name in (*REQUIRED, *OPTIONAL)})
    return table.take(cells.drop_duplicates().index.tolist())


def _refuse(table: Table, rows: pd.DataFrame, wrong: NDArray, cause: str) -> None:
    """Raise for the first of `rows` that is `wrong`. `cause` is a template, which its fields fill in."""
    if wrong.any():
        row = rows[wrong].iloc[0]
        raise InputError(f"{table.where(row.name)}: {cause.format_map(row)}")


def _places(table: Table, name: str, default: str | None = None) -> list[str]:
    """The column `start` or `goal`, each of whose cells names a runway end or a sector."""
    words = table.words(name, default)
    for word in dict.fromkeys(words):
        if word and word.upper() not in GOALS:
            initials = "".join(part[0] for part in re.findall("NORTH|EAST|SOUTH|WEST", word.upper()))
            advice = did_you_mean(initials or word, GOALS)
            raise InputError(f"{table.where(words.index(word))}: there is no {name} {word[:40]!r}; {advice}")
    return [word.upper() for word in words]


def _types(table: Table, known: Sequence[str]) -> list[str]:
    """Each row's type, or "". A column `aircraft` is for numbers and callsigns, but may hold a type too."""
    words = ["" if word.lower() in _KINDS else word.lower() for word in table.words("type", default="")]
    labels = [label.lower() for label in table.words("aircraft", default="")]
    if not any(words) and any(label in known for label in labels):
        advice = ". Give types in a column 'type', and names in 'aircraft'"
        _refuse_unknown(table, labels, known, "'aircraft' holds types, but there is no type", advice)
        return labels
    _refuse_unknown(table, words, known, "there is no type", " (--type adds a type from a file)")
    return words


def _entries(table: Table, rows: pd.DataFrame) -> list[str]:
    """Each row's entry, or "". A circuit's may be written `circuit`, as a run's tables do."""
    entries = pd.Series([re.sub(r"[ -]", "_", word.lower()) for word in table.words("entry", default="")])
    entries = entries.mask((entries == CIRCUIT) & (rows.start == rows.goal), "")
    _refuse_unknown(table, entries, ENTRIES, "there is no entry")
    cause = "only an arrival has an entry, and this flight takes off from {start}"
    _refuse(table, rows, (entries != "") & rows.start.isin(RUNWAYS), cause)
    return entries.tolist()


def _one_of(table: Table, name: str, known: Sequence[str], spelt: Callable[[str], str]) -> list[str]:
    words = list(map(spelt, table.words(name, default="")))
    _refuse_unknown(table, words, known, f"{name} cannot be")
    return words


def _refuse_unknown(
    table: Table, words: Iterable[str], known: Sequence[str], cause: str, advice: str = ""
) -> None:
    for row, word in enumerate(words):
        if word and word not in known:
            meant = did_you_mean(word, known)
            raise InputError(f"{table.where(row)}: {cause} {word[:40]!r}; {meant}{advice}")


def _rule_files(table: Table, folder: Path) -> list[str]:
    """Each row's files of rules. Their paths count from the scenario file's `folder`."""
    cells, found = table.words("rules", default=""), {}
    for cell in dict.fromkeys(cells):
        files = [folder / name.strip() for name in cell.split(FILE_SEPARATOR) if name.strip()]
        for missing in filterfalse(os.path.isfile, files):
            raise InputError(f"{table.where(cells.index(cell))}: rules names {missing}, which is no file")
        found[cell] = FILE_SEPARATOR.join(map(str, files))
    return [found[cell] for cell in cells]


def _landing_flags(table: Table, rows: pd.DataFrame, name: str) -> list[bool]:
    rows = rows.assign(word=[word.lower() for word in table.words(name, default="")])
    meant = rows.word.isin(_YES)
    _refuse(table, rows, ~meant & ~rows.word.isin(_NO), name + " is {word!r:.42}, but must be yes or no")
    cause = f"a departure makes no approach, so it has no {name}"
    _refuse(table, rows, meant & rows.goal.isin(SECTORS), cause)
    return meant.tolist()


def _check_touch_and_goes(table: Table, in_order: pd.DataFrame) -> None:
    strays = in_order.groupby("episode")["start"].shift(-1) != in_order.goal
    cause = "after a touch_and_go, the next row of its episode must take off from {goal}"
    _refuse(table, in_order, in_order.touch_and_go & strays, cause)


def _check_numbers(table: Table, rows: pd.DataFrame, airport: Airport) -> None:
    limits = LIMITS | {name: each for name, each in PILOT_NUMBERS.items() if name in rows}
    for name, (low, high, unit) in limits.items():
        cause = f"{name} is {{{name}:g}}, but must be from {low} to {high} {unit}".rstrip()
        _refuse(table, rows, ~rows[name].fillna(low).between(low, high), cause)
    _refuse(table, rows, rows.t % 1 != 0, "t is {t:g}, but must be whole seconds")
    cause = f"({{x:g}}, {{y:g}}) is outside the {RING_KM:g} km ring; x and y are in km"
    _refuse(table, rows, np.hypot(rows.x, rows.y) > RING_KM, cause)
    cause = f"the wind ({{wind_x:g}}, {{wind_y:g}}) is over the limit of {STRONGEST_WIND:g} m/s"
    _refuse(table, rows, np.hypot(rows.wind_x, rows.wind_y) > STRONGEST_WIND, cause)
    rows = rows.assign(ground=airport.ground(rows.x, rows.y))
    cause = "height is {height:g}, but the terrain there is {ground:.3f} km above the field"
    _refuse(table, rows, rows.height < rows.ground, cause)


def _departure_runways(table: Table, rows: pd.DataFrame, airport: Airport) -> NDArray[np.str_]:
    """The runway end of each take-off, which must be on its threshold and lined up."""
    cause = "{start} to {goal} is neither an arrival nor a departure; one must be R1 or R2"
    _refuse(table, rows, rows.start.isin(SECTORS), cause)
    nearest = np.where(rows.x < airport.runway_km / 2, *RUNWAYS)
    runway = np.where(rows.start == "", nearest, rows.start.to_numpy(str))
    threshold = threshold_starts(runway, airport)
    rows = rows.assign(start=runway, threshold_x=threshold["x"], runway_heading=threshold["heading"])
    astray = (np.hypot(rows.x - rows.threshold_x, rows.y) > THRESHOLD_KM) | (rows.height > ON_THE_GROUND_KM)
    cause = (
        "a take-off for {goal} starts on its threshold, which for {start} is ({threshold_x:g}, 0) at "
        "height 0, not at ({x:g}, {y:g}) and {height:g}"
    )
    _refuse(table, rows, astray, cause)
    cause = (
        "a take-off from {start} has heading {runway_heading:g}, not {heading:g}; "
        "headings are anticlockwise from +x, not by the compass"
    )
    _refuse(table, rows, _degrees_apart(rows.heading, rows.runway_heading) > LINED_UP_DEGREES, cause)
    return runway


def _arrival_sectors(table: Table, rows: pd.DataFrame) -> NDArray[np.str_]:
    """The sector in which each arrival starts. It must agree with any that the file states."""
    cause = "{start} to {goal} is no arrival, departure or circuit; a circuit keeps its runway"
    _refuse(table, rows, rows.start.isin(RUNWAYS), cause)
    _refuse(table, rows, rows.height == 0, "an arrival starts in the air, but its height is 0")
    sectors = sector_of(rows.x.to_numpy(), rows.y.to_numpy())
    stated = pd.Index(SECTORS).get_indexer(rows.start) * SECTOR_DEGREES
    off_centre = _degrees_apart(np.degrees(np.arctan2(rows.y, rows.x)), stated)
    outside = (rows.start != "") & (off_centre > SECTOR_DEGREES / 2 + SECTOR_SLACK_DEGREES)
    cause = "start is {start}, but ({x:g}, {y:g}) is in sector {sector}"
    _refuse(table, rows.assign(sector=sectors), outside, cause)
    return sectors


def _degrees_apart(one: NDArray, other: NDArray) -> NDArray:
    return np.abs((one - other + 180) % 360 - 180)


def _number_flights(table: Table, rows: pd.DataFrame) -> None:
    """Add `episode` and `aircraft`: the file's own numbers, or else numbers in order of appearance."""
    episode, aircraft = _labels(table, "episode"), _labels(table, "aircraft")
    if "type" in rows and [label.lower() for label in table.words("aircraft", default="")] == [*rows.type]:
        aircraft = None  # it names their types, which two of them may share
    rows["episode"] = rows.index if episode is None else episode
    rows["aircraft"] = rows.groupby("episode").cumcount() if aircraft is None else aircraft
    cause = "episode {episode} already has an aircraft {aircraft}"
    _refuse(table, rows, rows.duplicated(["episode", "aircraft"]), cause)
    # The circuit after a touch-and-go begins where the one before it did.
    goes_on = rows.sort_values(["episode", "aircraft"]).get("touch_and_go", rows.t < 0)
    placed = rows[~goes_on.shift(fill_value=False).sort_index()]
    cause = "episode {episode} already has an aircraft at this place and time"
    _refuse(table, placed, placed.duplicated(["episode", "t", "x", "y", "height"]), cause)
    if rows.episode.dtype != np.int64:
        rows["episode"] = pd.factorize(rows.episode)[0]
    if rows.aircraft.dtype != np.int64:
        rows["aircraft"] = rows.groupby("episode").cumcount()


def _labels(table: Table, name: str) -> NDArray[np.int64] | list[str] | None:
    """A column as numbers if all are whole and not negative, else as text; None if it is empty."""
    if not any(table.words(name, default="")):
        return None
    try:
        numbers = table.numbers(name)
    except InputError:
        return table.words(name)
    whole = (numbers % 1 == 0) & (numbers >= 0) & (numbers < 2**53)
    return numbers.astype(np.int64) if whole.all() else table.words(name)
