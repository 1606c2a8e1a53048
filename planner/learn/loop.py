"""The loop itself. The checkpoint is written last, so whatever an iteration wrote before it can be redone."""

import time
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from models.devices import gpu_allowed
from models.network import seeded
from models.reinforcement import Weighing
from models.training import Losses, Optimisation, Trainer, one_thread
from planner.errors import InputError
from planner.flight.rulebook import WELL_CLEAR
from planner.learn import replay
from planner.learn.arena import Match, Returns, hold_match
from planner.learn.clone import clone
from planner.learn.dashboard import Dashboard
from planner.learn.imitate import imitate
from planner.learn.practice import Practice, ready_to_learn
from planner.learn.progress import Progress
from planner.policies.model import AnyModel, Model, load_model, save_model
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
from planner.settings import LearnSettings, TrainSettings
from planner.settings.fields import plain
from planner.task.player import PlannedEpisode
from planner.task.seams import Sink
from planner.task.setup import Setup

CHECKPOINT, MODEL, LOG = "checkpoint.pt", "model.pt", "training.csv"
MODELS = "models"  # each one that flew an iteration's test flights, so that they can be flown again
BATCH = 512
HALVING_ITERATIONS = 10  # the learning rate is a half after this many, a third after twice as many
CURIOSITY, LESSONS = 0.03, 0.3
"""As in `Weighing`, at first; and while every flight that is played still needs the search."""


def learn(settings: LearnSettings) -> Place:
    """Learn for every iteration that the folder lacks. The best model is `model.pt` in the folder."""
    inputs = read_inputs(settings)
    given = None if inputs.needs_first_model else inputs.starting_model()
    if isinstance(given, Model) and given.design:
        needed = "self-play needs a policy and value network (--algo bc)"
        raise InputError(f"{settings.model}: this model predicts paths, and {needed}")
    if given:
        assemble(inputs, given)  # so that what it refuses leaves no folder behind
    with gpu_allowed(settings.gpus != 0), open_run(inputs, given.digest if given else None) as writer:
        progress = _starting_point(settings, inputs, given, writer)
        done = len(progress.history)
        log = TrainingLog(writer.fetch(LOG), keep_iterations=done)
        writer.drop_from(done)
        if done:
            _store_model(progress.model, writer, MODEL)  # a kill may have left it an iteration ahead
        damaged = {number: _model_that_flew(number, inputs, writer, progress) for number in writer.damaged()}
        if done >= settings.iterations and not damaged:
            return writer.out
        with (
            start_dealer(progress.model, inputs) as dealer,
            Dashboard(settings.iterations, progress.history) as dashboard,
        ):
            dashboard.status(STARTING)
            dealer.warm_up()
            for number, model in damaged.items():
                columns = _own_columns(progress.history[number])
                dealer.write_iteration(writer, number, model, lambda _: dashboard.status("test"), **columns)
            learner = _Learner(settings, inputs, dealer, progress, dashboard.status)
            if not done:
                _store_progress(progress, writer, settings)
            for iteration in range(done, settings.iterations):
                progress.history.append(learner.iterate(iteration, writer, log))
                _store_model(progress.model, writer, MODEL)
                _store_progress(progress, writer, settings)
                dashboard.update(progress.history[-1])
    return writer.out


def _model_that_flew(iteration: int, inputs: Inputs, writer: RunWriter, progress: Progress) -> AnyModel:
    last = iteration == len(progress.history) - 1
    digest = model_of(writer.out, iteration)
    if last or digest == progress.model.digest:
        return progress.model
    if digest and (file := writer.fetch(f"{MODELS}/{digest}.pt")).exists():
        return inputs.model(file)
    raise InputError(f"{writer.out}: iteration {iteration} is damaged, and the model that flew it is gone")


def _lesson_in(flight: PlannedEpisode) -> int | None:
    """The move from which a flight shows how to keep a rule. Traffic is left to practice.

    What came before the search's first change proves nothing: the change could often have come earlier.
    """
    changes = (each.move for each in flight.overrides if each.rule not in (None, WELL_CLEAR))
    return None if flight.concessions else next(changes, None)


