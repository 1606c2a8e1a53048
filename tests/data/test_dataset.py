import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from planner.data.dataset import load_dataset
from planner.errors import InputError
from tests.data.synthetic import write_dataset

TRAIN = [f"train/{n}" for n in (1, 2, 4, 5, 7, 8, 10)]
TEST = [f"test/{n}" for n in (3, 6, 9)]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    write_dataset(folder, scenes=10)
    return folder


@pytest.fixture
def week(original, tmp_path):
    return shutil.copytree(original, tmp_path / "week")


def names(path, split=None):
    return [scene.name for scene in load_dataset(path, split=split).scenes]


def zipped(path, archive, top=True):
    with zipfile.ZipFile(archive, "w") as file:
        for member in sorted(path.rglob("*"), reverse=True) if path.is_dir() else [path]:
            file.write(member, member.relative_to(path.parent if top else path))
    return archive


@pytest.mark.parametrize(
    ("part", "expected"),
    [("", TEST + TRAIN), ("processed_data", TEST + TRAIN), ("processed_data/train", TRAIN)],
)
def test_any_level_reads_the_same_from_a_folder_and_a_zip(week, tmp_path, part, expected):
    assert names(week / part) == expected
    assert names(zipped(week / part, tmp_path / "upload.zip")) == expected


def test_a_zip_inside_a_zip_gives_the_same_samples(week, tmp_path):
    outer = zipped(zipped(week, tmp_path / "inner.zip"), tmp_path / "outer.zip")
    for plain, packed in zip(load_dataset(week).scenes, load_dataset(outer).scenes, strict=True):
        np.testing.assert_array_equal(plain.position, packed.position)
        np.testing.assert_array_equal(plain.height, packed.height)


def test_clutter_and_empty_files_change_nothing(week, tmp_path):
    for name in [
        "__MACOSX/train/1.txt",
        "raw_data/1.txt",
        "processed_data/train/._1.txt",
        "README.txt",
        "a.txt",
    ]:
        (week / name).parent.mkdir(parents=True, exist_ok=True)
        (week / name).write_bytes(b"\0\5\26 not a scene")
    (week / "processed_data/train/99.txt").touch()
    assert names(week) == names(zipped(week, tmp_path / "week.zip")) == TEST + TRAIN


def test_a_scene_that_a_spreadsheet_saved_as_csv_counts_once(week, tmp_path):
    train = week / "processed_data/train"
    for name in "1", "2":
        (train / f"{name}.csv").write_text((train / f"{name}.txt").read_text().replace(" ", ","))
    (train / "1.txt").unlink()
    (train / "summary.csv").write_text("scene,rows")
    assert names(week) == names(shutil.make_archive(tmp_path / "week", "zip", week)) == TEST + TRAIN


def test_training_never_sees_test_scenes(week, tmp_path, monkeypatch):
    test = week / "processed_data/test"
    assert names(week, "train") == TRAIN
    monkeypatch.chdir(test)
    for path in [test, Path(), Path("3.txt"), zipped(test, tmp_path / "test.zip", top=False)]:
        with pytest.raises(InputError, match="only test scenes"):
            load_dataset(path, split="train")


def test_the_test_split_falls_back_to_what_was_named(week, tmp_path):
    assert names(week, "test") == TEST
    assert names(week / "processed_data/train", "test") == TRAIN
    assert names(week / "processed_data/train/4.txt", "test") == ["train/4"]
    loose = (week / "processed_data/test").rename(tmp_path / "loose")
    assert names(loose, "test") == names(loose, "train") == ["3", "6", "9"]


def test_several_data_sets_are_listed(week, tmp_path):
    shutil.copytree(week, tmp_path / "other")
    with pytest.raises(InputError, match=r"2 data sets \(other, week\)"):
        load_dataset(tmp_path)
    (tmp_path / "zips").mkdir()
    for name in ("a.zip", "b.zip"):
        zipped(week, tmp_path / "zips" / name)
    with pytest.raises(InputError, match=r"\(a.zip, b.zip\); unpack it"):
        load_dataset(zipped(tmp_path / "zips", tmp_path / "all.zip"))


def test_nothing_to_read_is_refused(tmp_path):
    with pytest.raises(InputError, match="no such file or folder"):
        load_dataset(tmp_path / "absent")
    with pytest.raises(InputError, match="holds no scenes"):
        load_dataset(tmp_path)
    (tmp_path / "1.txt").write_text("\n")
    with pytest.raises(InputError, match="holds no samples"):
        load_dataset(tmp_path)


def test_a_damaged_zip_is_refused(week, tmp_path):
    archive = zipped(week, tmp_path / "week.zip")
    whole = archive.read_bytes()
    archive.write_bytes(whole[:5000])
    with pytest.raises(InputError, match="not a whole zip"):
        load_dataset(archive)
    archive.write_bytes(whole[:5000] + b"##" + whole[5002:])
    with pytest.raises(InputError, match=r"week.zip/week/processed_data/train/8.txt: cannot be unpacked"):
        load_dataset(archive)


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("data.folder.MAX_FILE_BYTES", "for a scene"),
        ("data.folder.MAX_DATA_SET_BYTES", "for a data set"),
        ("files.archives.MAX_INNER_ZIP_BYTES", "for a zip inside a zip"),
        ("files.archives.MAX_ZIP_DEPTH", "nested more than 1 deep"),
        ("files.archives.MAX_FILES", "more than 1 files"),
    ],
)
def test_an_archive_past_a_limit_is_refused(week, tmp_path, monkeypatch, limit, message):
    outer = zipped(zipped(week, tmp_path / "inner.zip"), tmp_path / "outer.zip")
    monkeypatch.setattr(f"planner.{limit}", 1)
    with pytest.raises(InputError, match=message):
        load_dataset(outer)
