"""Find the files of one data set, in a folder or a zip.

They are `processed_data/{train,test}/N.txt`. Each holds one *scene*: a stretch of time, with the tracks of
all the aircraft that flew in it. An imported data set also has a *manifest*, `processed_data/imported.json`
(format 1), which says where it is from.
"""

import json
import os
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from planner.airports import airport_from_record, airport_record
from planner.errors import InputError, newer_format
from planner.files.archives import MAX_FILE_BYTES, File, check_size, in_folder, in_zip, on_disk, read_unpacked
from planner.files.text import decode
from planner.flight.airport import Airport
from planner.flight.projection import bearing_and_km

SPLITS = ("train", "test")
PROCESSED = "processed_data"
MANIFEST, MANIFEST_FORMAT = "imported.json", 1
MAX_DATA_SET_BYTES = 8 * 2**30
SAME_PLACE_KM = 0.01
"""Coordinates are measured from the runway, so they change if a threshold moves by more than this."""

_SKIPPED = ("raw_data",)  # TrajAir's zips hold the receiver's own logs too
_SPREADSHEET_SUFFIXES = (".csv", ".tsv")
_NOT_A_SCENE = re.compile(r"read_?me|licen[cs]e|notes?$|citation|credit", re.IGNORECASE)


class SceneFile(NamedTuple):
    file: File
    split: str | None
    name: str
    """Such as `test/101`."""
    home: tuple[str, ...]
    """The `Path.parts` of its data set's folder: `("/", "days")` for `/days/processed_data/test/101.txt`."""

    @property
    def is_laid_out(self) -> bool:
        """Whether it lies in `train/`, `test/` or `processed_data/`, and not loose in its `home`."""
        return self.home != self.file.path.parts[:-1]


class Manifest(NamedTuple):
    """What an import knew of its data set."""

    airport: Airport
    """Its elevation was added to each height, to give the scenes' `z`."""
    guessed: frozenset[str]
    """The names of the scenes whose heights may be off, as the ground's altitude had to be guessed."""

    def check(self, airport: Airport, label: str) -> None:
        """Refuse an airport whose runway lies elsewhere. Its name, elevation and pattern may differ."""
        # An airport whose place on the earth is unknown has no thresholds, and passes.
        pairs = zip(self.airport.thresholds, airport.thresholds, strict=False)
        if any(bearing_and_km(*pair)[1] > SAME_PLACE_KM for pair in pairs):
            raise InputError(
                f"{label}: was imported for {_described(self.airport)}, not for {_described(airport)}; "
                "give the airport file that it was imported with, or import it again"
            )


