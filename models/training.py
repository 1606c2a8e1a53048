"""Fit a policy and value network to examples."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from models.devices import choose_device
from models.network import OwnNetwork, PolicyValueNetwork, build, seeded
from models.weights import OwnModule, Weights

LARGEST_GRADIENT = 1.0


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
