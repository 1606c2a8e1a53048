"""A user's own class as a `Task`: how its scenarios are drawn and played, and its result tables."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from planner.search import Episode, Evaluate, Step
from planner.search.episodes import MOST_SLOTS, Foreseen, Turn
from planner.stl import Formula
from planner.stl.findings import Finding
from planner.task.chance import Chance, NoiseSource, noise_from, noise_sources
from planner.task.optimising.planner import OwnPlanner
from planner.task.own import Outcome, OwnWorld
from planner.task.planning.concessions import concession_columns
from planner.task.player import PlannedEpisode, Player, Predict
from planner.task.seams import Tables, Trace
from planner.task.user_code import users_faults
from planner.task.verdicts import explain_each, really_conceded, rules_table
from planner.task.view import View

MOST_PLANNED = 64
"""The most episodes that are planned at once. Each takes long, so with more, results would come late."""


class OwnRecord(NamedTuple):
    played: PlannedEpisode


def draw_scenarios(problem: Any, count: int, rng: np.random.Generator) -> pd.DataFrame:
    return scenario_table(*problem.starts(max(count, 1), rng))[:count]


def scenario_table(states: NDArray, keys: Sequence[str]) -> pd.DataFrame:
    """A row has its `episode`, its `key`, and a column for each number of its start."""
    starts = pd.DataFrame(np.array(states)).add_prefix("start_")
    return starts.assign(episode=starts.index, key=[str(key) for key in keys])


@dataclass(frozen=True)
class Noisy(Foreseen):
    """The environment of a task that takes chance: each move has draws that the planner never sees."""

    world: OwnWorld
    sources: list[NoiseSource]
    """One for each of the starts."""
    _noise: dict[int, NDArray] = field(default_factory=dict)
    """All the draws of each episode that is under way, by its row."""

    def step(self, turn: Turn, actions: NDArray) -> Step:
        known, shape = self._noise.copy(), (self.world.mechanics.noises, self.max_moves)
        self._noise.clear()  # so that the episodes which have ended are forgotten
        for row in turn.rows.tolist():
            self._noise[row] = known[row] if row in known else noise_from(self.sources[row], *shape)
        now = [noise[:, move] for noise, move in zip(self._noise.values(), turn.moves, strict=True)]
        return self.world.step(turn.states, actions, np.array(now))


@dataclass(frozen=True)
class OwnOpinion:
    """The policy that needs no network: the task's own, if it has one."""

    def evaluator(self, world: OwnWorld, predict: Predict) -> Evaluate:
        return world.own_opinion


def play(
    world: OwnWorld, starts: NDArray, seeds: NDArray, player: Player, noise: list[NoiseSource] | None = None
) -> Iterator[PlannedEpisode]:
    """An episode from each of the world's `starts`, in order. Without `noise`, none of them meets any."""
    world, evaluate = world.led_by(player.evaluator(world))
    begun = world, starts, world.max_moves
    environment = Noisy(*begun, noise) if noise and world.mechanics.noises else Foreseen(*begun)
    simulations = player.search.simulations * (len(world.mechanics.space.menu) > 1)  # or there is no choice
    player = replace(player, planner=OwnPlanner, search=replace(player.search, simulations=simulations))
    slots = MOST_PLANNED if player.guidance and simulations else MOST_SLOTS
    return player.play(environment, world, lambda _: (world, evaluate), seeds, most_slots=slots)


