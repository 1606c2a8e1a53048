"""Load a data set in TrajAir's format, with heights above the field."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from math import isnan, nan
from pathlib import Path
from statistics import median

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from planner.airports import read_airport
from planner.data.altitude import field_levels, ground_readings
from planner.data.folder import SPLITS, Manifest, SceneFile, find_data_set
from planner.data.motion import stretches
from planner.data.rows import parse_rows
from planner.errors import InputError, did_you_mean
from planner.flight.airport import KBTP, Airport

READER_THREADS = min(os.cpu_count() or 1, 4)
BATCH = 16
"""A thread takes this many scenes at once, as handing one over costs about as much as reading it."""


@dataclass(frozen=True, eq=False)
class Scene:
    """One file's samples, sorted by aircraft and then by frame."""

    name: str
    """Such as `test/101`."""
    split: str | None
    frame: NDArray[np.int64]
    """(N,) seconds on the scene's clock."""
    aircraft: NDArray[np.int64]
    """(N,) the number of each sample's aircraft."""
    position: NDArray[np.float64]
    """(N, 3): x, y and z as recorded, in km."""
    height: NDArray[np.float64]
    """(N,) km above the field, never negative."""
    wind: NDArray[np.float64]
    """(N, 2) in m/s, the way the air moves."""
    field_level: float
    """What z reads on the runway, in km."""
    field_level_guessed: bool
    """True if no aircraft in the scene was seen on the ground."""

    def __len__(self) -> int:
        return len(self.frame)

    def tracks(self) -> list[slice]:
        """The rows of each aircraft. Frames may have gaps."""
        return stretches(np.diff(self.aircraft) != 0)


@dataclass(frozen=True, eq=False)
class Dataset:
    scenes: list[Scene]
    """Never empty; in order of split and number."""


def choose_airport(file: str | os.PathLike[str] | None, data: str | os.PathLike[str] | None) -> Airport:
    """The airport in `file`; or else the one that `data` was imported for; or else KBTP."""
    if file is not None:
        return read_airport(Path(file))
    manifest = None if data is None else find_data_set(Path(data))[1]
    return manifest.airport if manifest else KBTP


def load_dataset(path: str | os.PathLike[str], airport: Airport = KBTP, split: str | None = None) -> Dataset:
    """Read a data set's folder, its `processed_data`, one split, one file, or a zip of any.

    `split="train"` never returns test scenes. `split="test"` returns the test scenes, or whatever
    `path` holds if it has no test split. Empty files are left out. A data set that was imported for
    another airport is refused.
    """
    if split is not None and split not in SPLITS:
        raise InputError(f"there is no split {split!r}; {did_you_mean(split, SPLITS)}")
    files, manifest = find_data_set(Path(path))
    if manifest:
        manifest.check(airport, str(path))
    scenes = _read(_select(files, split, str(path)), airport, manifest)
    if not scenes:
        raise InputError(f"{path}: holds no samples" + (f" for the {split} split" if split else ""))
    # A guess draws on its own split alone, so that nothing leaks between training and testing.
    guesses = {name: _guess_level(scenes, name, airport) for name in (*SPLITS, None)}
    return Dataset([_levelled(s, guesses[s.split]) if isnan(s.field_level) else s for s in scenes])


def _select(files: list[SceneFile], split: str | None, label: str) -> list[SceneFile]:
    tests = [file for file in files if file.split == "test"]
    if split == "train":
        if len(tests) == len(files):
            raise InputError(f"{label}: holds only test scenes, which are never trained on")
        return [file for file in files if file.split != "test"]
    return tests if split == "test" and tests else files


def _read(files: list[SceneFile], airport: Airport, manifest: Manifest | None) -> list[Scene]:
    def read(batch: list[SceneFile]) -> list[Scene]:
        parsed = ((source, parse_rows(source.file.read(), source.file.label)) for source in batch)
        return [_scene(source, rows, airport, manifest) for source, rows in parsed if rows.size]

    batches = [files[first : first + BATCH] for first in range(0, len(files), BATCH)]
    # Unpacking and parsing release the GIL, and they are most of the work.
    pool = ThreadPoolExecutor(READER_THREADS)
    try:
        progress = tqdm(pool.map(read, batches), "reading", len(batches), leave=False, delay=2, disable=None)
        return [scene for batch in progress for scene in batch]
    finally:
        pool.shutdown(cancel_futures=True)


def _scene(source: SceneFile, rows: NDArray, airport: Airport, manifest: Manifest | None) -> Scene:
    """Make a scene of a file's rows. Its heights are NaN if other scenes must tell the field's level."""
    if manifest:
        level, guessed = manifest.airport.elevation_km, source.name in manifest.guessed
        height = rows[4] - level
    else:
        tracks, readings = zip(*ground_readings(rows, airport), strict=True)
        level, track_levels = field_levels(list(readings)) or (nan, [nan] * len(tracks))
        guessed, height = isnan(level), rows[4].copy()
        for track, track_level in zip(tracks, track_levels, strict=True):
            height[track] -= track_level
    # The two whole numbers take the place of their floats, which saves a fifth of the memory.
    frame, aircraft = whole = rows[:2].view(np.int64)
    whole[:] = rows[:2]
    np.maximum(height, 0, out=height)
    return Scene(source.name, source.split, frame, aircraft, rows[2:5].T, height, rows[5:].T, level, guessed)


def _guess_level(scenes: list[Scene], split: str | None, airport: Airport) -> float:
    measured = [
        scene.field_level for scene in scenes if scene.split == split and not scene.field_level_guessed
    ]
    return median(measured) if measured else airport.elevation_km


def _levelled(scene: Scene, level: float) -> Scene:
    return replace(scene, field_level=level, height=np.maximum(scene.position[:, 2] - level, 0))
