"""The social predictor's error on held-out parts of a train split. The test split is never read.

    python benchmarks/prediction.py DATA scenes|days [SETTING=VALUE]...

`scenes` holds out every fourth scene, as the published split shares its days. `days` holds out the last
two days, which stand in for another week. The settings are those of `planner train --algo social`.
"""

import sys
import time
from dataclasses import replace

import numpy as np

from models.paths.design import design_of
from planner.data.dataset import choose_airport, load_dataset
from planner.prediction.score import constant_velocity, forecast_of, measure, whole_windows
from planner.prediction.train import train_paths
from planner.settings import TrainSettings

EVERY = 7  # windows; neighbours are nearly the same
SHIFTS_KM = (-0.2, -0.1, 0.1, 0.2)


def held_out(scenes, part):
    if part == "scenes":
        return np.arange(len(scenes)) % 4 == 0
    day = np.cumsum(np.diff([scene.frame.min() for scene in scenes], prepend=0) < 0)  # frames restart daily
    return day >= day.max() - 1


def thinned(scenes):
    windows = whole_windows(scenes, "the held-out scenes")
    members, group = windows.members(np.arange(0, len(windows), EVERY))
    bounds = np.append(0, np.bincount(group).cumsum())
    return replace(
        windows, now=windows.now[members], seconds_left=windows.seconds_left[members], bounds=bounds
    )


def main(data, part, *words):
    given = {name: int(value) if value.isdigit() else value for name, value in (w.split("=") for w in words)}
    airport, rng = choose_airport(None, data), np.random.default_rng(0)
    scenes = np.array(load_dataset(data, airport, split="train").scenes)
    held, began = held_out(scenes, part), time.process_time()
    weights, _ = train_paths(
        list(scenes[~held]), airport, TrainSettings(data=data, out=".", algo="social", **given)
    )
    print(
        f"{given}: {time.process_time() - began:.0f} CPU-seconds on {sum(~held)} scenes; {sum(held)} held out"
    )

    forecast, windows = forecast_of(weights, design_of(weights)), thinned(scenes[held])
    weather = [
        replace(s, position=s.position + np.array([0, 0, rng.uniform(-0.2, 0.2)])) for s in scenes[held]
    ]
    scores = {
        "constant velocity": measure(constant_velocity, windows),
        "as recorded": measure(forecast, windows),
        "z moved by up to 0.2 km a scene": measure(forecast, thinned(weather)),
        **{f"z moved by {km:+} km": measure(forecast, windows, km) for km in SHIFTS_KM if part == "days"},
    }
    for name, score in scores.items():
        print(f"{name:<34}", *(f"{key} {value:.3f}" for key, value in score._asdict().items()), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