@dataclass(frozen=True)
class OwnTask:
    """`seams.Task` says what each public method is for."""

    world: OwnWorld
    view: View
    rules: Mapping[str, Formula]
    """All the rules that episodes are scored by. The world follows only those that are planned for."""

    def record(self, scenarios: pd.DataFrame, player: Player) -> Iterator[OwnRecord]:
        with users_faults():
            starts = self.world.begin(
                scenarios.filter(like="start_").to_numpy(), scenarios.get("moves_made", 0)
            )
            seeds = scenarios["seed"].to_numpy()
            yield from map(OwnRecord, play(self.world, starts, seeds, player, noise_sources(scenarios)))

    def tables(self, scenarios: pd.DataFrame, records: Sequence[OwnRecord], model: str) -> Tables:
        world, played = self.world, [record.played for record in records]
        numbers, steps = scenarios["episode"].to_numpy(), np.array([len(each.actions) for each in played])
        states, ends = np.concatenate([each.states for each in played]), np.cumsum(steps + 1)
        signals, outcomes = world.signals(states), world.outcomes(states[ends - 1])
        sound = outcomes != Outcome.ERROR
        verdicts = self._verdicts(signals, np.column_stack([ends - steps - 1, ends]), sound)
        least = np.array([min((v.robustness for v in each.values()), default=np.inf) for each in verdicts])
        kept = sound & [all(verdict.satisfied for verdict in each.values()) for each in verdicts]
        reached = outcomes == Outcome.REACHED
        success = reached & (kept | (self._goal is not None))
        conceded = list(map(really_conceded, (each.concessions for each in played), verdicts, reached))
        episodes = self._named(scenarios) | {
            "success": success,
            "outcome": np.select([~sound, success], ["error", "reached"], "timeout"),
            "stl_robustness": np.where(sound, least, np.nan),
            "stl_satisfied": kept,
            **concession_columns(conceded),
            "steps": steps,
            "seconds": self._seconds(steps),
            **({"cost": world.spent(states[ends - 1])} if world.mechanics.has_cost else {}),
            "return": [world.return_of(each) for each in played],
            "simulations": [each.simulations for each in played],
            "decisions": steps,
            "decisions_changed": [len(each.overrides) for each in played],
            "model": [model] * len(played),
        }
        moves = np.concatenate([np.arange(count + 1, dtype=np.int32) for count in steps])
        samples = {
            "episode": numbers.repeat(steps + 1),
            "t": self._seconds(moves),
            **signals,
            **self._action_columns(world.controls(states), moves == 0),
        }
        rules = rules_table(((number, 0, 0) for number in numbers.tolist()), verdicts, conceded)
        decided = rules["t"].fill_null(0).to_numpy()
        times = pa.array(self._seconds(decided), mask=rules["t"].is_null().to_numpy())
        tables = {
            "episodes": pa.table(episodes),
            "trajectories": pa.table(samples),
            "rules": rules.set_column(rules.column_names.index("t"), "t", times),
        }
        if not sound.all():
            reasons = [self._nan_reason(played[row]) for row in np.flatnonzero(~sound)]
            tables["errors"] = pa.table({"episode": numbers[~sound], "reason": reasons})
        return tables

    def failed(self, scenarios: pd.DataFrame, model: str) -> Tables:
        """None of the user's code is called again, so the start's signals are null."""
        outcome = {"success": False, "outcome": "error", "stl_robustness": np.nan, "stl_satisfied": False}
        outcome |= dict.fromkeys(("steps", "simulations", "decisions", "decisions_changed"), 0)
        outcome |= {"return": 0.0, "model": model}
        outcome |= {"cost": np.nan} if self.world.mechanics.has_cost else {}
        count, space = len(scenarios), self.world.mechanics.space
        samples = {
            "episode": scenarios["episode"].to_numpy(),
            "t": self._seconds(np.zeros(count, np.int32)),
            **dict.fromkeys(self.world.mechanics.signals, pa.nulls(count, pa.float64())),
            **self._action_columns(np.zeros((count, space.axes)), np.ones(count, bool)),
        }
        episodes = self._named(scenarios) | {name: [value] * count for name, value in outcome.items()}
        episodes["seconds"] = self._seconds(np.zeros(count, int))
        return {"episodes": pa.table(episodes), "trajectories": pa.table(samples)}

    def chance(self, scenarios: pd.DataFrame) -> Chance:
        channels = self.world.mechanics.noises
        return Chance(0, channels, self.world.max_moves) if channels else Chance()

    def goal_margins(self, record: OwnRecord) -> dict[str, float]:
        [outcome] = self.world.outcomes(record.played.states[-1:])
        left = self.world.max_moves - len(record.played.actions)
        return {"ran out of moves": -1 if outcome == Outcome.TIMEOUT else left} if self._goal else {}

    def trace(self, record: OwnRecord) -> Trace:
        states = record.played.states
        sound = self.world.outcomes(states[-1:])[0] != Outcome.ERROR
        return Trace(self.rules if sound else {}, self.world.signals(states), self.world.mechanics.dt)

    def features(self, states: NDArray) -> NDArray:
        return self.view.features(self.world, states)

    def rehearsal(self, count: int) -> pd.DataFrame:
        """Each has one move left, so that it meets no fault which the task's trial did not."""
        scenarios = draw_scenarios(self.world.problem, 1, np.random.default_rng(1)).iloc[[0] * count]
        return scenarios.assign(episode=range(count), seed=0, moves_made=self.world.max_moves - 1)

    @property
    def _goal(self) -> str | None:
        return self.world.mechanics.goal

    def _seconds(self, moves: NDArray) -> NDArray:
        """Whole numbers where a move is one second. Otherwise three moves of 0.1 s are 0.3 s exactly."""
        dt = self.world.mechanics.dt
        return moves if dt == 1 else (moves * dt).round(9 - math.floor(math.log10(dt)))

    def _action_columns(self, controls: NDArray, missing: NDArray) -> dict[str, pa.Array]:
        actions = self.world.mechanics.space.as_actions(controls)
        if actions.ndim == 1:
            return {"action": pa.array(actions, mask=missing)}
        return {f"action_{axis}": pa.array(column, mask=missing) for axis, column in enumerate(actions.T)}

    def _named(self, scenarios: pd.DataFrame) -> dict[str, object]:
        """The columns of the `episodes` table that say which episode a row is."""
        keys, count = scenarios["key"].tolist(), len(scenarios)
        who = {"episode": scenarios["episode"].to_numpy(), "aircraft": np.zeros(count, np.int64)}
        return who | {"start": keys, "goal": pa.array([self._goal] * count, pa.string()), "key": keys}

    def _verdicts(
        self, signals: dict[str, NDArray], spans: NDArray, sound: NDArray
    ) -> list[dict[str, Finding]]:
        """Each episode's findings by rule. They come from the whole trace, and not from the monitors."""
        dt = self.world.mechanics.dt
        judged = iter(explain_each(self.rules, signals, spans[sound], dt) if sound.any() else ())
        return [next(judged) if is_sound else {} for is_sound in sound]

    def _nan_reason(self, played: Episode) -> str:
        world, last = self.world, played.states[-1:]
        faulty = [f"the signal {name}" for name, values in world.signals(last).items() if np.isnan(values[0])]
        what = [*faulty, "the cost"][0] if np.isfinite(world.own(last)).all() else "the state"
        t = self._seconds(np.array(len(played.actions)))
        [action] = world.mechanics.space.as_actions(world.controls(last))
        return f"{what} is NaN or infinite at t = {t:g}" + f", after action {action}" * bool(t)
