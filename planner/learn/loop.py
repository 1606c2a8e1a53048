"""The loop of learning: self-play, training, a match against the best model so far, and test flights.

Each iteration writes its checkpoint last, so whatever it wrote before that can be done again after a kill.
"""

import time
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from models.devices import gpu_allowed
from models.network import seeded
from models.training import Losses, Trainer, Weighing, one_thread
from planner.errors import InputError
from planner.flight.rulebook import WELL_CLEAR
from planner.learn import replay
from planner.learn.arena import Match, hold_match
from planner.learn.checkpoint import Checkpoint, first_model
from planner.learn.dashboard import Dashboard
from planner.learn.practice import Practice, practice_starts, ready_to_learn
from planner.policies.model import AnyModel, Model, save_model
from planner.results.layout import model_of
from planner.results.location import Place
from planner.results.reader import read_table
from planner.results.training_log import TrainingLog
from planner.results.writer import RunWriter
from planner.run.assembly import assemble, assemble_self_play
from planner.run.dealer import STARTING, Dealer, start_dealer
from planner.run.inputs import FlightInputs, Inputs, read_inputs
from planner.run.runner import open_run
from planner.search import SearchSettings
from planner.settings import LearnSettings
from planner.settings.fields import plain
from planner.task.player import PlannedEpisode
from planner.task.scenarios import first_rows
from planner.task.seams import Piece
from planner.task.setup import Setup

CHECKPOINT, MODEL, LOG = "checkpoint.pt", "model.pt", "training.csv"
MODELS = "models"  # each one that flew an iteration's test flights, so that they can be flown again
BATCH = 512
HALVING_ITERATIONS = 10  # the learning rate is a half after this many, a third after twice as many
CURIOSITY, LESSONS = 0.03, 0.3
"""The weights in `Weighing`: of entropy at the first iteration, and of imitation if every flight teaches."""


def learn(settings: LearnSettings) -> Place:
    """Learn for every iteration that the folder lacks. The best model is `model.pt` in the folder."""
    inputs = read_inputs(settings)
    needs_first_model = not (settings.model or settings.task) and (settings.data or settings.network)
    given = None if needs_first_model else inputs.starting_model()
    if isinstance(given, Model) and given.design:
        needed = "self-play needs a policy and value network (--algo bc)"
        raise InputError(f"{settings.model}: this model predicts paths, and {needed}")
    if given:
        assemble(inputs, given)  # so that what it refuses leaves no folder behind
    with gpu_allowed(settings.gpus != 0), open_run(inputs, given.digest if given else None) as writer:
        state = _starting_point(settings, inputs, given, writer)
        done = len(state.history)
        log = TrainingLog(writer.fetch(LOG), keep_iterations=done)
        writer.drop_from(done)
        if done:
            _store_model(state.model, writer, MODEL)  # a kill may have left it an iteration ahead
        damaged = {number: _model_that_flew(number, inputs, writer, state) for number in writer.damaged()}
        if done >= settings.iterations and not damaged:
            return writer.out
        with (
            start_dealer(state.model, inputs) as dealer,
            Dashboard(settings.iterations, state.history) as board,
        ):
            board.status(STARTING)
            dealer.warm_up()
            learner = _Learner(settings, inputs, writer, log, dealer, state, board.status)
            for number, model in damaged.items():
                learner.test(number, model, state.history[number])
            if not done:
                learner.store_checkpoint()
            for iteration in range(done, settings.iterations):
                board.update(learner.iterate(iteration))
    return writer.out


def _model_that_flew(iteration: int, inputs: Inputs, writer: RunWriter, state: Checkpoint) -> AnyModel:
    last = iteration == len(state.history) - 1
    digest = model_of(writer.out, iteration)
    if last or digest == state.model.digest:
        return state.model
    if digest and (file := writer.fetch(f"{MODELS}/{digest}.pt")).exists():
        return inputs.model(file)
    raise InputError(f"{writer.out}: iteration {iteration} is damaged, and the model that flew it is gone")


