"""Group visits into scenes and scenes into splits, and write and draw them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import NDArray

from planner.data.dataset import Scene
from planner.data.flights import RecordedFlight
from planner.data.importing.report import ImportReport
from planner.data.importing.visits import Visit
from planner.data.importing.weather import Weather
from planner.data.rows import COLUMNS
from planner.flight.airport import RUNWAYS, Airport
from planner.units import DAY_S

TEST_SHARE = 0.25
SAME_SCENE_S = 60
"""The longest that the sky may be empty within a scene."""

COLOURS = {"arrival": "tab:blue", "circuit": "tab:orange", "departure": "tab:green"}
MOST_LINES = 400
REACH_KM = 5.0


def local_day(time: int, airport: Airport) -> int:
    """The day's number by the sun, since midnight in Greenwich is the busy evening in America."""
    return int((time + airport.thresholds[0].longitude / 360 * DAY_S) // DAY_S)


def make_scenes(
    visits: list[Visit], numbers: dict[str, int], airport: Airport, weather: Weather, report: ImportReport
) -> tuple[list[Scene], list[int]]:
    """Scenes without names, and the second since 1970 at which each starts.

    The `visits` are in order of time, and have heights as altitudes. `numbers` has one for each aircraft.
    """
    wind = weather.wind(np.concatenate([visit.time for visit in visits]))
    if unknown := np.isnan(wind[:, 0]).sum():
        report.guess(f"the air is calm in {unknown:,} of the {len(wind):,} rows, for lack of a METAR")
    winds = np.split(wind, np.cumsum([len(visit.time) for visit in visits])[:-1])
    groups = list(_groups(visits, airport))
    scenes = [_scene(visits[group], winds[group], numbers, airport) for group in groups]
    return scenes, [int(visits[group.start].time[0]) for group in groups]


def _groups(visits: list[Visit], airport: Airport) -> Iterator[slice]:
    """The visits of each scene: those of one day that share the sky."""
    first, end = 0, visits[0].time[-1]
    for index, visit in enumerate(visits):
        new_day = local_day(visit.time[0], airport) != local_day(visits[first].time[0], airport)
        if new_day or visit.time[0] > end + SAME_SCENE_S:
            yield slice(first, index)
            first, end = index, visit.time[-1]
        end = max(end, visit.time[-1])
    yield slice(first, len(visits))


def _scene(visits: list[Visit], winds: list[NDArray], numbers: dict[str, int], airport: Airport) -> Scene:
    """One scene, rounded as its file will be. Its frame 0 is the first visit's start."""
    frame = np.concatenate([visit.time for visit in visits]) - visits[0].time[0]
    aircraft = np.concatenate([np.full(len(visit.time), numbers[visit.aircraft]) for visit in visits])
    order = np.lexsort([frame, aircraft])
    x, y, height = np.concatenate([visit.position for visit in visits])[order].T
    height, level = height.round(4), airport.elevation_km
    position = np.column_stack([x, y, height + level]).round(5)
    wind = np.nan_to_num(np.concatenate(winds))[order].round(2)
    guessed = any(visit.level_guessed for visit in visits)
    return Scene("", None, frame[order], aircraft[order], position, height, wind, level, guessed)


def split_by_day(scenes: list[Scene], days: list[int], days_with_flights: set[int]) -> list[Scene]:
    """Number the scenes, and set the last quarter of the days with flights aside for testing."""
    flown = sorted(days_with_flights)
    tested = max(round(TEST_SHARE * len(flown)), 1) if len(flown) > 1 else 0
    splits = ["test" if tested and day >= flown[-tested] else "train" for day in days]
    return [
        replace(scene, name=f"{split}/{number}", split=split)
        for number, (scene, split) in enumerate(zip(scenes, splits, strict=True), start=1)
    ]


def write_scene(scene: Scene, folder: Path) -> None:
    """Write a scene in TrajAir's format, with its rows in order of frame."""
    file = folder / f"{scene.name}.txt"
    file.parent.mkdir(parents=True, exist_ok=True)
    order = np.argsort(scene.frame, kind="stable")
    columns = [scene.frame, scene.aircraft, *scene.position.T, *scene.wind.T]
    table = pa.table([column[order] for column in columns], names=COLUMNS)
    pyarrow.csv.write_csv(table, str(file), pyarrow.csv.WriteOptions(include_header=False, delimiter=" "))


def draw_flights(
    scenes: Sequence[Scene], flights: Sequence[RecordedFlight], airport: Airport, file: Path
) -> None:
    """Save a picture of the flights found, in which a wrong runway or unit shows at a glance."""
    figure = Figure(figsize=(0.75 * airport.runway_km + 8.4, 10), layout="constrained")
    above, beside = figure.subplots(2, sharex=True, height_ratios=[4, 1])
    pieces = (
        piece
        for scene in scenes[:: len(scenes) // MOST_LINES + 1]
        for track in scene.tracks()
        for piece in np.split(scene.position[track, :2], np.flatnonzero(np.diff(scene.frame[track]) > 1) + 1)
    )
    above.add_collection(LineCollection(list(pieces), color="0.8", linewidth=0.6, label="all tracks"))
    for kind, colour in COLOURS.items():
        paths = [flight.path for flight in flights if flight.kind == kind]
        label, shown = f"{kind}s: {len(paths):,}", paths[:: len(paths) // MOST_LINES + 1]
        for axes, columns in (above, [0, 1]), (beside, [0, 2]):
            lines = [path[:, columns] for path in shown]
            axes.add_collection(LineCollection(lines, color=colour, linewidth=0.9, alpha=0.8, label=label))
    above.plot([0, airport.runway_km], [0, 0], color="black", linewidth=4, zorder=1)
    for runway, threshold in zip(RUNWAYS, airport.thresholds, strict=True):
        place = airport.end(runway).threshold_x, -0.35
        above.text(*place, threshold.name, ha="center", parse_math=False)
    above.set(
        xlim=(-REACH_KM, airport.runway_km + REACH_KM), ylim=(-REACH_KM, REACH_KM), ylabel="y, km", aspect=1
    )
    above.set_title(airport.name, parse_math=False)
    above.legend(loc="upper right")
    beside.set(ylim=(0, 2.5 * airport.pattern_height_km), xlabel="x, km", ylabel="height, km")
    figure.savefig(file, dpi=110)
