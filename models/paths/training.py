"""Fit a predictor to recorded futures."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from models.devices import choose_device
from models.network import seeded
from models.paths.design import Design, Situations
from models.paths.network import OwnFrame, Predictor, TrackTcn
from models.training import LARGEST_GRADIENT, one_thread

WEIGHT_DECAY = 0.05
WARM_UP = 0.04  # of the steps
# Each predicted future learns from an example the more, the nearer it came. The scale of that sharing
# shrinks over the first 70% of the steps, until the nearest future takes nearly all.
FIRST_SHARING_KM, LAST_SHARING_KM, SHARING_UNTIL = 0.3, 0.02, 0.7
CHANCE_WEIGHT, STRAY_WEIGHT, DIVERGENCE_WEIGHT = 0.15, 0.002, 0.05


class Recorded(NamedTuple):
    rows: NDArray
    """(B, inputs) float32: the `Situations`."""
    future: NDArray
    """(B, P, 3) float32: where each aircraft then went."""
    weights: NDArray
    """(B, P) float32: how much each point counts."""


@contextmanager
def repeatable(seed: int) -> Iterator[None]:
    """Training in this block depends on `seed` alone, and leaves torch's own generator as it was."""
    with one_thread(), seeded(seed):
        yield


def fit(predictor: Predictor, batches: Iterable[Recorded], steps: int, learning_rate: float) -> float:
    """Take a step on each of `steps` batches. Returns the nearest future's error in the last tenth, in km.

    It computes on a GPU if there is one, and leaves `predictor` on the CPU.
    """
    design, device, errors = predictor.design, choose_device(), []
    posterior = _Posterior(design, predictor.code_width) if design.latent else None
    trained = nn.ModuleList([predictor, posterior] if posterior else [predictor]).to(device)
    optimiser = adam(trained, learning_rate)
    predictor.train()
    for step, batch in enumerate(batches):
        seen, future, truth, weights = tensors(batch, design, device)
        code, done = predictor.encode(seen), step / steps
        latent, divergence = posterior(code, future, truth) if posterior else (None, 0)
        offsets, logits = predictor.decode(code, seen.goal, latent)
        error = mean_errors(offsets, truth, weights)
        sharing = LAST_SHARING_KM + FIRST_SHARING_KM * max(1 - done / SHARING_UNTIL, 0)
        shares = (-error.detach() / sharing).softmax(dim=1)
        loss = (shares * error).sum(dim=1) + STRAY_WEIGHT * error.mean(dim=1) + DIVERGENCE_WEIGHT * divergence
        loss = loss + CHANCE_WEIGHT * functional.cross_entropy(logits, shares, reduction="none")
        importance = weights.mean(dim=1) / weights.mean()
        optimiser.param_groups[0]["lr"] = learning_rate * min((step + 1) / steps / WARM_UP, 1 - done)
        descend(optimiser, (importance * loss).mean())
        errors.append((importance * error.amin(dim=1)).mean().item())
    predictor.eval().cpu()
    return float(np.mean(errors[-max(steps // 10, 1) :]))


def tensors(
    batch: Recorded, design: Design, device: str = "cpu"
) -> tuple[Situations, Tensor, Tensor, Tensor]:
    """The situations, the future, its offsets in the own frame, and its weights."""
    rows, future, weights, seconds = (torch.from_numpy(part).to(device) for part in (*batch, design.seconds))
    seen = design.situations(rows)
    return seen, future, OwnFrame(seen.track).offsets(future, seconds), weights


def mean_errors(offsets: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    """(B, K): the mean distance of each future (B, K, P, 3) from the `truth` (B, P, 3)."""
    distances = torch.linalg.vector_norm(offsets - truth[:, None], dim=3)
    return (distances * (weights / weights.sum(dim=1, keepdim=True))[:, None]).sum(dim=2)


def adam(module: nn.Module, learning_rate: float) -> torch.optim.Optimizer:
    parameters = module.parameters()
    return torch.optim.AdamW(parameters, learning_rate, (0.9, 0.98), weight_decay=WEIGHT_DECAY, fused=True)


def descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    if not loss.isfinite():
        raise FloatingPointError("the training loss is not finite")
    parameters = optimiser.param_groups[0]["params"]
    optimiser.zero_grad()
    loss.backward(inputs=parameters)
    nn.utils.clip_grad_norm_(parameters, LARGEST_GRADIENT)
    optimiser.step()


class _Posterior(nn.Module):
    """A CVAE's encoder, which sees the future and so serves in training alone."""

    def __init__(self, design: Design, code_width: int) -> None:
        super().__init__()
        points = len(design.seconds)
        self.future = TrackTcn(design, points, design.step_s) if design.channels else None
        inputs = code_width + 3 * points + (self.future.width if self.future else 0)
        self.layers = nn.Sequential(
            nn.Linear(inputs, design.width), nn.SiLU(), nn.Linear(design.width, 2 * design.latent)
        )

    def forward(self, code: Tensor, future: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor]:
        """A draw (B, 1, latent), and its distribution's divergence from the prior (B,), in nats."""
        parts = [code, offsets.flatten(1), *([self.future(future)] if self.future else [])]
        mean, log_variance = self.layers(torch.cat(parts, dim=1)).chunk(2, dim=1)
        draw = mean + (log_variance / 2).exp() * torch.randn_like(mean)
        return draw[:, None], (mean.square() + log_variance.exp() - 1 - log_variance).sum(dim=1) / 2
