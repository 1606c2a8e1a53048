"""The inputs of a run of a user's own task."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from planner import stl
from planner.errors import InputError
from planner.policies.own_model import OwnModel, load_own_model, new_own_model
from planner.run.inputs.common import DRAWN_EPISODES, Inputs
from planner.settings import RunSettings
from planner.stl.idle import Idle, Traces, find_idle
from planner.stl.rules import parse_sources, read_rule_files
from planner.task.check import check_sendable, tried_problem
from planner.task.expert_iteration import expert_margin
from planner.task.mechanics import Mechanics
from planner.task.own import OwnWorld
from planner.task.own_task import draw_scenarios
from planner.task.planning import Rule
from planner.task.user_code import load_class


class OwnInputs(Inputs):
    def __init__(
        self, settings: RunSettings, texts: tuple[dict[str, str], dict[str, str]] | None = None
    ) -> None:
        """`texts`, by their sources, stand in for the files of `rules` and of `watch`."""
        assert settings.task
        self.code = load_class(settings.task, "--task")
        super().__init__(settings, task=self.code)
        problem = tried_problem(self.code)
        check_sendable(self.code, problem)
        with self.code.blamed():
            mechanics = Mechanics(problem)
        self._texts, self._watched_texts = texts or read_rule_files(settings.rules, settings.watch)
        origins: dict[str, str] = {}
        planned, watched = (
            parse_sources(each, mechanics.signals, origins) for each in (self._texts, self._watched_texts)
        )
        if not (origins or mechanics.goal or mechanics.has_cost):
            raise InputError(
                f"{self.code.where()}: {self.code.name} has no goal and no cost, so it needs --rules"
            )
        with self.code.blamed():
            self.world = OwnWorld(problem, {} if settings.blind else planned, settings.margin)
        self.rules = planned | watched
        """All the rules that episodes are scored by, whether planned for or watched."""

    @cached_property
    def expert_margin(self) -> float:
        with self.code.blamed():
            return expert_margin(self.world)

    @property
    def watched(self) -> Mapping[str, stl.Formula]:
        return {name: rule for name, rule in self.rules.items() if Rule(name) not in self.world.rules}

    def idle_rules(self) -> dict[str, Idle]:
        mechanics = self.world.mechanics
        with self.code.blamed():
            states, _ = mechanics.problem.starts(DRAWN_EPISODES, np.random.default_rng(0))
            samples = mechanics.samples(np.asarray(states))
        starts = {} if np.isnan(samples).any() else dict(zip(mechanics.signals, samples.T, strict=True))
        traces = Traces(starts, mechanics.max_moves + 1, mechanics.dt)
        return {name: idle for name, rule in self.rules.items() if (idle := find_idle(rule, traces))}

    def starting_model(self) -> OwnModel:
        file = self.settings.model
        return self.model(file) if file else new_own_model(self.world, self.network, self.settings.seed)

    def model(self, file: str | Path) -> OwnModel:
        return load_own_model(file, self.world, self.network)

    def model_in(self, content: dict[str, Any]) -> OwnModel:
        return OwnModel.from_content(content, self.world, self.network)

    def _scenarios(self, first: int, end: int, rng: np.random.Generator) -> pd.DataFrame:
        with self.code.blamed("starts"):
            return draw_scenarios(self.world.problem, end - first, rng).assign(episode=np.arange(first, end))

    def _description(self) -> dict[str, Any]:
        mechanics, space = self.world.mechanics, self.world.mechanics.space
        bounds = {"low": space.low.tolist(), "high": space.high.tolist(), "continuous": space.is_continuous}
        task = {
            "name": self.code.name,
            "actions": bounds if space.is_vector else len(space.menu),
            "max_moves": mechanics.max_moves,
            "goal": mechanics.goal,
            "signals": list(mechanics.signals),
            "behaviour": self.world.survey.fingerprint,
            **({} if mechanics.dt == 1 else {"dt": mechanics.dt}),
        }
        rules = {"rules": self._texts, "watched": self._watched_texts}
        return {**rules, "task": task, "inputs": {"scenarios": "task"}}
