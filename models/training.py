"""Train a policy and value network.

`Trainer.fit` fits it to examples. `reinforce` improves it by what came of its own actions, by proximal
policy optimisation (arXiv 1707.06347).
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from models.devices import choose_device
from models.network import OwnNetwork, PolicyValueNetwork, build, seeded
from models.weights import OwnModule, Perceptron, Weights

LARGEST_GRADIENT = 1.0

TRUST = 0.2
"""The share by which an action's probability may change before its example stops pushing."""
LARGEST_RATIO = 3.0
"""The cap on an action's probability over the one it was drawn with, so that no rare action dominates."""
VALUE_SHARE = 1 / 8
"""The share of the trainer's value weight that is used here, as prices err by more than returns do."""


class Examples(NamedTuple):
    features: NDArray
    """(N, F) float32"""
    policies: NDArray
    """(N, A) float32; each row sums to 1."""
    values: NDArray
    """(N,) float32, from 0 to 1."""


class Losses(NamedTuple):
    """Means over examples, in nats."""

    policy_ce: float
    policy_kl: float
    """The cross-entropy less the targets' own entropy."""
    value_loss: float
    entropy: float
    """The entropy of the network's policy."""


class Trainer:
    """A network and its optimiser, on CUDA if `gpu` allows it and torch finds a GPU."""

    def __init__(
        self, weights: Weights, value_weight: float = 4.0, weight_decay: float = 0.01, gpu: bool = True
    ) -> None:
        self.device, self.value_weight = choose_device(gpu), value_weight
        self.network = build(weights).to(self.device)
        self.optimiser = torch.optim.AdamW(self.network.parameters(), weight_decay=weight_decay, fused=True)

    def fit(self, batches: Iterable[tuple[Examples, float]]) -> Losses:
        """Take a step on each batch, at its learning rate. A loss that is not finite is an error."""
        losses = [self._step(examples, rate) for examples, rate in batches]
        if not all(parameter.isfinite().all() for parameter in self.network.parameters()):
            raise FloatingPointError("training left weights that are not finite; try a lower learning rate")
        return Losses(*np.mean(losses, axis=0).tolist())

    def descend(self, loss: torch.Tensor, learning_rate: float) -> None:
        """Take one step against the gradient of `loss`."""
        if not loss.isfinite():
            raise FloatingPointError("the training loss is not finite; try a lower learning rate")
        self.optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), LARGEST_GRADIENT)
        self.optimiser.param_groups[0]["lr"] = learning_rate
        self.optimiser.step()

    def _step(self, examples: Examples, learning_rate: float) -> list[float]:
        features, policies, values = (torch.from_numpy(column).to(self.device) for column in examples)
        outputs = self.network(features)
        log_policy = functional.log_softmax(outputs[:, :-1], dim=1)
        cross_entropy = -(policies * log_policy).sum(dim=1).mean()
        value_loss = functional.binary_cross_entropy_with_logits(outputs[:, -1], values)
        loss = cross_entropy + self.value_weight * value_loss
        self.descend(loss, learning_rate)
        with torch.no_grad():
            # Less the targets' own entropy, each loss is 0 for a perfect fit.
            kl = cross_entropy - _entropy(policies)
            value_kl = value_loss - _entropy(torch.stack([values, 1 - values], dim=1))
            return torch.stack([cross_entropy, kl, value_kl, _entropy(log_policy.exp())]).tolist()


def new_weights(features: int, hidden: tuple[int, ...], actions: int, seed: int) -> Weights:
    with seeded(seed):
        return PolicyValueNetwork(features, hidden, actions).weights()


def new_module_weights(architecture: OwnModule, seed: int) -> Weights:
    with seeded(seed):
        return OwnNetwork(architecture).weights()


