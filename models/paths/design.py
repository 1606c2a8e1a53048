"""What a path network is made of, and the rows that go in and come out. Lengths are in km."""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.weights import DESIGN_PREFIX, Arrays, PathPredictor, Weights

OBSERVED = 11
"""Samples, a second apart."""
HORIZON_S = 120
_LARGEST = {"channels": 4096, "levels": 8, "kernel": OBSERVED, "others": 16, "goals": 64}
_LARGEST |= {"width": 4096, "depth": 16, "futures": 64, "latent": 1024, "members": 16}


class Situations(NamedTuple):
    """What is known of a batch of aircraft, as NumPy arrays or as tensors."""

    track: Any
    """(B, OBSERVED, 3): x, y and z, ending now."""
    wind: Any
    """(B, 2) in m/s"""
    others: Any
    """(B, others, OBSERVED, 3): the tracks of other aircraft."""
    present: Any
    """(B, others): 1 for those of `others` that exist."""
    goal: Any
    """(B, goals): one-hot, or zeros where the goal is unknown."""
    turned: Any
    """(B, 1): 1 for a training example that was moved to the other end of the runway."""

    def rows(self) -> NDArray[np.float32]:
        return np.concatenate([p.reshape(len(p), prod(p.shape[1:])) for p in self], axis=1, dtype=np.float32)


@dataclass(frozen=True, kw_only=True)
class Design:
    """The sizes of a path network, and the area that it was trained on."""

    step_s: int
    """The seconds between the predicted points."""
    channels: int = 0
    """The channels of the TCN that encodes a track. If it is 0, fixed features encode the track."""
    levels: int = 2
    """The TCN's hidden levels. An output level follows them."""
    kernel: int = 4
    others: int = 0
    """The most aircraft that it attends to."""
    goals: int = 0
    width: int = 128
    depth: int = 0
    """The decoder's residual blocks, of `width`. With none it is linear."""
    futures: int = 1
    """How many futures each member predicts."""
    latent: int = 0
    """The size of the latent vector of a CVAE decoder. If it is 0, each future has a head of its own."""
    members: int = 1
    """Networks that are trained apart, and whose futures are pooled."""
    middle_km: float = 0.0
    """The x of the runway's middle."""
    reach_km: float = 9.0
    """Recordings end this far from there, so a place further out is seen as if it were at their edge."""
    level_km: float = 0.0
    """What z read on the runway in training."""

    def __post_init__(self) -> None:
        positive = self.kernel, self.width, self.futures, self.members, self.reach_km
        if self.step_s not in (5, 10) or min(positive) <= 0:
            raise ValueError("the network's design is impossible")
        for name, largest in _LARGEST.items():
            if not 0 <= getattr(self, name) <= largest:
                raise ValueError(f"the network's {name} must be from 0 to {largest}")

    @property
    def seconds(self) -> NDArray[np.int64]:
        """(P,): how far ahead each predicted point is."""
        return np.arange(self.step_s, HORIZON_S + 1, self.step_s)

    @property
    def inputs(self) -> int:
        return sum(map(prod, self._shapes))

    @property
    def outputs(self) -> int:
        return self.members * self.futures * (1 + 3 * len(self.seconds))

    def alone(self, track: NDArray, wind: NDArray) -> Situations:
        """Aircraft that have no company and no known goal. The caller may fill those in."""
        rest = (np.zeros((len(track), *shape), np.float32) for shape in self._shapes[2:])
        return Situations(track, wind, *rest)

    def situations(self, rows: Any) -> Situations:
        """Views of the parts of `rows` (B, inputs)."""
        parts, start = [], 0
        for shape in self._shapes:
            parts.append(rows[:, start : start + prod(shape)].reshape(len(rows), *shape))
            start += prod(shape)
        return Situations(*parts)

    def predictions(self, outputs: NDArray) -> tuple[NDArray, NDArray]:
        """The futures (B, K, P, 3) and their chances (B, K) in `outputs` (B, outputs)."""
        count = self.members * self.futures
        return outputs[:, count:].reshape(len(outputs), count, len(self.seconds), 3), outputs[:, :count]

    def to_weights(self) -> dict[str, NDArray[np.float32]]:
        """The design travels among the parameters, and so is a part of a model's digest."""
        return {DESIGN_PREFIX + name: np.array(value, np.float32) for name, value in asdict(self).items()}

    @classmethod
    def from_weights(cls, arrays: Arrays) -> Design:
        values: dict[str, Any] = {
            entry.name: (int if entry.type == "int" else float)(arrays[DESIGN_PREFIX + entry.name])
            for entry in fields(cls)
        }
        return cls(**values)

    @property
    def _shapes(self) -> tuple[tuple[int, ...], ...]:
        return (OBSERVED, 3), (2,), (self.others, OBSERVED, 3), (self.others,), (self.goals,), (1,)


def design_of(weights: Weights) -> Design | None:
    """The design that a path network's weights state. It is None for a policy and value network."""
    return Design.from_weights(weights) if weights.architecture == PathPredictor() else None


def add_nearest(seen: Situations, tracks: NDArray, present: NDArray) -> None:
    """Fill `seen.others` with the nearest of `tracks` (B, N, OBSERVED, 3) that are `present` (B, N)."""
    apart = np.linalg.norm(tracks[:, :, -1] - seen.track[:, np.newaxis, -1], axis=2)
    nearest = np.where(present, apart, np.inf).argsort(axis=1, kind="stable")[:, : seen.others.shape[1]]
    rows, filled = np.arange(len(tracks))[:, np.newaxis], slice(nearest.shape[1])
    seen.present[:, filled] = present[rows, nearest]
    seen.others[:, filled] = np.where(present[rows, nearest, None, None], tracks[rows, nearest], 0)
