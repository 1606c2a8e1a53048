"""GoalGAIL's experience: the pilots' and the policy's own, both labelled with goals in hindsight."""

from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import trange

from models.paths.adversarial import Adversarial, Hops
from models.paths.design import OBSERVED, Design
from models.paths.network import Predictor
from models.paths.training import Recorded
from planner.data.flights import FLYING_SPEED, PASS_DEGREES, PASS_HALF_WIDTH_KM, PASS_HEIGHT_KM
from planner.data.motion import on_the_airfield
from planner.errors import InputError
from planner.flight.airport import GOALS, RING_KM, RUNWAYS, Airport, sector_of
from planner.prediction.windows import Windows, single_aircraft

HOP_S = 20
"""The policy flies this much of its predicted path, and then predicts again."""
NO_GOAL, CRASHED = -1, -2
UNTOLD_SHARE = 0.1  # of the examples to clone, so that the network can also predict without a goal
RELABELLED_SHARE = 0.7
ROLLOUTS, HOPS, UPDATES, BATCH, PILOT_EXAMPLES = 64, 20, 120, 128, 1000  # each round
TRIAL_ROLLOUTS, TRIAL_EVERY = 192, 2  # rounds


def goals_met(paths: NDArray, design: Design, airport: Airport) -> NDArray:
    """The index into GOALS that each second of `paths` (..., T, 3) meets, or NO_GOAL: (..., T - 1).

    A runway is met low and lined up over its threshold. A sector is met on leaving the recordings for it.
    """
    x, y, z = np.moveaxis(paths[..., 1:, :], -1, 0)
    dx, dy, _ = np.moveaxis(np.diff(paths, axis=-2), -1, 0)
    step, out = np.hypot(dx, dy), np.hypot(paths[..., 0] - design.middle_km, paths[..., 1]) >= design.reach_km
    flying, met = step * 1000 > FLYING_SPEED, np.full(x.shape, NO_GOAL)
    leaves = flying & out[..., 1:] & ~out[..., :-1]
    onward = (RING_KM - design.reach_km) / step[leaves]
    sectors = sector_of(x[leaves] + dx[leaves] * onward, y[leaves] + dy[leaves] * onward)
    met[leaves] = [GOALS.index(sector) for sector in sectors]
    low = flying & (np.abs(y) < PASS_HALF_WIDTH_KM) & (z - design.level_km < PASS_HEIGHT_KM)
    for runway in RUNWAYS:
        end = airport.end(runway)
        u, along = end.frame(x, y)[0], dx * end.along
        lined_up = along > step * np.cos(np.radians(PASS_DEGREES))
        met[low & lined_up & (u >= 0) & (u < along)] = GOALS.index(runway)
    return met


def next_met(met: NDArray) -> tuple[NDArray, NDArray]:
    """For each entry of `met` (..., T), the first goal from there on or NO_GOAL, and how far on it is."""
    length = met.shape[-1]
    places = np.where(met == NO_GOAL, length - 1, np.arange(length))
    first = np.minimum.accumulate(places[..., ::-1], axis=-1)[..., ::-1]
    return np.take_along_axis(met, first, axis=-1), first - np.arange(length)


class Demonstrator:
    """Draws examples of pilots. Each is labelled with the goal that its track reached next."""

    def __init__(self, windows: Windows, design: Design, airport: Airport, label: str) -> None:
        self.windows, self.design, self.airport = windows, design, airport
        goals, wait = next_met(goals_met(windows.position, design, airport))
        self._goals = np.where(wait[windows.now] < windows.seconds_left, goals[windows.now], NO_GOAL)
        self._labelled = np.flatnonzero(self._goals != NO_GOAL)
        if not len(self._labelled):
            raise InputError(f"{label}: no recorded aircraft reaches a runway or leaves by a sector")

    def draw(self, count: int, rng: np.random.Generator, untold: float = UNTOLD_SHARE) -> Recorded:
        """`count` random examples, of which the share `untold` are shown no goal."""
        told = rng.random(count) >= untold
        members = np.where(
            told, rng.choice(self._labelled, count), rng.integers(len(self._goals), size=count)
        )
        return single_aircraft(
            self.windows, members, self.design, np.where(told, self._goals[members], NO_GOAL)
        )


