"""Turn points of the searched space into scenarios: each is an episode's start, its styles and its noise.

A start is a function of standard normal numbers, and has just the distribution that a plain run gives it.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import cycle, islice
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr

from planner.run.inputs import Inputs, OwnInputs
from planner.run.inputs.common import BLOCK_EPISODES, LISTED
from planner.settings.run import MOST_AIRCRAFT
from planner.stress.generator import SteeredGenerator
from planner.stress.sampling import Space
from planner.task.chance import DRAWS, NOISE, Chance
from planner.task.own_task import scenario_table
from planner.task.scenarios import first_rows, taken
from planner.task.seams import Task

MOST_NUMBERS = 512
"""The most numbers that are steered in one start. Any more come from its seed."""
_PROBES = 5


class Scenarios:
    def __init__(self, inputs: Inputs, task: Task) -> None:
        self._starts, self._seed = starts_of(inputs), inputs.settings.seed
        self.most_flights = int(self._starts.sizes.max())
        """The most flights that one episode has."""
        example = self._starts.of(np.zeros(1, int), np.zeros((1, self._starts.width)))
        # In a whole day, one flight's chance is lost among all the others'.
        chance = task.chance(example) if self.most_flights <= MOST_AIRCRAFT else Chance()
        draws, channels, steps, self._early = chance
        fixed = self._starts.width + self.most_flights * draws
        self.space = Space(fixed, self.most_flights * channels, steps)

    def shares(self, flown: pd.Series) -> pd.Series:
        """For each episode, how much each of its `flown` flights counts toward the rate of failure.

        A day's flights that never began do not count. Listed episodes of unlike sizes count by their size.
        """
        sizes = self._starts.sizes
        return pd.Series(1 / sizes.mean(), flown.index) if np.ptp(sizes) else 1 / flown

    def of(self, points: NDArray, first: int) -> pd.DataFrame:
        """An episode for each point, numbered from `first`."""
        short_seeds, fixed, noise = self.space.parts(points)
        seeds = np.array([_mixed(self._seed, seed) for seed in short_seeds.tolist()])
        table = self._starts.of(seeds, fixed[:, : self._starts.width].astype(float))
        episodes, seats = table["episode"].to_numpy(), table.groupby("episode").cumcount().to_numpy()
        columns = {"episode": episodes + first, "seed": seeds[episodes] ^ (seats + 1)}
        # A point's noise begins with the episode's first second, and ends with what came before that.
        steered = {DRAWS: fixed[:, self._starts.width :], NOISE: np.roll(noise, self._early, axis=2)}
        for name, numbers in steered.items():
            if numbers.size:
                columns[name] = list(numbers.reshape(len(points), self.most_flights, -1)[episodes, seats])
        return table.assign(**columns)


def _mixed(*numbers: int) -> int:
    return int(np.random.SeedSequence(numbers).generate_state(1, np.uint64)[0]) >> 1


class Starts(Protocol):
    width: int
    """How many standard normal numbers one start is made from."""
    sizes: NDArray
    """The flights in each of some episodes, as a plain run has them."""

    def of(self, seeds: NDArray, numbers: NDArray) -> pd.DataFrame:
        """An episode, numbered from 0, for each of `seeds` (N,) and `numbers` (N, width)."""


def starts_of(inputs: Inputs) -> Starts:
    if isinstance(inputs, OwnInputs):
        return _OwnStarts(inputs)
    return _ListedStarts(inputs.scenarios(0)) if inputs.lists_episodes else _DrawnStarts(inputs)


class _ListedStarts:
    """Picks by halving the list along each column in turn, so that near numbers pick similar episodes."""

    def __init__(self, scenarios: pd.DataFrame) -> None:
        rows = first_rows(scenarios)
        self._scenarios, self.sizes = scenarios.assign(**{LISTED: scenarios["episode"]}), np.diff(rows)
        firsts = scenarios.iloc[rows[:-1]].drop(columns=["episode", "seed", "recording"], errors="ignore")
        ranks = [pd.factorize(column, sort=True)[0] for _, column in firsts.items() if column.nunique() > 1]
        ranks = ranks or [np.arange(len(firsts))]
        self.width, self._depth = len(ranks), (len(firsts) - 1).bit_length()
        self._order = positions = np.arange(len(firsts))
        low, high = np.zeros_like(positions), np.full_like(positions, len(positions))
        for rank in islice(cycle(ranks), self._depth):
            self._order = self._order[np.lexsort([rank[self._order], low])]
            low, high = _half(low, high, positions >= (low + high) // 2)

    def of(self, seeds: NDArray, numbers: NDArray) -> pd.DataFrame:
        shares = ndtr(numbers.T.astype(float))
        low, high = np.zeros(len(seeds), int), np.full(len(seeds), len(self._order))
        for share in islice(cycle(shares), self._depth):
            lower = (high - low) // 2 / (high - low)
            later = share >= lower
            low, high = _half(low, high, later)
            share[:] = (share - later * lower) / np.where(later, 1 - lower, lower)  # again from 0 to 1
        return taken(self._scenarios, self._order[low], np.arange(len(seeds)))


def _half(low: NDArray, high: NDArray, later: NDArray) -> tuple[NDArray, NDArray]:
    middle = (low + high) // 2
    return np.where(later, middle, low), np.where(later, high, middle)


class _DrawnStarts:
    """Draws all episodes in one call. A day gets its own call, as the order of its draws varies."""

    def __init__(self, inputs: Inputs) -> None:
        example = inputs.draw(1, np.random.default_rng(0))
        self._draw, self._days, self.sizes = inputs.draw, "day" in example, np.array([len(example)])
        self.width = _width(inputs.draw, 1)

    def of(self, seeds: NDArray, numbers: NDArray) -> pd.DataFrame:
        if not self._days:
            return self._draw(len(seeds), SteeredGenerator(seeds[0], numbers, len(seeds)))
        rngs = map(partial(SteeredGenerator, count=1), seeds, numbers[:, np.newaxis])
        days = (self._draw(1, rng).assign(episode=number) for number, rng in enumerate(rngs))
        return pd.concat(days, ignore_index=True)


class _OwnStarts:
    """Draws each start by a call of its own, as a user's function may share a draw among its starts.

    If a start depends on its place among them, as with `np.arange(count) % 2`, the call is for as many as a
    plain run asks for, and one of them is taken.
    """

    def __init__(self, inputs: OwnInputs) -> None:
        self._code, self._draw, self.sizes = inputs.code, inputs.world.problem.starts, np.ones(1, int)
        count = min(inputs.episodes, BLOCK_EPISODES)
        with self._code.blamed("starts"):
            self._count = 1 if _ignores_place(self._draw, count) else count
            self.width = _width(self._draw, self._count)

    def of(self, seeds: NDArray, numbers: NDArray) -> pd.DataFrame:
        with self._code.blamed("starts"):
            states, keys = zip(*map(self._one, seeds, numbers), strict=True)
        return scenario_table(np.array(states), keys)

    def _one(self, seed: int, numbers: NDArray) -> tuple[NDArray, str]:
        place = int(np.random.default_rng([seed, 3]).integers(self._count)) if self._count > 1 else 0
        rng = SteeredGenerator(seed, numbers[np.newaxis], self._count, place)
        states, keys = self._draw(self._count, rng)
        return np.array(states[place]), keys[place]


def _width(draw: Callable[[int, np.random.Generator], Any], count: int) -> int:
    rngs = [SteeredGenerator(seed, np.empty((1, 0)), count) for seed in range(_PROBES)]
    for rng in rngs:
        draw(count, rng)
    return min(max(rng.wanted for rng in rngs), MOST_NUMBERS)


class _StuckGenerator(SteeredGenerator):
    """Every number is the same one. A loop that waits for another is cut short."""

    def __init__(self, number: float, patience: int) -> None:
        super().__init__(0, np.empty((1, 0)), 1)
        self._number, self._patience = number, patience

    def normals(self, size: Any, *parameters: Any) -> NDArray:
        self._patience -= 1
        if self._patience < 0:
            raise TimeoutError
        return np.full_like(super().normals(size, *parameters), self._number)


def _ignores_place(draw: Callable[[int, np.random.Generator], Any], count: int) -> bool:
    """Whether, given the same draws, all of `count` starts are the one that a call for one gives."""
    verdicts = []
    for number in np.linspace(-1.3, 1.7, _PROBES):
        with suppress(Exception), np.errstate(all="ignore"):  # draws so unlikely may well upset it
            one, key = draw(1, _StuckGenerator(number, MOST_NUMBERS))
            many, keys = draw(count, _StuckGenerator(number, count * MOST_NUMBERS))
            verdicts.append(np.allclose(many, one, equal_nan=True) and set(keys) == set(key))
    return bool(verdicts) and all(verdicts)
