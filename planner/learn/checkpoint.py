"""Where learning starts from: the checkpoint of an earlier iteration, or a first model."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from models import checkpoint
from models.network import build, seeded
from models.serving import ModelServer
from models.training import Examples, Trainer, one_thread
from planner.files.atomic import replacing
from planner.learn import replay
from planner.learn.practice import practice_starts
from planner.policies.model import AnyModel, Model, blaming, load_model
from planner.policies.own_model import new_own_weights
from planner.run.assembly import assemble
from planner.run.inputs import Inputs
from planner.search import SearchSettings
from planner.settings import LearnSettings, TrainSettings
from planner.train import clone

KIND, FORMAT = "planner learning checkpoint", 3

BATCH = 512
ROUNDS = 6
"""Imitation gets as many episodes and gradient steps as this many iterations of learning."""


@dataclass
class Checkpoint:
    """All that learning needs to go on from the end of an iteration."""

    model: AnyModel
    """The best model so far, which is the incumbent of the next match."""
    rng: np.random.Generator
    optimiser: dict[str, Any] | None = None
    """The state of Adam at the end of the last training."""
    buffer: Examples | None = None
    history: list[dict[str, Any]] = field(default_factory=list)
    """A row of figures for each finished iteration."""
    student: AnyModel | None = None
    """A rejected candidate that goes on learning. The `optimiser` is then its own."""

    @property
    def learning(self) -> AnyModel:
        """The model that plays and is trained next."""
        return self.student or self.model

    def save(self, path: Path, settings: dict[str, Any]) -> None:
        content = {
            "model": self.model.to_content(),
            "rng": self.rng.bit_generator.state,
            "optimiser": self.optimiser,
            "buffer": self.buffer and [torch.from_numpy(column) for column in self.buffer],
            "history": self.history,
            "settings": settings,
            "student": self.student and self.student.to_content(),
        }
        with replacing(path) as temporary:
            checkpoint.save(temporary, KIND, FORMAT, content)

    @classmethod
    def load(cls, path: Path, model_in: Callable[[Any], AnyModel] = Model.from_content) -> Self:
        with blaming(path):
            content = checkpoint.load(path, KIND, FORMAT)
            rng = np.random.default_rng()
            rng.bit_generator.state = content["rng"]
            buffer = content["buffer"] and Examples(*(column.numpy() for column in content["buffer"]))
            model = model_in(content["model"])
            student = content.get("student") and model_in(content["student"])
            if isinstance(model, Model) and content["format"] < 3:
                return cls(model, rng, history=content["history"])  # its network is widened before it goes on
            return cls(model, rng, content["optimiser"], buffer, content["history"], student)


def first_model(settings: LearnSettings, inputs: Inputs, rng: np.random.Generator) -> AnyModel:
    """The flight model to start from, where `--data` or `--network` is given and `--model` is not."""
    if settings.data:
        ours = clone(TrainSettings(data=settings.data, out=".", seed=settings.seed, airport=settings.airport))
    else:
        ours = load_model()
    return _imitate(ours, inputs, settings, rng) if inputs.network else ours


def _imitate(
    teacher: AnyModel, inputs: Inputs, settings: LearnSettings, rng: np.random.Generator
) -> AnyModel:
    """Train the user's network to copy the `teacher`. From nothing, self-play would hardly find a runway."""
    assert inputs.network
    shape = build(teacher.weights)
    trainer = Trainer(new_own_weights(inputs.network, shape.inputs, shape.outputs - 1, settings.seed))
    search = SearchSettings(simulations=0, explore_moves=settings.explore_moves, detours=settings.detours)
    setup = assemble(inputs, teacher, search, keep_played=True)
    intake = replay.Intake(setup.task, ROUNDS * settings.buffer)
    scenarios = practice_starts(inputs, ROUNDS * settings.play_episodes, rng, teacher)
    for piece in setup.play(scenarios, ModelServer(teacher.weights).predict):
        intake.add(piece)
    examples = replay.with_newest(None, intake.examples(), ROUNDS * settings.buffer)
    rates = np.linspace(1, 0, ROUNDS * settings.train_steps, endpoint=False) * settings.learning_rate
    with one_thread(), seeded(settings.seed), inputs.network.blamed("forward"):
        trainer.fit((replay.sample(examples, BATCH, rng), rate) for rate in rates.tolist())
    card = {**teacher.card, "imitates": teacher.digest}
    return replace(teacher, weights=trainer.network.weights(), card=card)
