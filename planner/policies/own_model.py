"""A model of a user's own task, the policy that plays by it, and a user's own network."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from models import checkpoint
from models.checkpoint import CheckpointError
from models.weights import OwnModule, Perceptron, Weights
from planner.errors import InputError
from planner.policies.model import FORMAT, KIND, OWN_TASK, blaming, digest_of
from planner.search import Evaluate
from planner.task.check import check_sendable
from planner.task.own import OwnWorld
from planner.task.own_task import OwnOpinion
from planner.task.player import Predict
from planner.task.user_code import UserClass
from planner.task.view import View

HIDDEN = (128, 128)
TRIAL_ROWS = 23


@dataclass(frozen=True, eq=False)
class OwnModel:
    weights: Weights
    view: View
    """How a state of the task becomes the network's features."""
    actions: int
    """How many logits its network gives."""
    self_played: bool
    card: dict[str, Any]
    """How it was made."""

    @property
    def policy(self) -> OwnPolicy | OwnOpinion:
        """Our own network starts with no opinion, so until it has learned it is not asked."""
        blank = not self.self_played and self.weights.architecture == Perceptron()
        return OwnOpinion() if blank else OwnPolicy(self.view)

    @cached_property
    def digest(self) -> str:
        about = [asdict(self.view), self.self_played, self.weights.architecture.statement]
        return digest_of([json.dumps(about).encode()], self.weights)

    def to_content(self) -> dict[str, Any]:
        task = {"actions": self.actions, "view": asdict(self.view)}
        about = {OWN_TASK: task, "self_played": self.self_played, "card": self.card}
        return checkpoint.pack(self.weights) | about

    @classmethod
    def from_content(cls, content: dict[str, Any], world: OwnWorld, network: UserClass | None) -> Self:
        """The inverse of `to_content`, for a model that must fit `world`. Call it inside `blaming`."""
        from models.network import build  # imports torch, which a run without a model does not need

        if OWN_TASK not in content:
            raise CheckpointError("it is a model of flights, and not of your own task")
        about, actions = content[OWN_TASK]["view"], content[OWN_TASK]["actions"]
        signals, rules, centres, spreads = (tuple(about[each.name]) for each in fields(View)[:4])
        view = View(signals, rules, centres, spreads, about["margin"])
        ours = _outline(world.mechanics.space.logits, len(world.survey.strides), world.mechanics.signals)
        if (theirs := _outline(actions, len(view.centres) - len(view.signals), view.signals)) != ours:
            raise CheckpointError(f"it learned a task with {theirs}, and this one has {ours}")
        if network:
            new_own_weights(network, view.width, actions, seed=0)  # for its trial of the class
        weights = checkpoint.unpack(content, network.cls if network else None)
        if ((built := build(weights)).inputs, built.outputs) != (view.width, actions + 1):
            raise ValueError("the network does not fit the task")
        return cls(weights, view, actions, bool(content["self_played"]), dict(content["card"]))


def new_own_model(world: OwnWorld, network: UserClass | None, seed: int) -> OwnModel:
    view, actions = View.of(world), world.mechanics.space.logits
    if network:
        weights = new_own_weights(network, view.width, actions, seed)
    else:
        weights = _blank_perceptron((view.width, *HIDDEN, actions + 1), np.random.default_rng(seed))
    return OwnModel(weights, view, actions, False, {"task": type(world.problem).__name__, "seed": seed})


def new_own_weights(network: UserClass, features: int, actions: int, seed: int) -> Weights:
    """The first weights of a user's network. A fault in it is named with the user's file and line."""
    import torch

    from models.network import build
    from models.training import new_module_weights

    if not issubclass(network.cls, torch.nn.Module):
        raise InputError(f"{network.where()}: {network.name} must be a torch.nn.Module")
    with network.blamed("__init__"):
        weights = new_module_weights(OwnModule(network.cls, features, actions), seed)
    check_sendable(network, weights)
    rows = torch.tensor(np.random.default_rng(0).normal(size=(TRIAL_ROWS, features)), dtype=torch.float32)
    with network.blamed("forward"), torch.no_grad():
        built = build(weights).eval()
        outputs, again, fewer = built(rows), built(rows), built(rows[:2])
    faults = {
        "returned a number that is not finite": not outputs.isfinite().all(),
        "is not repeatable, even after eval()": not outputs.equal(again),
        "must treat each row by itself": not outputs[:2].allclose(fewer, rtol=1e-3, atol=1e-4),
    }
    if fault := next(filter(faults.get, faults), None):
        raise InputError(f"{network.where('forward')}: {network.name}.forward {fault}")
    return weights


def load_own_model(path: str | Path, world: OwnWorld, network: UserClass | None) -> OwnModel:
    with blaming(Path(path)):
        return OwnModel.from_content(checkpoint.load(Path(path), KIND, FORMAT), world, network)


@dataclass(frozen=True)
class OwnPolicy:
    """For a network from a view's features to action logits and the value's logit."""

    view: View

    def evaluator(self, world: OwnWorld, predict: Predict) -> Evaluate:
        space = world.mechanics.space

        def evaluate(states: NDArray) -> tuple[NDArray, NDArray]:
            outputs = predict(self.view.features(world, states))
            opinion = space.decoded(outputs[:, :-1]) if space.is_vector else outputs[:, :-1]
            return opinion, np.exp(-np.logaddexp(0, -outputs[:, -1]))

        return evaluate


def _outline(actions: int, size: int, signals: tuple[str, ...]) -> str:
    return f"{actions} actions, states of {size} numbers and the signals {', '.join(sorted(signals))}"


def _blank_perceptron(widths: tuple[int, ...], rng: np.random.Generator) -> Weights:
    """Its outputs are all 0. Made by NumPy, so that a run without a model never waits for torch."""
    layers = []
    for index, (inputs, outputs) in enumerate(pairwise(widths)):
        scale = 0 if index == len(widths) - 2 else inputs**-0.5
        weight = rng.normal(0, scale, (outputs, inputs))
        layers.append((weight.astype(np.float32), np.zeros(outputs, np.float32)))
    return Perceptron.weights(layers)
