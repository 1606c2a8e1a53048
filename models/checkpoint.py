"""Files of nested dicts, lists, numbers, text and tensors. Reading one never runs code from it."""

from __future__ import annotations

import zipfile
from pathlib import Path
from typing import Any

import torch

LARGEST_BYTES = 4 * 2**30
_FOLDER_ATTRIBUTE = 0x10


class CheckpointError(ValueError):
    """The file is not the checkpoint that was asked for. The message gives the cause."""


def save(path: Path, kind: str, version: int, content: dict[str, Any]) -> None:
    with path.open("wb") as file:  # given a path, torch would write its name into the file
        torch.save({"kind": kind, "format": version, **content}, file)


def load(path: Path, kind: str, newest_version: int) -> dict[str, Any]:
    _check_archive(path)
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # torch raises a dozen types for files that it cannot read
        raise CheckpointError(f"not a {kind}: it holds more than tensors and plain values") from error
    if not isinstance(content, dict) or content.get("kind") != kind:
        raise CheckpointError(f"not a {kind}")
    if not isinstance(content.get("format"), int) or content["format"] < 1:
        raise CheckpointError("damaged: it has no format number")
    if content["format"] > newest_version:
        raise CheckpointError(f"its format is {content['format']}; upgrade planner to open it")
    return content


def _check_archive(path: Path) -> None:
    """Torch writes a checksum of each tensor, but does not check them as it reads."""
    try:
        with zipfile.ZipFile(path) as archive:
            too_large = sum(member.file_size for member in archive.infolist()) > LARGEST_BYTES
            damaged = not too_large and archive.testzip()
            # No checksum covers this bit, and torch would leave such a member's tensor uninitialised.
            if any(member.external_attr & _FOLDER_ATTRIBUTE for member in archive.infolist()):
                raise zipfile.BadZipFile("a member is marked as a folder")
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise CheckpointError(str(error.strerror).lower()) from error
    except Exception as error:
        raise CheckpointError("damaged, or not a checkpoint") from error
    if too_large:
        raise CheckpointError(f"it unpacks to more than {LARGEST_BYTES // 2**30} GiB")
    if damaged:
        raise CheckpointError("damaged: a checksum does not match")