def _lesson_in(flight: PlannedEpisode) -> int | None:
    """The move from which a flight shows how to keep a rule. Traffic is left to practice.

    What came before the search's first change proves nothing: the change could often have come earlier.
    """
    changes = (each.move for each in flight.overrides if each.rule not in (None, WELL_CLEAR))
    return None if flight.concessions else next(changes, None)


def _store_model(model: AnyModel, writer: RunWriter, name: str) -> None:
    with writer.file(name) as path:
        save_model(model, path)


def _starting_point(
    settings: LearnSettings, inputs: Inputs, given: AnyModel | None, writer: RunWriter
) -> Checkpoint:
    """The folder's checkpoint, or a new one with the `given` model, or else with a first model."""
    checkpoint, finished = writer.fetch(CHECKPOINT), writer.finished
    if finished and not checkpoint.exists():
        raise InputError(f"{writer.out / CHECKPOINT}: no such file, so learning cannot resume")
    if checkpoint.exists():
        state = Checkpoint.load(checkpoint, inputs.model_in)
        if finished - len(state.history) not in (0, 1):
            held = len(state.history)
            raise InputError(f"{writer.out / CHECKPOINT}: it holds {held} iterations, the tables {finished}")
        return state
    # A stream apart from those of the test scenarios, so that no test start is ever practised.
    rng = np.random.default_rng(np.random.SeedSequence(settings.seed, spawn_key=(1,)))
    return Checkpoint(given or first_model(settings, inputs, rng), rng)


