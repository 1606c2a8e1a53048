"""An aircraft's own frame: ahead, to its left and up, moving on as it moved while it was observed."""

from __future__ import annotations

import torch
from torch import Tensor

from models.paths.design import OBSERVED

_STANDING_KM_S = 1e-4


class OwnFrame:
    """For tracks (B, OBSERVED, 3). Points and vectors are (B, ..., 3), or (B, ..., 2) without a height."""

    def __init__(self, track: Tensor) -> None:
        self.now, self.velocity = track[:, -1], (track[:, -1] - track[:, 0]) / (OBSERVED - 1)
        self.speed = self.velocity[:, :2].square().sum(dim=1, keepdim=True).sqrt()
        moving = self.velocity[:, :2] / self.speed.clamp(min=_STANDING_KM_S)
        self.ahead = torch.where(self.speed > _STANDING_KM_S, moving, moving.new_tensor([1.0, 0.0]))

    def turned(self, vectors: Tensor, back: bool = False) -> Tensor:
        """Along the aircraft's axes, or from those `back` to the airport's."""
        cos, sin = self.ahead.T.reshape(2, -1, *[1] * (vectors.dim() - 1))
        x, y, sin = vectors[..., :1], vectors[..., 1:2], -sin if back else sin
        return torch.cat([x * cos + y * sin, y * cos - x * sin, vectors[..., 2:]], dim=-1)

    def offsets(self, path: Tensor, seconds: Tensor) -> Tensor:
        """How far `path` (B, P, 3) lies from flying straight and level for `seconds` (P,)."""
        return self.turned(path - self._straight_on(seconds))

    def paths(self, offsets: Tensor, seconds: Tensor) -> Tensor:
        """The reverse, for several futures (B, K, P, 3)."""
        return self.turned(offsets, back=True) + self._straight_on(seconds)[:, None]

    def _straight_on(self, seconds: Tensor) -> Tensor:
        level = self.velocity * self.velocity.new_tensor([1.0, 1.0, 0.0])
        return self.now[:, None] + level[:, None] * seconds[:, None]