def _own_columns(figures: dict[str, Any]) -> dict[str, Any]:
    """What learning adds to the `iterations` table."""
    names = *Losses._fields, "arena_games", "arena_score"
    columns = {name: np.nan if figures.get(name) is None else figures[name] for name in names}
    return columns | {"arena": {True: "accepted", False: "rejected", None: "ungated"}[figures["accepted"]]}


def _store_model(model: AnyModel, writer: RunWriter, name: str) -> None:
    with writer.file(name) as path:
        save_model(model, path)


def _store_progress(progress: Progress, writer: RunWriter, settings: LearnSettings) -> None:
    with writer.file(CHECKPOINT) as path:
        progress.save(path, plain(settings))


def _starting_point(
    settings: LearnSettings, inputs: Inputs, given: AnyModel | None, writer: RunWriter
) -> Progress:
    checkpoint, finished = writer.fetch(CHECKPOINT), writer.finished
    if finished and not checkpoint.exists():
        raise InputError(f"{writer.out / CHECKPOINT}: no such file, so learning cannot resume")
    if checkpoint.exists():
        progress = Progress.load(checkpoint, inputs.model_in)
        if finished - len(progress.history) not in (0, 1):
            held = len(progress.history)
            raise InputError(f"{writer.out / CHECKPOINT}: it holds {held} iterations, the tables {finished}")
        return progress
    # A stream apart from those of the test scenarios, so that no test start is ever practised.
    rng = np.random.default_rng(np.random.SeedSequence(settings.seed, spawn_key=(1,)))
    return Progress(given or _first_pilot(settings, inputs, rng), rng)


def _first_pilot(settings: LearnSettings, inputs: Inputs, rng: np.random.Generator) -> AnyModel:
    data = settings.data
    ours = clone(TrainSettings(data=data, out=MODEL, seed=settings.seed)) if data else load_model()
    return imitate(ours, inputs, settings, rng) if inputs.network else ours


