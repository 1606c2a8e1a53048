"""The compiled parts of a sweep: which actions to try, and which of the results to keep.

The states of several sweeps lie side by side, in the order of their `owners`. Each sweep draws its
random numbers from its own entry of `seeds`, which advances in place.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from models.compiled import RANDOM_STRIDE, compiled, inlined, scrambled
from planner.stl.guide import Standing
from planner.task.planning.course import chances

FINEST_CELL, GRIDS = 0.25, 5
"""The side of a cell in units of a place, and the number of grids, each twice as coarse as the last."""

_INDEX_BITS, _RANK_BITS = 24, 24
_INDEX = 2**_INDEX_BITS - 1


class Judged(NamedTuple):
    rows: NDArray
    """(n,): the states that go on, and could still beat their sweep's bound."""
    stages: NDArray
    """(n,): a hash that is equal where the same rules are lost and the same obligations are left."""
    behind: NDArray
    """(n,): the obligations left, and more for each rule that is lost."""
    distances: NDArray
    """(n,)"""
    winners: NDArray
    """(sweeps,): a state that ended its episode and is now the bound, or -1."""


def branch(
    logits: NDArray, last: NDArray, owners: NDArray, budgets: NDArray, seeds: NDArray
) -> tuple[NDArray, NDArray]:
    """The parents and the actions to try, at most `budgets` (sweeps,) of them.

    Each state tries the policy's favourite, its own `last` action again, and then others at random.
    """
    weights = chances(logits).astype(np.float32)
    counts = np.minimum((budgets[owners] // np.bincount(owners)[owners]), (weights > 0).sum(axis=1))
    actions = np.empty(counts.sum(), int)
    _draw(weights, logits.argmax(axis=1), last, counts, owners, seeds, actions)
    return np.repeat(np.arange(len(logits)), counts), actions


def judge(
    standing: Standing,
    owners: NDArray,
    prices: NDArray,
    ended: NDArray,
    margins: NDArray,
    penalties: NDArray,
    pulls: NDArray,
    bounds: NDArray,
) -> Judged:
    """Weigh new states by the arrays of their sweeps, whose `bounds` (sweeps, 2) fall in place.

    `margins`, `penalties` and `pulls` are (sweeps, R), and mean what they do in a `FrontierSweep`.
    """
    size, winners = len(owners), np.full(len(bounds), -1)
    found = np.empty(size, int), np.empty(size, np.uint64), np.empty(size), np.empty(size)
    count = _judge(*standing, owners, prices, ended, margins, penalties, pulls, bounds, *found, winners)
    rows, stages, behind, distances = (each[:count] for each in found)
    return Judged(rows, stages, behind, distances, winners)


def sift(
    judged: Judged, owners: NDArray, prices: NDArray, places: NDArray, widths: NDArray, seeds: NDArray
) -> NDArray:
    """The rows to keep, at most `widths` (sweeps,) of them: the best, and the best of every kind.

    Each stage has a queue for each grid, where the best state of each cell stands in order of merit.
    The queues take turns. So fine grids make a beam search, and coarse ones cover all that is in reach.
    """
    rows, owners = judged.rows, owners[judged.rows]
    if not len(rows):
        return rows
    _, firsts, stages = np.unique(judged.stages, return_index=True, return_inverse=True)
    demerits = _standardised(prices[rows], stages) + _standardised(judged.distances, stages)
    order = _sorted(owners, (np.arctan(demerits) / np.pi + 0.5) * (2**_RANK_BITS - 1))
    leaders = np.full(len(widths), np.inf)
    np.minimum.at(leaders, owners[firsts], judged.behind[firsts])
    paces = 1 + judged.behind[firsts] - leaders[owners[firsts]]  # a stage that lags has fewer turns

    sizes, turns = np.bincount(owners), np.empty(len(rows))
    cells = np.empty(2 << int(GRIDS * sizes.max()).bit_length(), np.uint64)
    queues, corner = np.zeros((len(firsts), GRIDS)), np.empty((2, places.shape[1]))
    places = np.ascontiguousarray(places[rows[order]], float)
    _queue(places, stages[order], judged.stages[order], sizes, paces, seeds, queues, cells, corner, turns)

    order, turns = order[turns > 0], turns[turns > 0]
    order = order[_sorted(owners[order], np.minimum(turns, 2**_RANK_BITS - 1))]
    own = owners[order]
    return rows[order[np.arange(len(own)) - np.searchsorted(own, own) < widths[own]]]


def _standardised(values: NDArray, groups: NDArray) -> NDArray:
    """In standard deviations from the group's mean, which spares us a rate of exchange between units."""
    sizes = np.bincount(groups)
    deviations = values - (np.bincount(groups, values) / sizes)[groups]
    return deviations / (np.sqrt(np.bincount(groups, deviations**2) / sizes) + 1e-9)[groups]


def _sorted(owners: NDArray, ranks: NDArray) -> NDArray:
    """The stable order by owner and then by whole rank. A sort of one integer is many times the fastest."""
    keys = (owners << _RANK_BITS | ranks.astype(int)) << _INDEX_BITS | np.arange(len(owners))
    return np.sort(keys) & _INDEX


@compiled
def _draw(
    weights: NDArray,
    liked: NDArray,
    last: NDArray,
    counts: NDArray,
    owners: NDArray,
    seeds: NDArray,
    actions: NDArray,
) -> None:
    at = 0
    for row in range(len(weights)):
        left, total = weights[row], 0.0
        for action in range(len(left)):
            total += left[action]
        for number in range(counts[row]):
            chosen = liked[row] if number == 0 else last[row]
            if chosen < 0 or left[chosen] == 0:
                mark = _uniform(seeds, owners[row]) * total
                for action in range(len(left)):
                    if left[action] > 0:
                        chosen, mark = action, mark - left[action]
                        if mark < 0:
                            break
            actions[at], total, left[chosen] = chosen, total - left[chosen], 0
            at += 1


@compiled
def _judge(
    all_margins: NDArray,
    all_distances: NDArray,
    owed: NDArray,
    marks: NDArray,
    owners: NDArray,
    prices: NDArray,
    ended: NDArray,
    margins: NDArray,
    penalties: NDArray,
    pulls: NDArray,
    bounds: NDArray,
    rows: NDArray,
    stages: NDArray,
    behind: NDArray,
    distances: NDArray,
    winners: NDArray,
) -> int:
    count = 0
    for row in range(len(owners)):
        owner, penalty, distance, lost = owners[row], 0.0, 0.0, 0
        stage = scrambled(np.float64(marks[row]).view(np.uint64))
        for rule in range(all_margins.shape[1]):
            if not all_margins[row, rule] >= margins[owner, rule]:
                penalty, stage = penalty + penalties[owner, rule], scrambled(stage + uint64(rule + 1))
                lost += penalties[owner, rule] > 0
            distance += pulls[owner, rule] * all_distances[row, rule]
        if penalty > bounds[owner, 0] or (penalty == bounds[owner, 0] and prices[row] >= bounds[owner, 1]):
            continue
        if ended[row]:
            bounds[owner, 0], bounds[owner, 1], winners[owner] = penalty, prices[row], row
        else:
            # The owner takes the low bits, so that its stages sort alike beside any other sweeps.
            rows[count], stages[count] = row, stage << uint64(16) | uint64(owner)
            behind[count], distances[count] = owed[row] + all_margins.shape[1] * lost, distance
            count += 1
    return count


@compiled
def _queue(
    places: NDArray,
    stages: NDArray,
    hashes: NDArray,
    sizes: NDArray,
    paces: NDArray,
    seeds: NDArray,
    queues: NDArray,
    cells: NDArray,
    corner: NDArray,
    turns: NDArray,
) -> None:
    """The turn of each state, given in order of merit; 0 where a better one shares its finest cell."""
    first = 0
    for owner in range(len(sizes)):
        if not sizes[owner]:
            continue
        room = 2
        while room < 2 * GRIDS * sizes[owner]:
            room *= 2
        for slot in range(room):
            cells[slot] = 0
        for axis in range(places.shape[1]):  # the grids lie elsewhere at each move, so that no border lasts
            corner[0, axis] = _uniform(seeds, owner) * 2**GRIDS
        for row in range(first, first + sizes[owner]):
            turns[row] = 0
            for axis in range(places.shape[1]):
                corner[1, axis] = np.floor(places[row, axis] / FINEST_CELL + corner[0, axis])
            for grid in range(GRIDS):
                cell = (hashes[row] >> uint64(16)) + uint64(grid)
                for axis in range(places.shape[1]):
                    cell = (cell ^ cell >> uint64(29)) * RANDOM_STRIDE + uint64(
                        np.int64(corner[1, axis]) >> grid
                    )
                if not _claim(cells, room, scrambled(cell) | uint64(1)):
                    break
                queues[stages[row], grid] += paces[stages[row]]
                turns[row] = queues[stages[row], grid]
        first += sizes[owner]


@inlined
def _claim(cells: NDArray, room: int, cell: int) -> bool:
    """Add `cell` to the hash set in the first `room` of `cells`. False if it was there."""
    slot = cell >> uint64(1) & uint64(room - 1)
    while cells[slot] != 0:
        if cells[slot] == cell:
            return False
        slot = slot + uint64(1) & uint64(room - 1)
    cells[slot] = cell
    return True


@inlined
def _uniform(seeds: NDArray, owner: int) -> float:
    seeds[owner] += RANDOM_STRIDE
    return (scrambled(seeds[owner]) >> uint64(11)) / 2.0**53
