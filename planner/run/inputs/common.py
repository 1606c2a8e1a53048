"""What a run needs of its inputs, whatever its task."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from planner.policies.model import AnyModel
from planner.settings import RunSettings
from planner.settings.fields import plain
from planner.stl import Formula
from planner.stl.idle import Idle
from planner.task.user_code import UserClass, load_class

DRAWN_EPISODES = 256
"""How many are drawn for an iteration, unless the settings say."""
BLOCK_EPISODES = 65_536
"""How many are drawn at a time, which bounds the driver's memory."""
SCENARIOS = "scenarios"
"""The table in which a run stores its scenarios, if they do not follow from its seed."""
LISTED = "listed"
"""The column of that table that gives an episode's number in the list, by which its recording is found."""


class Inputs(ABC):
    """The checked contents of the files that a run names, and the scenarios that follow from them."""

    def __init__(self, settings: RunSettings, **classes: UserClass) -> None:
        """`classes` are the user's own, by the setting that names each."""
        self.settings, self.skipped = settings, pd.DataFrame()
        self._recorded_settings = settings
        self.network = load_class(settings.network, "--network") if settings.network else None
        self._classes = classes | ({"network": self.network} if self.network else {})

    @property
    def episodes(self) -> int:
        """How many episodes each iteration has."""
        return self.settings.episodes or DRAWN_EPISODES

    @property
    def flights_each(self) -> int | None:
        """The flights in an episode, if episodes are so long that progress must count flights."""
        return None

    @property
    @abstractmethod
    def watched(self) -> Mapping[str, Formula]:
        """The rules that are scored, but never planned for."""

    @property
    def lists_episodes(self) -> bool:
        """Whether every iteration flies the same list of episodes, and does not draw new ones."""
        return False

    @property
    def packages(self) -> list[str]:
        """The user's own packages, which the workers must be sent."""
        return [each.package for each in self._classes.values() if each.package]

    def blocks(self, iteration: int) -> Iterator[pd.DataFrame]:
        """An iteration's scenarios, a block of whole episodes at a time, with a `seed` for each row.

        Drawn scenarios are fresh at each iteration; listed ones are the same.
        """
        rng = np.random.default_rng([self.settings.seed, iteration])
        size = max(BLOCK_EPISODES // (self.flights_each or 1), 1)
        for first in range(0, self.episodes, size):
            yield seeded(self._scenarios(first, min(first + size, self.episodes), rng), rng)

    def scenarios(self, iteration: int) -> pd.DataFrame:
        """All of an iteration's `blocks`."""
        return pd.concat(self.blocks(iteration), ignore_index=True)

    def draw(self, count: int, rng: np.random.Generator) -> pd.DataFrame:
        """Draw `count` episodes as an iteration does, but without seeds."""
        return self._scenarios(0, count, rng)

    def description(self, model: str | None) -> dict[str, Any]:
        """All that the results depend on, for run.json."""
        settings = plain(self._recorded_settings)
        del settings["out"], settings["resume"]
        code = {name: each.sources for name, each in self._classes.items()}
        common = {"settings": settings, "seed": self.settings.seed, "model": model}
        return common | self._description() | ({"code": code} if code else {})

    @abstractmethod
    def idle_rules(self) -> dict[str, Idle]:
        """The user's rules that no episode can break, or that seem to hold a slip, by name."""

    @abstractmethod
    def starting_model(self) -> AnyModel:
        """The model that `--model` names, or else the default one for this task."""

    @abstractmethod
    def model(self, file: str | Path) -> AnyModel: ...

    @abstractmethod
    def model_in(self, content: dict[str, Any]) -> AnyModel:
        """The inverse of a model's `to_content`."""

    @abstractmethod
    def _scenarios(self, first: int, end: int, rng: np.random.Generator) -> pd.DataFrame:
        """The episodes at these positions of an iteration."""

    @abstractmethod
    def _description(self) -> dict[str, Any]:
        """This task's part of run.json, which must have `rules` and `inputs`."""


def seeded(scenarios: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    return scenarios.assign(seed=rng.integers(2**63, size=len(scenarios)))