class _Learner:
    def __init__(
        self,
        settings: LearnSettings,
        inputs: Inputs,
        dealer: Dealer,
        progress: Progress,
        status: Callable[[str], None],
    ) -> None:
        self._settings, self._inputs, self._dealer = settings, inputs, dealer
        self._progress, self._status, self._taught_share = progress, status, 0.0

    def iterate(self, iteration: int, writer: RunWriter, log: TrainingLog) -> dict[str, Any]:
        """Advance the progress by one iteration, and return its row of figures."""
        progress = self._progress
        played, speed = self._play()
        candidate, optimiser, losses = self._train(iteration)
        match = self._arena(candidate)
        if match.accepted is not False:
            progress.model, progress.student, progress.optimiser = candidate, None, optimiser
        else:  # it may need many iterations to win
            progress.student, progress.optimiser = candidate, optimiser

        self._status("test")
        _store_model(progress.model, writer, f"{MODELS}/{progress.model.digest}.pt")
        figures = {**losses._asdict(), "arena_games": match.games, "arena_score": match.score}
        extra = _own_columns(figures | {"accepted": match.accepted})
        self._dealer.write_iteration(
            writer, iteration, progress.model, lambda _: self._status("test"), **extra
        )
        tested, totals = (read_table(self._settings.out, name) for name in ("episodes", "iterations"))

        shared = {"policy_loss": losses.policy_ce, "value_loss": losses.value_loss, "entropy": losses.entropy}
        with writer.file(LOG):
            log.append(iteration, played, "play", {**shared, "simulations_per_second": speed})
            log.append(iteration, tested, "test", {**shared, **totals[["simulations_per_second"]].iloc[0]})
        return {
            "iteration": iteration,
            "success": float(tested["success"].mean()),
            "passed": float((tested["success"] & tested["stl_satisfied"]).mean()),
            "robustness": float(tested["stl_robustness"].mean()),
            "steps": float(tested["steps"].mean()),
            "accepted": match.accepted,
            **({"arena_passes": "{} to {}".format(*match.passes)} if match.passes else {}),
            **figures,
        }

    def _play(self) -> tuple[pd.DataFrame, float]:
        """Fill the buffer by self-play. Returns the `episodes` rows and the simulations a second."""
        settings, progress, started = self._settings, self._progress, time.perf_counter()
        scenarios = self._inputs.practice(settings.play_episodes, progress.rng, progress.model)
        setup = assemble_self_play(self._inputs, progress.learning, settings)
        intake = replay.Intake(setup.task, settings.buffer, None if settings.task else _lesson_in)
        self._deal("play", progress.learning, setup, scenarios, intake)
        if intake.examples():
            progress.buffer = replay.with_newest(progress.buffer, intake.examples(), settings.buffer)
        elif settings.task and not progress.buffer:
            raise InputError("there is nothing to learn: every episode of self-play ended where it began")
        self._taught_share = intake.taken / len(scenarios)
        episodes = intake.episodes()
        return episodes, episodes["simulations"].sum() / (time.perf_counter() - started)

    def _train(self, iteration: int) -> tuple[AnyModel, dict[str, Any], Losses]:
        settings, progress = self._settings, self._progress
        model = replace(progress.learning, self_played=True)
        if isinstance(model, Model):
            model = ready_to_learn(model, settings.width, settings.seed)
        trainer = Trainer(model.weights, Optimisation(settings.value_weight, settings.weight_decay))
        if progress.optimiser:
            trainer.optimiser.load_state_dict(deepcopy(progress.optimiser))
        # Each iteration's rate falls to nothing, or the noise of the last steps would decide the arena.
        calming = 1 / (1 + iteration / HALVING_ITERATIONS)
        rates = np.linspace(1, 0, settings.train_steps, endpoint=False) * settings.learning_rate * calming
        if isinstance(model, Model) and not progress.optimiser:
            rates *= np.linspace(0, 1, len(rates) + 1)[
                1:
            ]  # its values must catch up before they can guide it
        with one_thread(), seeded(settings.seed + iteration):  # a user's network may have dropout
            if isinstance(model, Model) and isinstance(self._inputs, FlightInputs):
                practice = Practice(self._inputs, self._dealer, progress.rng, self._status, settings.noise)
                weighing = Weighing(CURIOSITY * calming, LESSONS * self._taught_share)
                flights = settings.practice * settings.play_episodes
                losses = practice.improve(model, trainer, flights, rates, weighing, progress.buffer)
            else:
                losses = self._fit(trainer, rates)
        card = {**model.card, "rounds_learned": model.card.get("rounds_learned", 0) + 1}
        return (
            replace(model, weights=trainer.network.weights(), card=card),
            trainer.optimiser.state_dict(),
            losses,
        )

    def _fit(self, trainer: Trainer, rates: NDArray) -> Losses:
        self._status("train")
        buffer, rng = self._progress.buffer, self._progress.rng
        assert buffer is not None
        return trainer.fit((replay.sample(buffer, BATCH, rng), rate) for rate in rates.tolist())

    def _arena(self, candidate: AnyModel) -> Match:
        settings, progress = self._settings, self._progress
        if not settings.arena_games:
            return Match()
        scenarios = self._inputs.practice(settings.arena_games, progress.rng, progress.model)
        challenger, holder = (partial(self._returns, model) for model in (candidate, progress.model))
        return hold_match(challenger, holder, scenarios, settings.arena_threshold)

    def _returns(self, model: AnyModel, scenarios: pd.DataFrame) -> Returns:
        search = SearchSettings(simulations=self._settings.arena_sims, root=self._settings.root)
        returns = Returns()
        self._deal("arena", model, assemble(self._inputs, model, search), scenarios, returns)
        return returns

    def _deal(self, phase: str, model: AnyModel, setup: Setup, scenarios: pd.DataFrame, sink: Sink) -> None:
        played = 0

        def show(episodes: int) -> None:
            nonlocal played
            played += episodes
            self._status(f"{phase} {played}/{len(scenarios)}")

        show(0)
        self._dealer.deal(model, setup, scenarios, sink, on_played=show)
