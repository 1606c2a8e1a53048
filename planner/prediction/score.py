"""The published protocol of TrajAir: the error of the best of five joint futures."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tqdm import trange

from models.paths.design import HORIZON_S, OBSERVED, Design
from models.paths.joint import joint_futures
from models.serving import freeze
from models.weights import Weights
from planner.data.dataset import Scene, choose_airport, load_dataset
from planner.errors import InputError
from planner.policies.model import load_model
from planner.prediction.windows import Windows, cut_windows, situations
from planner.settings.train import ScoreSettings

CONSTANT_VELOCITY = "constant-velocity"
SECONDS = np.arange(10, HORIZON_S + 1, 10)
SAMPLES = 5
_AT_ONCE = 512  # windows

Forecast = Callable[[Windows, NDArray, NDArray], NDArray]
"""From windows and their `members` and groups to joint futures (M, K, SECONDS, 3), the likeliest first."""


class Score(NamedTuple):
    """Mean errors in km: along the whole path (ADE), and at its end (FDE)."""

    ade: float
    fde: float
    windows: int
    likeliest_ade: float
    likeliest_fde: float


def score(settings: ScoreSettings) -> Score:
    """The errors of a model on the test split."""
    forecast = constant_velocity if settings.model == CONSTANT_VELOCITY else _forecast_of_file(settings.model)
    scenes = load_dataset(settings.data, choose_airport(settings.airport, settings.data), split="test").scenes
    return measure(forecast, whole_windows(scenes, str(settings.data)), settings.altitude_shift)


def whole_windows(scenes: Sequence[Scene], label: str) -> Windows:
    windows = cut_windows(scenes, OBSERVED, HORIZON_S)
    if not len(windows):
        raise InputError(f"{label}: no aircraft is recorded for {OBSERVED + HORIZON_S} seconds in a row")
    return windows


def measure(forecast: Forecast, windows: Windows, altitude_shift: float = 0.0) -> Score:
    """The errors of `forecast` on these windows, after `altitude_shift` km is added to every z."""
    windows = replace(windows, position=windows.position + np.array([0, 0, altitude_shift], np.float32))
    best, likeliest = [], []
    for first in trange(0, len(windows), _AT_ONCE, desc="scoring", leave=False, delay=2, disable=None):
        members, group = windows.members(np.arange(first, min(first + _AT_ONCE, len(windows))))
        truth, _ = windows.future(members, SECONDS)
        errors = np.linalg.norm(forecast(windows, members, group) - truth[:, np.newaxis], axis=3)
        sizes = np.bincount(group)
        joint = np.add.reduceat(errors, np.cumsum(sizes) - sizes, dtype=float) / sizes[:, None, None]
        best.append(joint[np.arange(len(joint)), joint.mean(axis=2).argmin(axis=1)])
        likeliest.append(joint[:, 0])
    (ade, fde), single = (_ade_and_fde(np.concatenate(errors)) for errors in (best, likeliest))
    return Score(ade, fde, len(windows), *single)


def constant_velocity(windows: Windows, members: NDArray, group: NDArray) -> NDArray:
    track = windows.past(members, OBSERVED)[:, np.newaxis]
    now = track[:, :, -1:]
    return now + (now - track[:, :, :1]) * SECONDS[:, np.newaxis] / (OBSERVED - 1)


def forecast_of(weights: Weights, design: Design) -> Forecast:
    """A network's forecast. One that takes a goal is told none, as the protocol gives it no way to know."""
    network, scored = freeze(weights), np.isin(design.seconds, SECONDS)

    def forecast(windows: Windows, members: NDArray, group: NDArray) -> NDArray:
        futures, chances = design.predictions(network(situations(windows, members, group, design).rows()))
        return joint_futures(futures[:, :, scored], chances, group, SAMPLES)

    return forecast


def _forecast_of_file(path: str | Path) -> Forecast:
    if not Path(path).exists():
        raise InputError(f"{path}: no such file; --model takes a model file or {CONSTANT_VELOCITY}")
    model = load_model(path)
    if model.design is None:
        raise InputError(
            f"{path}: this model chooses manoeuvres and predicts no paths; "
            f"score {CONSTANT_VELOCITY}, or a model from --algo tcn, goalgail or social"
        )
    return forecast_of(model.weights, model.design)


def _ade_and_fde(errors: NDArray) -> tuple[float, float]:
    return float(errors.mean()), float(errors[:, -1].mean())
