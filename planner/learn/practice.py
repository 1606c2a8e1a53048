"""Practice: the network flies by itself, and learns from how each move turned out.

A flight's few decisions that matter are hard to tell from a search's choices alone, as many ways of giving
way are about as good. What each of them cost is plain to see.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from models.training import Examples, Experience, Losses, Trainer, Weighing, reinforce, widened
from models.weights import Perceptron
from planner.flight.practice import practice_crowds, practice_days, practice_scenarios
from planner.flight.task import FlightTask
from planner.learn.replay import sample
from planner.policies.model import AnyModel, Model
from planner.policies.network import RELUCTANCE
from planner.run.assembly import assemble
from planner.run.dealer import Dealer
from planner.run.inputs import FlightInputs, Inputs
from planner.run.inputs.common import seeded
from planner.run.inputs.flights import learned_mix
from planner.search import Episode, Evaluate, SearchSettings, softmax
from planner.task.player import Player, Policy, Predict
from planner.task.seams import Tables, Task

DEAREST_MOVE, MISSED_GOAL = 3.0, 8.0
"""The highest price of a move in practice, such as one that breaks a rule, and the price of a missed goal.

The search's own prices are so high that nothing else would be learned.
A missed goal must cost more than a crowded sky does, or the network learns to fly away from it.
"""
TRUST_IN_OUTCOME = 0.85
"""The lambda of generalised advantage estimation (arXiv 1506.02438)."""
ROUND_FLIGHTS, BATCH = 2048, 1024
DAY_SHARE = 0.25
DRAWING = SearchSettings(simulations=0, explore_moves=10**6)


class _Flown(NamedTuple):
    played: Episode


@dataclass(frozen=True)
class _Unscored(FlightTask):
    """The flight task without its scoring, which practice has no use for. Its episodes keep their waits."""

    def record(self, scenarios: pd.DataFrame, player: Player) -> Iterator[Any]:
        return map(_Flown, self.play(scenarios, player)[1])

    def tables(self, scenarios: pd.DataFrame, records: Sequence[Any], model: str) -> Tables:
        return {}


@dataclass(frozen=True)
class _Exploring:
    """A policy that takes its favourite action, but for the `share` of moves at which it draws one.

    A flight takes the favourite. A network that drew every action could keep a rule by trying what is needed
    at one move in ten, and its favourite would never change.
    """

    policy: Policy
    share: float

    def evaluator(self, world: Any, predict: Predict) -> Evaluate:
        opinion = self.policy.evaluator(world, predict)

        def evaluate(states: NDArray) -> tuple[NDArray, NDArray]:
            logits, values = opinion(states)
            chances = self.share * softmax(np.where(world.legal(states), logits, -np.inf))
            chances[np.arange(len(states)), chances.argmax(axis=1)] += 1 - self.share
            return np.log(chances + 1e-30), values

        return evaluate


def practice_starts(inputs: Inputs, count: int, rng: np.random.Generator, model: AnyModel) -> pd.DataFrame:
    """Draw scenarios for self-play or the arena. Flights start in more ways than they do in a run."""
    if not (isinstance(inputs, FlightInputs) and isinstance(model, Model)):
        return seeded(inputs.draw(count, rng), rng)
    settings, lands = inputs.settings, model.dynamics().touches_down
    if settings.aircraft == 1:
        scenarios = practice_scenarios(count, rng, inputs.airport, lands)
    else:
        scenarios = practice_crowds(count, settings.aircraft, rng, inputs.airport, lands)
    return seeded(scenarios.assign(gust=settings.gust) if settings.gust else scenarios, rng)


@dataclass(frozen=True)
class Practice:
    """Reinforcement learning for a flight network, whose flights are flown by the `dealer`'s crew."""

    inputs: FlightInputs
    dealer: Dealer
    rng: np.random.Generator
    status: Callable[[str], None]
    drawn_share: float
    """The share of the moves whose action is drawn from the prior, and is not simply the favourite."""

    def improve(
        self,
        model: Model,
        trainer: Trainer,
        flights: int,
        rates: NDArray,
        weighing: Weighing,
        lessons: Examples | None,
    ) -> Losses:
        """Train the `trainer`'s network on about this many `flights`, with one gradient step for each rate.

        It alternates between flying and training. The `lessons` are decisions of the search to imitate too.
        """
        rounds, losses, rng = min(ceil(flights / ROUND_FLIGHTS), len(rates)), [], self.rng
        drawn = self._rounds(rounds, flights, model)
        features, actions = trainer.network.inputs, trainer.network.outputs - 1
        if lessons:
            lessons = Examples(lessons.features[:, :features], lessons.policies[:, :actions], lessons.values)
        for number, tables in enumerate(drawn):
            self.status(f"practice {number}/{rounds}")
            if tables:
                moves = self._fly(replace(model, weights=trainer.network.weights()), tables)
                moves = _for_network(moves, features, actions)
            for rate in np.array_split(rates, rounds)[number].tolist():
                shown = sample(lessons, BATCH // 4, rng) if lessons and weighing.lessons else None
                losses.append(reinforce(trainer, sample(moves, BATCH, rng), shown, weighing, rate))
        return Losses(*np.mean(losses, axis=0).tolist())

    def _rounds(self, rounds: int, flights: int, model: Model) -> Iterator[list[pd.DataFrame]]:
        """Each round's tables of scenarios. With `--aircraft`, some of the flights are in days of traffic."""
        inputs, settings, rng = self.inputs, self.inputs.settings, self.rng
        in_days = int(DAY_SHARE * flights) if settings.aircraft > 1 and model.dynamics().touches_down else 0
        kinds = [practice_starts(inputs, flights - in_days, rng, model).drop(columns="gust", errors="ignore")]
        if in_days:
            mix = learned_mix(model, str(settings.model))
            kinds.append(seeded(practice_days(in_days, mix, rng, inputs.airport), rng))
        for number in range(rounds):
            tables = [each[each["episode"] % rounds == number] for each in kinds]
            # Every other table is calm, so that calm air is practised too.
            yield [
                each.assign(gust=settings.gust) if settings.gust and (number + kind) % 2 else each
                for kind, each in enumerate(tables)
                if len(each)
            ]

    def _fly(self, model: Model, tables: list[pd.DataFrame]) -> Experience:
        setup, played = assemble(self.inputs, model, DRAWING, keep_played=True), []
        task, policy = _Unscored(**vars(setup.task)), _Exploring(setup.policy, self.drawn_share)
        for scenarios in tables:
            pieces = self.dealer.play(model, replace(setup, task=task, policy=policy), scenarios)
            played += [each for piece in sorted(pieces, key=attrgetter("first")) for each in piece.played]
        return _experience_of(task, played, self.drawn_share)


def ready_to_learn(model: Model, width: int, seed: int) -> Model:
    """The model with weights for every feature and action, and layers of at least `width`. It flies alike."""
    if not isinstance(model.weights.architecture, Perceptron):
        return model
    dynamics = model.dynamics()
    weights = widened(model.weights, dynamics.feature_count, len(dynamics) + 1, width, RELUCTANCE, seed)
    return replace(model, weights=weights)


def _experience_of(task: Task, played: Sequence[Episode], drawn_share: float) -> Experience:
    """Each move of these episodes, with its advantage: how much less it cost than the network expected."""
    states = np.concatenate([episode.states[:-1] for episode in played])
    actions, rewards, discounts, policies, values = (
        np.concatenate([getattr(episode, name) for episode in played])
        for name in ("actions", "rewards", "discounts", "policies", "values")
    )
    with np.errstate(divide="ignore"):
        kept = rewards + discounts  # the share of the return that a move leaves
        prices = np.where(kept > 0, np.minimum(-np.log(kept), DEAREST_MOVE), MISSED_GOAL)
    expected, lengths = -np.log(np.maximum(values, 1e-30)), np.array([len(each.actions) for each in played])
    gains, lasts = expected - prices, lengths.cumsum() - 1
    for moves_left in range(1, lengths.max()):
        moves = lasts[lengths > moves_left] - moves_left
        gains[moves] += TRUST_IN_OUTCOME * gains[moves + 1] - expected[moves + 1]

    # Recover the network's prior from the exploring policy, and weigh each action by the ratio of the two.
    moves, priors = np.arange(len(actions)), policies / np.float32(drawn_share)
    priors[moves, policies.argmax(axis=1)] -= 1 / drawn_share - 1
    weights = priors[moves, actions] / policies[moves, actions]
    return Experience(task.features(states), priors, actions, gains, expected - gains, weights)


def _for_network(moves: Experience, features: int, actions: int) -> Experience:
    """A user's own network cannot be widened, so it learns from the features and the actions that it has."""
    if (features, actions) == (moves.features.shape[1], moves.policies.shape[1]):
        return moves
    moves = Experience(*(column[~moves.policies[:, actions:].any(axis=1)] for column in moves))
    return moves._replace(features=moves.features[:, :features], policies=moves.policies[:, :actions])
