"""Files of nested dicts, lists, numbers, text and tensors. Reading one never runs code from it.

They are in torch's format, or in NumPy's, which spares a reader the seconds that torch takes to load.
"""

from __future__ import annotations

import json
import warnings
import zipfile
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from models.weights import Architecture, OwnModule, PathPredictor, Perceptron, Weights

if TYPE_CHECKING:
    import torch

LARGEST_BYTES = 4 * 2**30
_FOLDER_ATTRIBUTE = 0x10
_OUTLINE = "outline.json"  # the member of a NumPy archive that holds all but the arrays
_ARRAY = "$array"  # in the outline, {_ARRAY: member's name} stands for an array
# Formats 1 and 2 name no architecture, as each could hold only one.
_OURS: dict[int, Architecture] = {1: Perceptron(), 2: PathPredictor()}


class CheckpointError(ValueError):
    """The file is not the checkpoint that was asked for. The message gives the cause."""


def save(path: Path, kind: str, version: int, content: dict[str, Any]) -> None:
    import torch

    # Given a path, torch would write its name into the file, and hide a full disk in a RuntimeError.
    torch.save({"kind": kind, "format": version, **content}, file := BytesIO())
    path.write_bytes(file.getbuffer())


def save_for_numpy(path: Path, kind: str, version: int, content: dict[str, Any]) -> None:
    """Save a file that `load` reads without torch. Tensors come back as arrays, and tuples as lists."""
    arrays: dict[str, Any] = {}

    def set_aside(tensor: torch.Tensor) -> dict[str, str]:
        arrays[name := str(len(arrays))] = tensor.numpy()
        return {_ARRAY: name}

    outline = json.dumps({"kind": kind, "format": version, **content}, default=set_aside)
    with path.open("wb") as file:
        np.savez_compressed(file, **arrays)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(zipfile.ZipInfo(_OUTLINE), outline)  # with no date, so that the bytes repeat


def load(path: Path, kind: str, newest_version: int) -> dict[str, Any]:
    """The content of a file of this `kind`, in either format. Raises CheckpointError for any other file."""
    read = _read_with_numpy if _OUTLINE in _checked_members(path) else _read_with_torch
    try:
        content = read(path)
    except Exception as error:  # torch raises a dozen types for files that it cannot read
        raise CheckpointError(f"not a {kind}: it holds more than tensors and plain values") from error
    if not isinstance(content, dict) or content.get("kind") != kind:
        raise CheckpointError(f"not a {kind}")
    if not isinstance(content.get("format"), int) or content["format"] < 1:
        raise CheckpointError("damaged: it has no format number")
    if content["format"] > newest_version:
        raise CheckpointError(f"its format is {content['format']}; upgrade planner to open it")
    return content


def pack(weights: Weights) -> dict[str, Any]:
    """The entries that a network has in a checkpoint."""
    import torch

    tensors = {name: torch.tensor(array) for name, array in weights.items()}
    return {"architecture": weights.architecture.statement, "weights": tensors}


def unpack(content: dict[str, Any], module: type[torch.nn.Module] | None = None) -> Weights:
    """The inverse of `pack`. A user's own network needs its `module` again: a file imports nothing."""
    arrays = {name: _array(tensor) for name, tensor in content["weights"].items()}
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise ValueError("some weights are not finite")
    return Weights(arrays, _architecture(content, module))


def _read_with_numpy(path: Path) -> Any:
    with np.load(path, allow_pickle=False) as members:
        return json.loads(
            members[_OUTLINE], object_hook=lambda entry: members[entry[_ARRAY]] if _ARRAY in entry else entry
        )


def _read_with_torch(path: Path) -> Any:
    import torch

    with warnings.catch_warnings(action="ignore"):  # torch warns of a foreign file, and then refuses it
        return torch.load(path, map_location="cpu", weights_only=True)


def _array(tensor: torch.Tensor | np.ndarray) -> np.ndarray:
    if isinstance(tensor, np.ndarray):
        return tensor
    return (tensor.float() if tensor.is_floating_point() else tensor).numpy()


def _architecture(content: dict[str, Any], module: type[torch.nn.Module] | None) -> Architecture:
    implied = _OURS.get(content.get("format", 1))
    if not (statement := content.get("architecture", implied and implied.statement)):
        raise CheckpointError("damaged: it states no architecture")
    name, known = statement["name"], list(_OURS.values())
    if name == OwnModule.NAME:
        if module is None or module.__name__ != statement["class"]:
            raise CheckpointError(f"its network is your own: give --network FILE.py:{statement['class']}")
        known = [OwnModule(module, statement["features"], statement["actions"])]
    elif module is not None:
        raise CheckpointError(f"its network is a {name}, not your {module.__name__}")
    for architecture in known:
        if architecture.statement == statement:
            return architecture
    raise CheckpointError(f"its architecture, {statement}, is unknown; a later planner may open it")


def _checked_members(path: Path) -> list[str]:
    """The names in an archive that is whole. Torch writes a checksum of each tensor, but never checks it."""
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
    return archive.namelist()