def refine(
    predictor: Predictor, pilots: Demonstrator, rounds: int, rng: np.random.Generator
) -> dict[str, Any]:
    """Train a cloned predictor against a discriminator. Returns what came of it, for the model's card.

    A policy can learn to fool its critic and get worse, so the round that reaches most goals is kept.
    """
    if not rounds:
        return {"rounds": 0}
    learner, trial = Adversarial(predictor, HOP_S), pilots.draw(TRIAL_ROLLOUTS, rng, untold=0).rows
    before, flown, met = _reached(learner, pilots, trial), [], []
    trials, decoders = {}, {}
    for number in trange(1, rounds + 1, desc="adversarial", unit="round", disable=None, leave=False):
        learner.watch(pilots.draw(PILOT_EXAMPLES, rng))
        hops, goals = roll_out(learner, pilots, pilots.draw(ROLLOUTS, rng, untold=0).rows, explore=True)
        flown.append(hops)
        met.append(goals)
        replay, replay_met = Hops(*map(np.concatenate, zip(*flown, strict=True))), np.concatenate(met)
        accuracy = [
            learner.update(*relabelled(replay, replay_met, pilots.design, rng)) for _ in range(UPDATES)
        ]
        if number % TRIAL_EVERY == 0 or number == rounds:
            trials[number] = _reached(learner, pilots, trial)
            decoders[number] = deepcopy(predictor.decoder.state_dict())
    kept = max(reversed(trials), key=trials.__getitem__)
    predictor.decoder.load_state_dict(decoders[kept])
    return {
        "rounds": rounds,
        "round_kept": kept,
        "discriminator_accuracy": round(float(np.mean(accuracy)), 3),
        "goals_reached_cloned": before,
        "goals_reached": trials[kept],
        "goals_reached_by_round": list(trials.values()),
    }


def roll_out(
    learner: Adversarial, pilots: Demonstrator, rows: NDArray, explore: bool
) -> tuple[Hops, NDArray]:
    """Follow the policy's own paths from `rows`: (B, HOPS + 1) hops, and the goal each met, or CRASHED."""
    design, hops, met = pilots.design, [], []
    knots = np.arange(0, HOP_S + 1, design.step_s)
    between = np.maximum(1 - np.abs(np.arange(HOP_S + 1)[:, np.newaxis] - knots) / design.step_s, 0)
    for _ in range(HOPS + 1):
        hop, points = learner.act(rows, explore)
        seen = design.situations(rows)
        path = between @ np.concatenate([seen.track[:, -1:], points], axis=1)
        path[..., 2] = np.maximum(path[..., 2], design.level_km)
        hops.append(hop)
        x, y, z = np.moveaxis(path[:, 1:], -1, 0)
        down = (z <= design.level_km) & ~on_the_airfield(x, y, pilots.airport)
        events = np.where(down, CRASHED, goals_met(path, design, pilots.airport))
        met.append(next_met(events)[0][:, 0])
        rows = seen._replace(track=path[:, -OBSERVED:]).rows()
    return Hops(*(np.stack(part, axis=1) for part in zip(*hops, strict=True))), np.stack(met, axis=1)


def relabelled(
    replay: Hops, met: NDArray, design: Design, rng: np.random.Generator
) -> tuple[Hops, Hops, NDArray, NDArray]:
    """A batch of random hops, the hops that followed them, which met their goal, and which crashed.

    Most are given the goal that their rollout really met next, in place of the one that it was meant to.
    """
    rollout, at = rng.integers(len(met), size=BATCH), rng.integers(HOPS, size=BATCH)
    hops, following = (Hops(*(part[rollout, at + step] for part in replay)) for step in (0, 1))
    hindsight = next_met(met[rollout])[0][np.arange(BATCH), at]
    meant = design.situations(hops.rows).goal.argmax(axis=1)
    goals = np.where((hindsight >= 0) & (rng.random(BATCH) < RELABELLED_SHARE), hindsight, meant)
    for rows in (hops.rows, following.rows):
        design.situations(rows).goal[:] = goals[:, np.newaxis] == np.arange(design.goals)
    return hops, following, met[rollout, at] == goals, met[rollout, at] == CRASHED


def _reached(learner: Adversarial, pilots: Demonstrator, rows: NDArray) -> float:
    """The share of rollouts from `rows` that meet their goal before any crash."""
    _, met = roll_out(learner, pilots, rows, explore=False)
    meant = pilots.design.situations(rows).goal.argmax(axis=1)
    reached = (met == meant[:, np.newaxis]) & ((met == CRASHED).cumsum(axis=1) == 0)
    return round(float(reached.any(axis=1).mean()), 3)
