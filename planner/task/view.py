"""What a network is shown of a user's own task: the state, the clock and the rules' progress, all scaled."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from planner.task.own import OwnWorld

_STAGE_FREQUENCIES = np.array([1.0, 7.0])  # a stage's number is only a label, so it is shown as phases
_LARGEST = 1e6


@dataclass(frozen=True)
class View:
    """Makes the features. A model stores its view, so that it sees alike when it plays under other rules."""

    signals: tuple[str, ...]
    rules: tuple[str, ...]
    """The goal, and the rules that the model learned under. One that is not in force looks kept."""
    centres: tuple[float, ...]
    spreads: tuple[float, ...]
    """The usual middle and spread of each number of the user's state, and then of each signal."""
    margin: float
    """The size of a small margin, by which the rules' margins are scaled."""

    @classmethod
    def of(cls, world: OwnWorld) -> Self:
        """A new view, with the scales that random play meets."""
        survey = world.survey
        seen = np.nan_to_num(np.hstack([survey.states, survey.samples])).clip(-_LARGEST, _LARGEST)
        low, centres, high = np.quantile(seen, [0.16, 0.5, 0.84], axis=0)
        spreads = np.maximum((high - low) / 2, [*survey.strides, *survey.rates.values()])
        names = tuple(rule.name for rule in world.rules)
        scales = tuple(centres.tolist()), tuple(spreads.tolist()), world.fair_margin
        return cls(world.mechanics.signals, names, *scales)

    @property
    def width(self) -> int:
        return len(self.centres) + 2 + 2 * len(_STAGE_FREQUENCIES) + 3 * len(self.rules)

    def features(self, world: OwnWorld, states: NDArray) -> NDArray:
        """The features (batch, width). Far outside the usual range they grow only as a logarithm."""
        signals, standing = world.signals(states), world.stand(states, np.zeros(len(states)))
        seen = np.column_stack([world.own(states), *(signals[name] for name in self.signals)])
        shape = len(states), len(self.rules)
        margins, distances = np.full(shape, np.inf), np.zeros(shape)
        for column, rule in enumerate(world.rules):
            if rule.name in self.rules:
                slot = self.rules.index(rule.name)
                margins[:, slot] = standing.margins[:, column]
                distances[:, slot] = standing.distances[:, column]
        phases = np.outer(standing.stages, _STAGE_FREQUENCIES)
        parts = [
            2 * np.arcsinh((seen - self.centres) / self.spreads / 2),
            2 * world.moves(states) / world.max_moves - 1,
            np.log1p(standing.owed),
            np.sin(phases),
            np.cos(phases),
            margins < 0,
            np.tanh(margins / (4 * self.margin)),
            np.log1p(distances),
        ]
        # An episode that has turned NaN has ended, so what is made of it does not matter.
        return np.nan_to_num(np.column_stack(parts)).clip(-10, 10).astype(np.float32)