def find_data_set(path: Path) -> tuple[list[SceneFile], Manifest | None]:
    """The scenes of the data set at `path`, in order of split and number, and its manifest if it has one."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if path.is_dir():
        files = in_folder(path, (".txt", *_SPREADSHEET_SUFFIXES, ".zip", MANIFEST), _SKIPPED)
        scenes, manifest = _only_data_set(list(files), str(path))
    elif (file := on_disk(path)).is_zip() or path.suffix.lower() == ".zip":
        scenes, manifest = _only_data_set(in_zip(file, _SKIPPED), str(path))
    else:
        scenes, manifest = [_as_scene(file)], None
    for scene in scenes:
        check_size(scene.file.label, scene.file.size, MAX_FILE_BYTES, "a scene")
    check_size(str(path), sum(scene.file.size for scene in scenes), MAX_DATA_SET_BYTES, "a data set")
    if not manifest and scenes[0].is_laid_out:  # the user may have named only one split, or one file
        folder = scenes[0].file.path.parents[1 if scenes[0].split else 0]
        manifest = on_disk(folder / MANIFEST) if (folder / MANIFEST).is_file() else None
    # Shorter names come first, so that 9 sorts before 10.
    scenes.sort(key=lambda scene: (scene.split or "", len(scene.name), scene.name))
    return scenes, _read_manifest(manifest) if manifest else None


def _only_data_set(files: list[File], label: str) -> tuple[list[SceneFile], File | None]:
    """The scenes among `files`, and their manifest. Without any scene, it looks inside the only zip."""
    scenes = _scenes_among(files)
    zips = [file for file in files if file.path.suffix.lower() == ".zip"]
    # Without scenes, each zip may be a data set.
    homes = sorted({Path(*scene.home) for scene in scenes} if scenes else {file.path for file in zips})
    if not homes:
        raise InputError(f"{label}: holds no scenes; expected files such as {PROCESSED}/train/1.txt")
    if len(homes) > 1:
        names = ", ".join(str(home.relative_to(os.path.commonpath(homes))) for home in homes[:10])
        is_zipped = files[0].depth > 0
        advice = "unpack it and name one of them" if is_zipped else "name one of them"
        raise InputError(f"{label}: holds {len(homes)} data sets ({names}); {advice}")
    if not scenes:
        return _only_data_set(in_zip(zips[0], _SKIPPED), zips[0].label)
    manifests = (file for file in files if file.path.name == MANIFEST)
    return scenes, next((file for file in manifests if _as_scene(file).home == scenes[0].home), None)


def _scenes_among(files: list[File]) -> list[SceneFile]:
    """The text files that are laid out as TrajAir's are or, if there are none, the loose ones."""
    texts, resaved = [], {}
    for scene in map(_as_scene, files):
        stem, suffix = scene.file.path.stem, scene.file.path.suffix.lower()
        if suffix == ".txt" and not _NOT_A_SCENE.match(stem):
            texts.append(scene)
        elif suffix in _SPREADSHEET_SUFFIXES and scene.split and stem.isdigit():
            resaved[scene.home, scene.name] = scene
    # A spreadsheet saves `train/7.txt` as `train/7.csv`, which counts only if the first is gone.
    for scene in texts:
        resaved.pop((scene.home, scene.name), None)
    texts += resaved.values()
    return [scene for scene in texts if scene.is_laid_out] or texts


def _as_scene(file: File) -> SceneFile:
    """The split and the data set that a file's folders show. Its path is absolute, so it has a folder."""
    folders, stem = file.path.parts[:-1], file.path.stem
    split = folders[-1].lower() if folders[-1].lower() in SPLITS else None
    folders = folders[:-1] if split else folders
    home = folders[:-1] if folders[-1].lower() == PROCESSED else folders
    return SceneFile(file, split, f"{split}/{stem}" if split else stem, home)


def write_manifest(
    folder: Path, manifest: Manifest, starts: Mapping[str, int], aircraft: Mapping[str, int]
) -> None:
    """`starts` has each scene's first second since 1970, and `aircraft` the scenes' number for each name.

    Those two are written for the user, to trace a scene back to their logs. Nothing reads them back.
    """
    record = {
        "format": MANIFEST_FORMAT,
        "airport": airport_record(manifest.airport),
        "aircraft": {number: name for name, number in aircraft.items()},
        "scenes": {
            name: {
                "start": datetime.fromtimestamp(start, UTC).isoformat(),
                "field_level_guessed": name in manifest.guessed,
            }
            for name, start in starts.items()
        },
    }
    (folder / MANIFEST).write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")


def _read_manifest(file: File) -> Manifest:
    try:
        record = json.loads(decode(read_unpacked(file), file.label))
        if (version := record["format"]) <= MANIFEST_FORMAT:
            guessed = (name for name, scene in record["scenes"].items() if scene["field_level_guessed"])
            return Manifest(airport_from_record(record["airport"]), frozenset(guessed))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{file.label}: is damaged; import the tracks again") from None
    raise newer_format(file.label, version, MANIFEST_FORMAT)


def _described(airport: Airport) -> str:
    first, second = airport.thresholds
    return f"{airport.name} {first.name}/{second.name} at {first.latitude:.5f}, {first.longitude:.5f}"
