"""Train the networks that predict paths: the paper's TCN, its GoalGAIL, and the social predictor."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from tqdm import trange

from models.paths.design import HORIZON_S, OBSERVED, Design
from models.paths.network import PathNetwork, Predictor
from models.paths.training import Recorded, fit, repeatable
from models.weights import Weights
from planner.data.dataset import Scene
from planner.errors import InputError
from planner.flight.airport import GOALS, RING_KM, Airport
from planner.prediction.goalgail import HOP_S, Demonstrator, refine
from planner.prediction.windows import augmented, cut_windows, single_aircraft
from planner.settings import TrainSettings

TCN_BATCH, TCN_RATE = 32, 0.001
SOCIAL_BATCH, SOCIAL_RATE = 160, 0.003
# The edge of coverage is ragged and off-centre, so a circle is drawn a little inside most of it.
EDGE_QUANTILE, INSIDE_EDGE = 0.98, 0.9
Trained = tuple[Weights, dict[str, Any]]
"""A network's weights, and what the model's card should say of its training."""


def train_paths(scenes: Sequence[Scene], airport: Airport, settings: TrainSettings) -> Trained:
    design, rng = _design(scenes, airport, settings), np.random.default_rng(settings.seed)
    if settings.algo == "social":
        ahead, level = HORIZON_S, None
    else:
        # These two are meant to fly. So they see true heights, and the aircraft that are about to land or
        # to leave, which never stay for a whole window.
        ahead, level = HOP_S, design.level_km
    windows = cut_windows(scenes, OBSERVED, ahead, level)
    if not len(windows):
        raise InputError(f"{settings.data}: no aircraft is recorded for {OBSERVED + ahead} seconds in a row")
    with repeatable(settings.seed):
        members = [Predictor(design) for _ in range(design.members)]
        count, rate = (TCN_BATCH, TCN_RATE) if settings.channels else (SOCIAL_BATCH, SOCIAL_RATE)
        fit_to = partial(_fit, members, settings.steps, rate)
        if settings.algo == "goalgail":
            pilots = Demonstrator(windows, design, airport, str(settings.data))
            about = fit_to(lambda: pilots.draw(count, rng)) | refine(members[0], pilots, settings.rounds, rng)
        elif settings.algo == "social":
            about = fit_to(lambda: augmented(windows, count, design, airport, rng))
        else:
            total = len(windows.now)
            about = fit_to(lambda: single_aircraft(windows, rng.integers(total, size=count), design))
    return PathNetwork(design, members).weights(), {"windows": len(windows), **about}


def _design(scenes: Sequence[Scene], airport: Airport, settings: TrainSettings) -> Design:
    middle = airport.runway_km / 2
    distances = np.concatenate([np.hypot(s.position[:, 0] - middle, s.position[:, 1]) for s in scenes])
    reach = INSIDE_EDGE * np.quantile(distances, EDGE_QUANTILE)
    design = Design(
        step_s=5,
        middle_km=middle,
        reach_km=float(np.clip(reach, airport.runway_km, RING_KM - middle)),
        level_km=float(np.median([scene.field_level for scene in scenes])),
    )
    if settings.channels:
        design = replace(design, channels=settings.channels, levels=settings.levels, kernel=settings.kernel)
    if settings.algo == "goalgail":
        return replace(design, goals=len(GOALS), depth=2)
    if settings.algo == "social":
        futures, latent = (5, 128) if settings.decoder == "cvae" else (12, 0)
        return replace(
            design, step_s=10, others=3, depth=3, futures=futures, latent=latent, members=settings.members
        )
    return design


def _fit(members: list[Predictor], steps: int, rate: float, draw: Callable[[], Recorded]) -> dict[str, Any]:
    errors = []
    for number, member in enumerate(members, start=1):
        label = f"fitting {number} of {len(members)}"
        batches = (draw() for _ in trange(steps, desc=label, unit="step", disable=None, leave=False))
        errors.append(fit(member, batches, steps, rate))
    return {"training_error_km": round(float(np.mean(errors)), 4)}