@dataclass
class _Learner:
    """Takes the `state` from one iteration to the next, and stores what each one gives."""

    settings: LearnSettings
    inputs: Inputs
    writer: RunWriter
    log: TrainingLog
    dealer: Dealer
    state: Checkpoint
    status: Callable[[str], None]

    def iterate(self, iteration: int) -> dict[str, Any]:
        """Learn for one iteration, and return its row of figures."""
        state, writer = self.state, self.writer
        played, speed, taught_share = self._self_play()
        candidate, losses = self._train(iteration, taught_share)
        match = self._arena(candidate)
        if match.accepted is False:  # it goes on learning, as it may need many iterations to win
            state.student = candidate
        else:
            state.model, state.student = candidate, None

        _store_model(state.model, writer, f"{MODELS}/{state.model.digest}.pt")
        row = {"iteration": iteration, "accepted": match.accepted, **losses._asdict()}
        row |= {"arena_games": match.games, "arena_score": match.score}
        if match.passes:
            row["arena_passes"] = "{} to {}".format(*match.passes)
        self.test(iteration, state.model, row)
        tested, totals = (read_table(writer.out, name) for name in ("episodes", "iterations"))
        row |= {
            "success": float(tested["success"].mean()),
            "passed": float((tested["success"] & tested["stl_satisfied"]).mean()),
            "robustness": float(tested["stl_robustness"].mean()),
            "steps": float(tested["steps"].mean()),
        }
        shared = {"policy_loss": losses.policy_ce, "value_loss": losses.value_loss, "entropy": losses.entropy}
        with writer.file(LOG):
            self.log.append(iteration, played, "play", {**shared, "simulations_per_second": speed})
            self.log.append(
                iteration, tested, "test", {**shared, **totals[["simulations_per_second"]].iloc[0]}
            )
        state.history.append(row)
        _store_model(state.model, writer, MODEL)
        self.store_checkpoint()
        return row

    def test(self, iteration: int, model: AnyModel, row: dict[str, Any]) -> None:
        """Fly an iteration's test flights, and publish them with the figures of training from its `row`."""
        names = *Losses._fields, "arena_games", "arena_score"
        columns = {name: np.nan if row.get(name) is None else row[name] for name in names}
        columns["arena"] = {True: "accepted", False: "rejected", None: "ungated"}[row["accepted"]]
        self.dealer.write_iteration(self.writer, iteration, model, lambda _: self.status("test"), **columns)

    def store_checkpoint(self) -> None:
        with self.writer.file(CHECKPOINT) as path:
            self.state.save(path, plain(self.settings))

    def _self_play(self) -> tuple[pd.DataFrame, float, float]:
        """Fill the buffer. Returns the `episodes` rows, simulations a second, and the share that taught."""
        settings, state, started = self.settings, self.state, time.perf_counter()
        scenarios = practice_starts(self.inputs, settings.play_episodes, state.rng, state.model)
        setup = assemble_self_play(self.inputs, state.learning, settings)
        intake = replay.Intake(setup.task, settings.buffer, None if settings.task else _lesson_in)
        for piece in self._play("play", state.learning, setup, scenarios):
            intake.add(piece)
        if intake.examples():
            state.buffer = replay.with_newest(state.buffer, intake.examples(), settings.buffer)
        elif settings.task and not state.buffer:
            raise InputError("there is nothing to learn: every episode of self-play ended where it began")
        episodes = intake.episodes()
        speed = episodes["simulations"].sum() / (time.perf_counter() - started)
        return episodes, speed, intake.taken / len(scenarios)

    def _train(self, iteration: int, taught_share: float) -> tuple[AnyModel, Losses]:
        """Train a candidate: a flight network by practice, and that of a user's task on the buffer alone."""
        settings, state = self.settings, self.state
        model = replace(state.learning, self_played=True)
        if isinstance(model, Model):
            model = ready_to_learn(model, settings.width, settings.seed)
        trainer = Trainer(model.weights, settings.value_weight, settings.weight_decay)
        if state.optimiser:
            trainer.optimiser.load_state_dict(deepcopy(state.optimiser))
        # Each iteration's rate falls to nothing, or the noise of the last steps would decide the arena.
        calming = 1 / (1 + iteration / HALVING_ITERATIONS)
        rates = np.linspace(1, 0, settings.train_steps, endpoint=False) * settings.learning_rate * calming
        if isinstance(model, Model) and not state.optimiser:
            # The rate warms up, because the values must catch up before they can guide the policy.
            rates *= np.linspace(0, 1, len(rates) + 1)[1:]
        with one_thread(), seeded(settings.seed + iteration):  # a user's network may have dropout
            if isinstance(model, Model) and isinstance(self.inputs, FlightInputs):
                practice = Practice(self.inputs, self.dealer, state.rng, self.status, settings.noise)
                weighing = Weighing(CURIOSITY * calming, LESSONS * taught_share)
                flights = settings.practice * settings.play_episodes
                losses = practice.improve(model, trainer, flights, rates, weighing, state.buffer)
            else:
                self.status("train")
                buffer = state.buffer
                assert buffer is not None
                losses = trainer.fit(
                    (replay.sample(buffer, BATCH, state.rng), rate) for rate in rates.tolist()
                )
        state.optimiser = trainer.optimiser.state_dict()
        card = {**model.card, "rounds_learned": model.card.get("rounds_learned", 0) + 1}
        return replace(model, weights=trainer.network.weights(), card=card), losses

    def _arena(self, candidate: AnyModel) -> Match:
        settings, state = self.settings, self.state
        if not settings.arena_games:
            return Match()
        search = SearchSettings(simulations=settings.arena_sims, root=settings.root)

        def fly(model: AnyModel, starts: pd.DataFrame) -> pd.DataFrame:
            pieces = self._play("arena", model, assemble(self.inputs, model, search), starts)
            return pd.concat(piece.tables["episodes"].to_pandas() for piece in pieces)

        scenarios = practice_starts(self.inputs, settings.arena_games, state.rng, state.model)
        return hold_match(
            partial(fly, candidate), partial(fly, state.model), scenarios, settings.arena_threshold
        )

    def _play(self, phase: str, model: AnyModel, setup: Setup, scenarios: pd.DataFrame) -> Iterator[Piece]:
        """As `Dealer.play`, with a count of the episodes in the status line."""
        played, total = 0, len(first_rows(scenarios)) - 1

        def show(more: int) -> None:
            nonlocal played
            played += more
            self.status(f"{phase} {played}/{total}")

        show(0)
        return self.dealer.play(model, setup, scenarios, show)
