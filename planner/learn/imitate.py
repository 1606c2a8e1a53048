"""A first model with a user's own network, which copies what one of ours would do."""

from dataclasses import replace

import numpy as np

from models.network import build, seeded
from models.serving import ModelServer
from models.training import Trainer, one_thread
from planner.learn import replay
from planner.policies.model import AnyModel
from planner.policies.own_model import new_own_weights
from planner.run.assembly import assemble
from planner.run.inputs import Inputs
from planner.search import SearchSettings
from planner.settings import LearnSettings

BATCH = 512
ROUNDS = 6
"""It is worth this many iterations' episodes and gradient steps."""


def imitate(teacher: AnyModel, inputs: Inputs, settings: LearnSettings, rng: np.random.Generator) -> AnyModel:
    """From nothing, self-play would hardly ever find a runway."""
    assert inputs.network
    shape = build(teacher.weights)
    trainer = Trainer(new_own_weights(inputs.network, shape.inputs, shape.outputs - 1, settings.seed))
    search = SearchSettings(simulations=0, explore_moves=settings.explore_moves, detours=settings.detours)
    setup = assemble(inputs, teacher, search, keep_played=True)
    intake = replay.Intake(setup.task, ROUNDS * settings.buffer)
    scenarios = inputs.practice(ROUNDS * settings.play_episodes, rng, teacher)
    for piece in setup.play(scenarios, ModelServer(teacher.weights).predict):
        intake.add(piece)
    examples = replay.with_newest(None, intake.examples(), ROUNDS * settings.buffer)
    rates = np.linspace(1, 0, ROUNDS * settings.train_steps, endpoint=False) * settings.learning_rate
    with one_thread(), seeded(settings.seed), inputs.network.blamed("forward"):
        trainer.fit((replay.sample(examples, BATCH, rng), rate) for rate in rates.tolist())
    card = {**teacher.card, "imitates": teacher.digest}
    return replace(teacher, weights=trainer.network.weights(), card=card)
