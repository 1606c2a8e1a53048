"""Behaviour cloning: a first model from recorded pilots."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tqdm import trange

from models.training import Examples, Trainer, new_weights, one_thread
from planner.data import examples
from planner.data.dataset import load_dataset
from planner.data.demonstrations import demonstrations
from planner.data.flights import find_flights
from planner.errors import InputError
from planner.files.atomic import check_writable
from planner.flight.airport import KBTP
from planner.flight.observation import FEATURES, OWN_RULE_FEATURES
from planner.flight.primitives import LIBRARIES
from planner.flight.rulebook import Rulebook
from planner.model import Model, save_model
from planner.settings import TrainSettings

__all__ = ["train"]

HIDDEN = (128, 128)
BATCH = 512
LEARNING_RATE = 0.003


def train(settings: TrainSettings) -> Model:
    """Clone a model and save it."""
    check_writable(Path(settings.out))
    model = clone(settings)
    save_model(model, settings.out)
    return model


def clone(settings: TrainSettings) -> Model:
    flights = find_flights(load_dataset(settings.data, KBTP, split="train").scenes, KBTP)
    rulebook, primitives = Rulebook(KBTP), LIBRARIES[settings.primitives]
    shown = demonstrations(flights, KBTP, rulebook)
    if not shown.flights:
        raise InputError(f"{settings.data}: none of the {len(flights)} flights to train on keeps the rules")
    habits = examples.habits_of(shown)
    values, rng = examples.returns_to_go(shown, habits), np.random.default_rng(settings.seed)

    def batches() -> Iterator[tuple[Examples, float]]:
        for step in trange(settings.steps, desc="cloning", unit="step", disable=None, leave=False):
            batch = examples.draw(shown, values, BATCH, primitives, rulebook, rng)
            yield Examples(*batch), LEARNING_RATE * (1 - step / settings.steps)

    weights = new_weights(FEATURES, HIDDEN, len(primitives), settings.seed)
    weights["layers.0.weight"][:, OWN_RULE_FEATURES] = 0  # no example has them, so nothing would train these
    trainer = Trainer(weights)
    with one_thread():
        losses = trainer.fit(batches())
    card = {
        "algo": settings.algo,
        "data": Path(settings.data).resolve().name,
        "flights_found": len(flights),
        "flights_cloned": shown.flights,
        "steps": settings.steps,
        "seed": settings.seed,
        "mean_policy_kl": round(losses.policy_kl, 4),
    }
    return Model(trainer.network.weights(), primitives, habits, self_played=False, card=card)