@contextmanager
def one_thread() -> Iterator[None]:
    """Let torch use one thread, so that its sums run in the same order on any number of cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _entropy(probabilities: torch.Tensor) -> torch.Tensor:
    return -(probabilities * probabilities.clamp(min=1e-12).log()).sum(dim=1).mean()


class Experience(NamedTuple):
    """N moves that were drawn from a policy. A price is minus the logarithm of a return."""

    features: NDArray
    """(N, F)"""
    policies: NDArray
    """(N, A): the policy's probabilities then. An illegal action has 0."""
    actions: NDArray
    """(N,)"""
    gains: NDArray
    """(N,): how much less than expected the rest of the episode cost."""
    prices: NDArray
    """(N,): what the rest of the episode cost."""
    weights: NDArray
    """(N,): how much more often the policy would take each action than it was taken."""


class Weighing(NamedTuple):
    """The weights of the terms that a step adds to the policy's own loss."""

    curiosity: float
    """The weight of a pull toward an even choice, as a share of what is at stake in each move.

    An action is then tried in inverse proportion to its cost. A bonus for entropy would make that fall
    exponentially, and the policy would settle on the first two or three ways of giving way that it found.
    """
    lessons: float
    """The weight of the cross-entropy from the examples that a search has set."""


def reinforce(
    trainer: Trainer, moves: Experience, lessons: Examples | None, weighing: Weighing, rate: float
) -> list[float]:
    """Take a step at this learning `rate`. Returns its `Losses`, with the KL from the old policy."""
    features, played, actions, gains, prices, weights = (
        torch.from_numpy(each).to(trainer.device) for each in moves
    )
    outputs, legal = trainer.network(features), played > 0
    log_policy = functional.log_softmax(outputs[:, :-1].masked_fill(~legal, -1e4), dim=1)
    taken = log_policy.gather(1, actions[:, None])[:, 0]
    ratios = taken.exp() / played.gather(1, actions[:, None])[:, 0]
    # Centred, because values that are all too high would push the policy away from whatever it did.
    gains = weights * (gains - gains.mean())
    pushes = ratios.clamp(max=LARGEST_RATIO) * gains, ratios.clamp(1 - TRUST, 1 + TRUST) * gains
    loss = -torch.minimum(*pushes).mean()
    loss -= weighing.curiosity * (gains.abs() * (log_policy * legal).mean(dim=1)).mean()
    value_loss = functional.huber_loss(functional.softplus(-outputs[:, -1]), prices)
    loss += VALUE_SHARE * trainer.value_weight * value_loss
    if lessons:
        shown, policies = (torch.from_numpy(each).to(trainer.device) for each in lessons[:2])
        loss += weighing.lessons * functional.cross_entropy(trainer.network(shown)[:, :-1], policies)
    trainer.descend(loss, rate)
    with torch.no_grad():
        kl, entropy = (weights * (ratios - 1 - ratios.log())).mean(), -(weights * taken * ratios).mean()
        return torch.stack([-(weights * taken).mean(), kl, value_loss, entropy]).tolist()


def widened(
    weights: Weights, features: int, actions: int, width: int, reluctance: float, seed: int
) -> Weights:
    """A perceptron that answers as before, with these `features` and `actions`, and at least this `width`.

    A new action's logit starts `reluctance` below the first one's. A new unit has random weights in, and
    zeros out.
    """
    layers, wider, inputs = Perceptron.layers(weights), [], features
    for index, (weight, bias) in enumerate(layers):
        weight = np.pad(weight, ((0, 0), (0, inputs - weight.shape[1])))
        if index == len(layers) - 1:
            new = [-1] * (actions + 1 - len(bias))
            weight = np.insert(weight, new, weight[0], axis=0)
            bias = np.insert(bias, new, bias[0] - reluctance)
        elif width > len(bias):
            with seeded(seed + index):
                fresh = torch.nn.Linear(inputs, width - len(bias)).requires_grad_(False)
            weight, bias = np.vstack([weight, fresh.weight.numpy()]), np.append(bias, fresh.bias.numpy())
        wider.append((weight, bias))
        inputs = len(bias)
    return Perceptron.weights(wider)
