"""The search's evaluator for flights: the network's opinion, guided by the rules."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from planner.flight import state as s
from planner.flight.observation import observe
from planner.flight.world import FlightWorld

PATTERN_WEIGHT = float(__import__("os").environ.get("PW", 0.3))


@dataclass(frozen=True)
class Pilot:
    world: FlightWorld
    predict: Callable[[NDArray], NDArray]
    """Features (batch, F) to action logits and the value's logit (batch, A + 1)."""
    guidance: float

    def __call__(self, states: NDArray) -> tuple[NDArray, NDArray]:
        outputs = self.predict(observe(states))
        values = 0.5 + 0.5 * np.tanh(outputs[:, -1] / 2)
        return outputs[:, :-1], values * np.exp(-self.guidance * PATTERN_WEIGHT * states[:, s.PATTERN_TO_DO])
