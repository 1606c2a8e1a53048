"""The actions of a user's task: one integer, several integers, or several real numbers.

Whatever the kind, an action is held as a *control*, which is a row of D floats. The edges of a search stay
integers, because each is the number of a control on a fixed *menu*.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

MOST_ACTIONS = 10_000
"""The most choices that a space of whole numbers may have, summed over its axes."""
MOST_AXES = 256
LONGEST_MENU = 256
MENU_LEVELS, NETWORK_LEVELS = 5, 9
"""The values of a continuous axis that a menu offers, and those that a network gives a logit for."""


@dataclass(frozen=True, eq=False)
class ActionSpace:
    """The bounds of a task's controls, and the ways from them to actions, a menu and a network's logits."""

    low: NDArray
    high: NDArray
    """(D,) each: the least and the most that each axis may be."""
    is_vector: bool
    """Whether the user's actions are (batch, D), and not (batch,)."""
    is_continuous: bool

    @classmethod
    def of(cls, actions: Any) -> Self:
        """The space that a task's `actions` describe. A ValueError says what they must be instead."""
        if isinstance(actions, Integral) and not isinstance(actions, bool):
            return cls._checked([0], [int(actions) - 1], False, False)
        from gymnasium import spaces  # only now, since it is slow to load

        match actions:
            case spaces.Discrete():
                return cls._checked([actions.start], [actions.start + actions.n - 1], False, False)
            case spaces.MultiDiscrete():
                return cls._checked(actions.start, actions.start + actions.nvec - 1, True, False)
            case spaces.Box():
                return cls._checked(actions.low, actions.high, True, np.dtype(actions.dtype).kind == "f")
        raise ValueError("must be a whole number, or Gymnasium's Discrete, MultiDiscrete or Box")

    @classmethod
    def _checked(cls, low: ArrayLike, high: ArrayLike, is_vector: bool, is_continuous: bool) -> Self:
        space = cls(np.ravel(low).astype(float), np.ravel(high).astype(float), is_vector, is_continuous)
        if not np.isfinite([space.low, space.high]).all():
            raise ValueError("must have finite bounds")
        if not 1 <= space.axes <= MOST_AXES:
            raise ValueError(f"must have from 1 to {MOST_AXES} axes")
        if not is_continuous and not 1 <= (space.high - space.low + 1).sum() <= MOST_ACTIONS:
            raise ValueError(f"must offer from 1 to {MOST_ACTIONS:,} choices")
        return space

    @property
    def axes(self) -> int:
        return len(self.low)

    @cached_property
    def reach(self) -> NDArray:
        """(D,): half of each axis's range, or 1 where it has none."""
        return np.where(self.high > self.low, (self.high - self.low) / 2, 1)

    @cached_property
    def idle(self) -> NDArray:
        """(D,): the allowed control that is nearest to zero. It is played where there is no policy."""
        return self.nearest(np.zeros(self.axes))

    def nearest(self, controls: NDArray) -> NDArray:
        """The allowed controls (..., D) that are nearest to these."""
        controls = controls if self.is_continuous else controls.round()
        return np.minimum(np.maximum(controls, self.low), self.high)

    def allows(self, controls: NDArray) -> NDArray:
        """Whether each number of `controls` (..., D) lies within its bounds."""
        return (self.low <= controls) & (controls <= self.high)

    def draw(self, count: int, rng: np.random.Generator) -> NDArray:
        """Controls (count, D), all equally likely."""
        spare = 0 if self.is_continuous else 0.5
        return self.nearest(rng.uniform(self.low - spare, self.high + spare, (count, self.axes)))

    def as_actions(self, controls: NDArray) -> NDArray:
        """What the user's code is given for `controls` (batch, D)."""
        actions = controls if self.is_continuous else controls.astype(int)
        return actions if self.is_vector else actions[:, 0]

    def as_controls(self, actions: ArrayLike) -> NDArray:
        return self.nearest(np.asarray(actions, float).reshape(-1, self.axes))

    @cached_property
    def menu(self) -> NDArray:
        """The controls (A, D) among which a search chooses.

        For vectors, the first entry stands for the policy's control. Where the combinations are too many
        to list, most entries set only some axes, and have NaN for those that stay as they were.
        """
        levels = self._levels(MENU_LEVELS)
        if not self.is_vector:
            return levels[0][:, np.newaxis]
        if prod(map(len, levels)) < LONGEST_MENU:
            return np.array([self.idle, *product(*levels)])
        rng = np.random.default_rng(0)
        menu = np.column_stack([rng.choice(each, LONGEST_MENU) for each in levels])
        changed = np.exp(rng.uniform(0, np.log(self.axes), (LONGEST_MENU, 1))).round()
        menu[rng.random(menu.shape).argsort(axis=1) >= changed] = np.nan
        return menu

    def chosen(self, choices: NDArray, before: NDArray) -> NDArray:
        """The controls (batch, D) for `choices` (batch,) from the menu, after the controls `before`."""
        controls = self.menu[choices]
        return np.where(np.isnan(controls), before, controls)

    @property
    def logits(self) -> int:
        """The number of logits that a network gives: one for each level of each axis."""
        return sum(map(len, self._network_levels))

    def targets(self, controls: NDArray) -> NDArray:
        """The probabilities (batch, logits) that teach a network these controls.

        Each axis has an equal share, which is split between the two levels on either side of its value.
        """
        shares = [
            np.maximum(1 - np.abs(values[:, np.newaxis] - levels) / np.diff(levels).max(initial=1e-12), 0)
            for values, levels in zip(controls.T, self._network_levels, strict=True)
        ]
        return (np.hstack(shares) / self.axes).astype(np.float32)

    def decoded(self, logits: NDArray) -> NDArray:
        """The controls (batch, D) that a network's `logits` stand for.

        A continuous axis takes the mean of its likeliest level and that level's neighbours. The mean of
        all levels would steer straight at an obstacle that could be passed on either side.
        """
        controls, first = np.empty((len(logits), self.axes)), 0
        for axis, levels in enumerate(self._network_levels):
            own, first = logits[:, first : first + len(levels)], first + len(levels)
            near = np.abs(np.arange(len(levels)) - own.argmax(axis=1, keepdims=True)) <= self.is_continuous
            weights = near * np.exp(own - own.max(axis=1, keepdims=True), dtype=float)
            controls[:, axis] = (weights * levels).sum(axis=1) / weights.sum(axis=1)
        return self.nearest(controls)

    @cached_property
    def _network_levels(self) -> list[NDArray]:
        return self._levels(NETWORK_LEVELS)

    def _levels(self, count: int) -> list[NDArray]:
        """Each axis's whole numbers, or `count` even steps along a continuous one."""
        return [
            np.unique(np.linspace(low, high, count)) if self.is_continuous else np.arange(low, high + 1)
            for low, high in zip(self.low, self.high, strict=True)
        ]
