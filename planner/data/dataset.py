"""Load a data set in TrajAir's format, with heights above the field."""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from planner.data.altitude import field_levels, ground_reading
from planner.data.motion import stretches
from planner.data.rows import parse_rows
from planner.data.sources import SPLITS, Source, find_scene_files
from planner.errors import InputError, did_you_mean
from planner.flight.airport import KBTP, Airport

__all__ = ["Dataset", "Scene", "load_dataset"]

READER_THREADS = min(os.cpu_count() or 1, 4)


@dataclass(frozen=True, eq=False)
class Scene:
    """One file's samples, sorted by aircraft and then by frame."""

    name: str
    """Such as `test/101`."""
    split: str | None
    frame: NDArray[np.int64]
    """(N,) seconds on the scene's clock."""
    aircraft: NDArray[np.int64]
    """(N,)"""
    position: NDArray[np.float64]
    """(N, 3): x, y and z as recorded, in km."""
    height: NDArray[np.float64]
    """(N,) km above the field, never negative."""
    wind: NDArray[np.float64]
    """(N, 2) in m/s, the way the air moves."""
    field_level: float
    """What z reads on the runway, in km."""
    field_level_guessed: bool

    def __len__(self) -> int:
        return len(self.frame)

    def tracks(self) -> list[slice]:
        """The rows of each aircraft. Frames may have gaps."""
        return stretches(np.diff(self.aircraft) != 0)


@dataclass(frozen=True, eq=False)
class Dataset:
    scenes: list[Scene]
    """Never empty; in order of split and number."""


@dataclass(frozen=True)
class _Recording:
    """A scene whose field level may still be unknown."""

    source: Source
    rows: NDArray[np.float64]
    tracks: list[slice]
    levels: tuple[float, list[float]] | None


def load_dataset(path: str | os.PathLike[str], airport: Airport = KBTP, split: str | None = None) -> Dataset:
    """Read a data set's folder, its `processed_data`, one split, one file, or a zip of any.

    `split="train"` never returns test scenes. `split="test"` returns the test scenes, or whatever
    `path` holds if it has no test split. Empty files are left out.
    """
    if split is not None and split not in SPLITS:
        raise InputError(f"there is no split {split!r}; {did_you_mean(split, SPLITS)}")
    with ExitStack() as open_zips:
        sources = _select(find_scene_files(Path(path), open_zips), split, str(path))
        recordings = _read(sources, airport)
    if not recordings:
        raise InputError(f"{path}: holds no samples" + (f" for the {split} split" if split else ""))
    # A guess draws on its own split alone, so that nothing leaks between training and testing.
    guesses = {name: _guess_level(recordings, name, airport) for name in (*SPLITS, None)}
    return Dataset([_scene(recording, guesses[recording.source.split]) for recording in recordings])


def _select(sources: list[Source], split: str | None, label: str) -> list[Source]:
    tests = [source for source in sources if source.split == "test"]
    if split == "train":
        if len(tests) == len(sources):
            raise InputError(f"{label}: holds only test scenes, which are never trained on")
        return [source for source in sources if source.split != "test"]
    return tests if split == "test" and tests else sources


def _read(sources: list[Source], airport: Airport) -> list[_Recording]:
    # Unpacking and parsing release the GIL, and they are most of the work.
    pool = ThreadPoolExecutor(READER_THREADS)
    try:
        parsed = pool.map(lambda source: parse_rows(source.read(), source.label), sources)
        progress = tqdm(parsed, "reading", len(sources), unit="scene", leave=False, delay=2, disable=None)
        return [
            _measure(source, rows, airport)
            for rows, source in zip(progress, sources, strict=True)
            if rows.size
        ]
    finally:
        pool.shutdown(cancel_futures=True)


def _measure(source: Source, rows: NDArray[np.float64], airport: Airport) -> _Recording:
    tracks = stretches(np.diff(rows[1]) != 0)
    readings = [ground_reading(rows[0, track], rows[2:5, track].T, airport) for track in tracks]
    return _Recording(source, rows, tracks, field_levels(readings))


def _guess_level(recordings: list[_Recording], split: str | None, airport: Airport) -> float:
    measured = [r.levels[0] for r in recordings if r.levels and r.source.split == split]
    return median(measured) if measured else airport.elevation_km


def _scene(recording: _Recording, guess: float) -> Scene:
    rows, tracks = recording.rows, recording.tracks
    level, track_levels = recording.levels or (guess, [guess] * len(tracks))
    ground = np.repeat(track_levels, [track.stop - track.start for track in tracks])
    return Scene(
        name=recording.source.name,
        split=recording.source.split,
        frame=rows[0].astype(np.int64),
        aircraft=rows[1].astype(np.int64),
        position=rows[2:5].T,
        height=np.maximum(rows[4] - ground, 0),
        wind=rows[5:].T,
        field_level=level,
        field_level_guessed=recording.levels is None,
    )
