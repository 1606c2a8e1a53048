"""Ways out of a local minimum: another order of visits, another side of an obstacle, or a random edit."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from planner.stl.shortfall import FREE
from planner.task.actions import ActionSpace
from planner.task.optimising.drafts import Drafter, Drafts, Loss, Route

ROUTES, EDITS = 6, 128
"""How many routes, and how many edits, are tried at once."""
SCAN = np.outer([-1, 1], np.geomspace(0.1, 200, 96)).reshape(-1, 1)
"""The offsets, in strides, at which a detour looks for a way out."""


def schedules(drafter: Drafter, draft: Drafts, loss: Loss) -> Loss | None:
    """Routes that make the visits in other orders and at other times.

    A descent brings a plan nearer to a place only at the time when it is already nearest. So each route moves
    one visit, most often one that is missed, to another time. It spreads all more evenly to make room.
    """
    rng, [length] = drafter.rng, draft.lengths
    schedule, missed = loss.shortfall.best_schedule(np.square(loss.misses(draft)), draft.lengths)
    if (visits := len(schedule)) <= bool(drafter.world.mechanics.goal):  # the goal's own is always last
        return None
    odds = missed + missed.mean() / 2 + 1e-300
    times, moved = np.tile(schedule, (ROUTES, 1)), rng.choice(visits, ROUTES, p=odds / odds.sum())
    times[np.arange(ROUTES), moved] = rng.integers(length, size=ROUTES)
    even = (times.argsort(axis=1).argsort(axis=1) + 1) * length / visits
    times += (rng.uniform(0, 1.3, (ROUTES, 1)).clip(max=1) * (even - times)).astype(int)
    return loss._replace(route=Route(times, *np.zeros((2, ROUTES, *draft.states[0, :-1].shape))))


def detours(drafter: Drafter, draft: Drafts, loss: Loss) -> Loss | None:
    """Routes that pass one of the worst misses on another side, such as through a gap in a wall.

    Slopes show only the nearest way out of an obstacle. So each route takes one number of the state to a
    value at which the condition holds, and keeps it there for as long as the miss lasted.
    """
    [blame] = loss._replace(slack=0).blame(draft)
    if not blame.any():
        return None
    condition = drafter.rng.choice(blame.shape[1], p=blame.sum(axis=0) / blame.sum())
    by_state = np.append(0, blame[:, condition])
    worst, spells = int(by_state.argmax()), np.cumsum(by_state == 0)
    shifts = _ways_out(drafter, draft.states[0], worst, condition, loss.floors[condition])[:ROUTES]
    if not len(shifts):
        return None
    shifts, during_the_miss = shifts[:, np.newaxis], (spells == spells[worst])[:-1, np.newaxis]
    pulls = during_the_miss * np.divide(1, shifts**2, 0 * shifts, where=shifts != 0)
    free = np.full((len(shifts), len(loss.shortfall.visits)), FREE)
    route = Route(free, np.broadcast_to(draft.states[0, worst] + shifts, pulls.shape), pulls)
    # Other misses must only not grow. They lie at kinks, which would cut every step short.
    aimed = draft.conditions[0, -len(blame) :] - loss.slack * loss.units
    lowest = np.where(blame > 0, aimed, np.inf).min(axis=0)
    lowest[condition] = np.inf
    return loss._replace(floors=np.fmin(loss.floors, lowest), route=route)


def _ways_out(drafter: Drafter, states: NDArray, worst: int, condition: int, floor: float) -> NDArray:
    """Shifts (n, S), in random order, that each change one number of `states[worst]` so that it holds.

    Each number is scanned up and down, from there and from the start, within the range that play has met.
    """
    rng, survey, state = drafter.rng, drafter.world.survey, states[worst]
    met, offsets = np.vstack([survey.bounds, states]), SCAN * survey.strides * rng.uniform(0.9, 1.1)
    shifts = np.vstack([state + offsets, states[0] + offsets]).clip(met.min(axis=0), met.max(axis=0)) - state
    holds = drafter.conditions(state + shifts[:, np.newaxis] * np.eye(len(state)))[..., condition] > floor
    ways = np.stack([holds & (shifts > 0), holds & (shifts < 0)])
    # The very nearest lies on the edge, so it is only the likeliest.
    nearest = np.where(ways, np.abs(shifts) * rng.uniform(1, 1.3, shifts.shape), np.inf).argmin(axis=1)
    signs, axes = np.nonzero(ways.any(axis=1))
    return rng.permutation(shifts[nearest[signs, axes]] * np.eye(len(state))[axes])


def edits(drafter: Drafter, drafts: Drafts, loss: Loss) -> Drafts:
    """Equally many random edits of each draft, in order."""
    space, each = drafter.world.mechanics.space, EDITS // len(drafts.moves)
    pairs = zip(drafts.controls, loss.blame(drafts).sum(axis=2), strict=True)
    scripts = np.concatenate([_edited(*pair, space, each, drafter.rng) for pair in pairs])
    return drafter.play(scripts, np.full(len(scripts), scripts.shape[1]))


def _edited(
    script: NDArray, blame: NDArray, space: ActionSpace, count: int, rng: np.random.Generator
) -> NDArray:
    """So many variants (count, M, D) of `script` (M, D). Each changes some axes over one span of moves.

    Spans have every length, and half of them cover a move that is drawn by its share of the `blame` (M,).
    An edit is one of these:

    - It holds a random control.
    - It adds a cosine of no, one or two half periods. For a mass, those change its speed for good, its
      place for good, or its place for a while.
    - It turns the span round, so that its last moves come first.
    - It drops moves, or waits, and shifts all that follows.
    """
    moves, axes = script.shape
    lengths = np.exp(rng.uniform(0, np.log(moves + 1), (count, 1))).astype(int)
    covered = rng.integers(moves, size=(count, 1))
    if 0 < blame.sum() < np.inf:
        covered[::2] = rng.choice(moves, covered[::2].shape, p=blame / blame.sum())
    firsts = (covered - rng.integers(lengths)).clip(0, moves - lengths)
    offsets = np.arange(moves) - firsts
    inside = (offsets >= 0) & (offsets < lengths)

    kinds = rng.choice(["hold", "wave", "turn", "shift"], (count, 1), p=[0.2, 0.5, 0.15, 0.15])
    turns, shifts = (kinds == "turn") & inside, (kinds == "shift") & (offsets >= 0)
    turned = firsts + (offsets + rng.integers(lengths) + 1) % lengths
    waits = rng.random((count, 1)) < 0.5
    shifted = firsts + np.where(waits, offsets - lengths, offsets + lengths)
    variants = script[np.select([turns, shifts], [turned, shifted], firsts + offsets).clip(0, moves - 1)]
    variants = np.where((shifts & waits & inside)[..., np.newaxis], space.idle, variants)
    held = space.draw(count, rng)[:, np.newaxis]
    variants = np.where(((kinds == "hold") & inside)[..., np.newaxis], held, variants)
    half_periods = rng.integers(3, size=(count, 1))
    waves = np.cos(np.pi * half_periods * (offsets + 0.5) / lengths) * inside * (kinds == "wave")
    variants += waves[..., np.newaxis] * space.reach * rng.normal(size=(count, 1, axes))

    # Neighbouring axes change together, since they often belong to one robot or joint.
    widths = np.exp(rng.uniform(0, np.log(axes + 1), (count, 1))).astype(int)
    changed = (np.arange(axes) - rng.integers(axes, size=(count, 1))) % axes < widths
    return space.nearest(np.where(changed[:, np.newaxis], variants, script))
