"""Read and check everything that a run's settings name, before any work starts."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from planner.data.dataset import load_dataset
from planner.data.flights import find_flights
from planner.data.starts import recorded_scenarios
from planner.errors import InputError, did_you_mean
from planner.flight.airport import KBTP
from planner.flight.rulebook import read_rulebook
from planner.flight.scenario_file import read_scenarios
from planner.flight.scenarios import paper_scenarios, random_scenarios, repeat_to
from planner.settings import RunSettings

DRAWN = {"paper": paper_scenarios, "random": random_scenarios}
DRAWN_EPISODES = 256
BLOCK_EPISODES = 65_536


class Inputs:
    def __init__(self, settings: RunSettings) -> None:
        self.settings, self.airport = settings, KBTP
        self.rulebook = read_rulebook(self.airport, settings.rules, settings.replace_rules)
        self._source = str(settings.scenarios or ("dataset" if settings.data else "random"))
        if settings.data and self._source != "dataset":
            load_dataset(settings.data, self.airport)  # so that a wrong path never passes in silence
        self.skipped = pd.DataFrame()
        self._listed = None if self._source in DRAWN else self._read_scenarios()

    @property
    def episodes(self) -> int:
        """In each iteration."""
        listed = None if self._listed is None else self._listed["episode"].nunique()
        return self.settings.episodes or listed or DRAWN_EPISODES

    def blocks(self, iteration: int) -> Iterator[pd.DataFrame]:
        """An iteration's scenarios, a block of whole episodes at a time, with a `seed` for each flight.

        Drawn scenarios are fresh at each iteration; listed ones are the same.
        """
        rng = np.random.default_rng([self.settings.seed, iteration])
        for first in range(0, self.episodes, BLOCK_EPISODES):
            end = min(first + BLOCK_EPISODES, self.episodes)
            if self._listed is None:
                block = DRAWN[self._source](end - first, rng, self.airport)
                block["episode"] += first
            else:
                block = repeat_to(self._listed, self.episodes, slice(first, end))
            yield block.assign(seed=rng.integers(2**63, size=len(block)))

    def scenarios(self, iteration: int) -> pd.DataFrame:
        """All of an iteration's `blocks`."""
        return pd.concat(self.blocks(iteration), ignore_index=True)

    def description(self, model: str | None) -> dict[str, Any]:
        """All that the results depend on, for run.json."""
        settings = asdict(self.settings)
        del settings["out"], settings["resume"]
        listed = None if self._listed is None else hashlib.sha256(self._listed.to_csv().encode()).hexdigest()
        return {
            "settings": settings,
            "seed": self.settings.seed,
            "model": model,
            "rules": self.rulebook.texts(),
            "airport": asdict(self.airport),
            "inputs": {"scenarios": self._source, "scenarios_sha256": listed},
        }

    def _read_scenarios(self) -> pd.DataFrame:
        source, data = self._source, self.settings.data
        if source != "dataset":
            if source.isalpha() and not Path(source).exists():
                names = ["dataset", *DRAWN]
                raise InputError(f"--scenarios {source} is no file or set; {did_you_mean(source, names)}")
            return read_scenarios(source, self.airport)
        if data is None:
            raise InputError("--scenarios dataset needs --data")
        flights = find_flights(load_dataset(data, self.airport, split="test").scenes, self.airport)
        scenarios, self.skipped = recorded_scenarios(flights, self.airport)
        if scenarios.empty:
            raise InputError(f"{data}: no recorded arrival or departure to fly again")
        return scenarios
