"""Points of the searched space as scenarios: each is an episode's start, its styles and its noise."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.run.inputs import Inputs
from planner.settings.run import MOST_AIRCRAFT
from planner.stress.sampling import Space
from planner.stress.starts import starts_of
from planner.task.chance import DRAWS, NOISE, Chance
from planner.task.seams import Task


class Scenarios:
    def __init__(self, inputs: Inputs, task: Task) -> None:
        self._starts, self._seed = starts_of(inputs), inputs.settings.seed
        self.most_flights = int(self._starts.sizes.max())
        """In an episode."""
        example = self._starts.of(np.zeros(1, int), np.zeros((1, self._starts.width)))
        # In a whole day, one flight's chance is lost among all the others'.
        draws, channels, steps, self._early = (
            task.chance(example) if self.most_flights <= MOST_AIRCRAFT else Chance()
        )
        self.space = Space(
            self._starts.width + self.most_flights * draws, self.most_flights * channels, steps
        )

    def shares(self, flown: pd.Series) -> pd.Series:
        """By episode, how much each of its `flown` flights counts toward a rate for each flight.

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
        for name, numbers in (
            (DRAWS, fixed[:, self._starts.width :]),
            (NOISE, np.roll(noise, self._early, axis=2)),
        ):
            if numbers.size:
                columns[name] = list(numbers.reshape(len(points), self.most_flights, -1)[episodes, seats])
        return table.assign(**columns)


def _mixed(*numbers: int) -> int:
    return int(np.random.SeedSequence(numbers).generate_state(1, np.uint64)[0]) >> 1
