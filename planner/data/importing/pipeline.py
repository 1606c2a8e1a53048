"""The import, from the files to the folder."""

import os
import shutil
from collections import Counter
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from planner.data.dataset import Scene
from planner.data.flights import RecordedFlight, find_flights
from planner.data.folder import PROCESSED, Manifest, write_manifest
from planner.data.importing.heights import drop_misread_visits, with_heights
from planner.data.importing.report import ImportOptions, ImportReport
from planner.data.importing.samples import SampleReader, listed
from planner.data.importing.scenes import draw_flights, local_day, make_scenes, split_by_day, write_scene
from planner.data.importing.visits import USUAL_GAP_S, find_visits
from planner.data.importing.weather import Weather, read_metars
from planner.errors import InputError
from planner.files.atomic import check_writable, writing_to
from planner.flight.airport import RUNWAYS, Airport

PICTURE = "flights.png"
FASTEST_LOG_S = 0.05

_progress = partial(tqdm, unit="scene", leave=False, delay=2, disable=None)


def import_tracks(
    files: Iterable[str | os.PathLike[str]],
    airport: Airport,
    out: str | os.PathLike[str],
    options: ImportOptions | None = None,
) -> ImportReport:
    """Make the data set `out` of these files, folders and zips. It appears whole or not at all."""
    paths, out, options, report = (
        list(map(Path, files)),
        Path(out),
        options or ImportOptions(),
        ImportReport(),
    )
    options.check()
    check_writable(out / PICTURE)
    if (out / PROCESSED).exists():
        raise InputError(f"{out}: already holds a data set; delete it, or name another folder")
    metars = [read_metars(options.metar, airport, options, report)] if options.metar else []
    samples = SampleReader(airport, options, report).read(paths)
    metars.append(pd.DataFrame({"time": samples.time, "metar": samples.pop("metar")}))
    weather = Weather(pd.concat(metars), airport)
    visits = drop_misread_visits(find_visits(samples, airport, options.max_gap_s, report), airport, report)
    if all((visit.on_ground | visit.taxiing(airport)).all() for visit in visits):
        dropped = "; ".join(report.dropped_lines()) or "nothing"
        pace = _odd_pace(samples, options.max_gap_s or USUAL_GAP_S)
        cause = f"no track in the air at {airport.name} is left{pace}"
        raise InputError(f"{listed(paths)}: {cause}. Dropped: {dropped}")

    visits = with_heights(visits, airport, weather, report)
    numbers = {name: n for n, name in enumerate(dict.fromkeys(visit.aircraft for visit in visits), start=1)}
    scenes, starts = make_scenes(visits, numbers, airport, weather, report)
    by_scene = [find_flights([scene], airport) for scene in _progress(scenes, "finding flights")]
    days = [local_day(start, airport) for start in starts]
    scenes = split_by_day(scenes, days, {day for day, found in zip(days, by_scene, strict=True) if found})
    flights = [flight for found in by_scene for flight in found]
    _count(scenes, flights, len(numbers), len(set(days)), report)
    _check_sides(flights, airport, report)

    staging = out / ".importing"  # hidden, so that no reader of the folder picks it up
    shutil.rmtree(staging, ignore_errors=True)
    with writing_to(out):
        for scene in _progress(scenes, "writing"):
            write_scene(scene, staging)
        manifest = Manifest(airport, frozenset(scene.name for scene in scenes if scene.field_level_guessed))
        names = [scene.name for scene in scenes]
        write_manifest(staging, manifest, dict(zip(names, starts, strict=True)), numbers)
        draw_flights(scenes, flights, airport, out / PICTURE)
        staging.rename(out / PROCESSED)
    return report


def _odd_pace(samples: pd.DataFrame, max_gap_s: float) -> str:
    """A hint for the user, if the samples are so far apart or so close that their times must be misread."""
    steps = samples.sort_values("time").groupby("aircraft").time.diff()
    step = steps[steps > 0].median()
    if step > max_gap_s:
        return f". Samples are {step:g} s apart; give a larger --max-gap, or times in seconds"
    return f". Samples are only {step:.2g} s apart; give times in seconds" if step < FASTEST_LOG_S else ""


def _count(
    scenes: list[Scene], flights: list[RecordedFlight], aircraft: int, days: int, report: ImportReport
) -> None:
    """Fill in what the `report` says was kept, and note what the data set will be no good for."""
    kinds, splits = Counter(flight.kind for flight in flights), Counter(scene.split for scene in scenes)
    report.kept = {
        "rows": sum(map(len, scenes)),
        "aircraft": aircraft,
        "days": days,
        "train_scenes": splits["train"],
        "test_scenes": splits["test"],
        "arrivals_from_outside": kinds["arrival"],
        "circuits": kinds["circuit"],
        "departures": kinds["departure"],
    }
    if not flights:
        report.notes.append(
            f"no flight was seen to use this runway, so there is nothing to train on or fly again. {PICTURE} "
            "shows whether they used another; if the tracks break off, try a larger --max-gap"
        )
        return
    if not splits["test"]:
        report.notes.append(
            "all flights are of one day, so there is no test split: `run` flies those trained on"
        )
    if kinds["circuit"] == len(flights):
        report.notes.append("there are only circuits, and `--scenarios dataset` needs arrivals or departures")


def _check_sides(flights: list[RecordedFlight], airport: Airport, report: ImportReport) -> None:
    """Note circuits on the other side than the airport file's, as training would leave them all out."""
    for runway in RUNWAYS:
        circuits = [flight.path for flight in flights if (flight.kind, flight.runway) == ("circuit", runway)]
        opposite = sum(airport.end(runway).frame(*path.T[:2])[1].mean() < 0 for path in circuits)
        if 2 * opposite > len(circuits):
            side = "left" if runway in airport.right_hand else "right"
            report.notes.append(
                f"{opposite} of {len(circuits)} circuits to {runway} turn {side}, against the airport file; "
                f'if that is the custom there, write pattern = "{side}" under [{runway}]'
            )
