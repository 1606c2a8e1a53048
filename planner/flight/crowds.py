"""Episodes of several aircraft, put together from scenarios of one."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.errors import InputError
from planner.flight.airport import RUNWAYS

START_TIMES = np.arange(0, 121, 10)
"""Start times in seconds. They are whole moves, so that an episode's aircraft decide in one batch."""
CLEAR_KM = 1.2
"""Two that appear this far apart and converge have a move in which to turn before they lose well clear."""
REACH_KM_A_SECOND = 0.055  # how fast an earlier aircraft may have flown toward a later one's start
IN_TRAIL_S = 20  # two may start at the same place if they are this far apart in time
_TRIES, _TRIES_FOR_KIND, _FEWEST_DRAWS = 24, 4, 1024
"""The tries for each aircraft; how many of them insist on its kind, arrival or take-off; and the fewest
starts that a later try draws, which the episodes that still lack one share."""

_FIELDS = ["x", "y", "arrives", "first_runway", "t"]


def crowd(
    draw: Callable[[int, np.random.Generator], pd.DataFrame],
    episodes: int,
    aircraft: int,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """A scenario set of `episodes` episodes, each of `aircraft` that share a runway direction.

    `draw(count, rng)` gives lone scenarios. Aircraft are added one at a time, and each is drawn again until
    it starts clear of wherever the earlier ones can have got to, however they are flown.
    """
    chosen, placed = [], np.empty((episodes, 0, len(_FIELDS)))
    # Only a first try has a row for each episode, so a search for failures must not steer the others.
    unsteered = np.random.Generator(rng.bit_generator)
    for number in range(aircraft):
        open_episodes, new = np.arange(episodes), np.empty((episodes, len(_FIELDS)))
        # The kind is drawn first, or the kind that fits more easily would take over.
        arrives = ~draw(episodes, rng)["start"].isin(RUNWAYS).to_numpy()
        for attempt in range(_TRIES):
            draws = max(episodes, _FEWEST_DRAWS) if attempt else episodes
            tried = np.tile(open_episodes, -(-draws // len(open_episodes)))
            chance = unsteered if attempt else rng
            rows = draw(len(tried), chance).assign(
                episode=tried, t=chance.choice(START_TIMES, len(tried)) * (number > 0)
            )
            fields = _fields(rows)
            kind_fits = (fields[:, _FIELDS.index("arrives")] == arrives[tried]) | (attempt >= _TRIES_FOR_KIND)
            fits = np.flatnonzero(kind_fits & _fits(fields[:, np.newaxis], placed[tried]).all(axis=1))
            fits = fits[np.unique(tried[fits], return_index=True)[1]]  # the first of each episode
            chosen.append(rows.iloc[fits])
            new[tried[fits]] = fields[fits]
            if not len(open_episodes := np.setdiff1d(open_episodes, tried[fits])):
                break
        else:
            raise InputError(f"--aircraft {aircraft}: these scenarios leave no room for more than {number}")
        placed = np.concatenate([placed, new[:, np.newaxis]], axis=1)
    table = pd.concat(chosen).sort_values(["episode", "t"], kind="stable", ignore_index=True)
    return table.assign(aircraft=table.groupby("episode").cumcount())


def _fields(rows: pd.DataFrame) -> NDArray:
    first_runway = (rows["goal"] == RUNWAYS[0]) | (rows["start"] == RUNWAYS[0])
    described = rows.assign(arrives=~rows["start"].isin(RUNWAYS), first_runway=first_runway)
    return described[_FIELDS].to_numpy(float)


def _fits(new: NDArray, placed: NDArray) -> NDArray[np.bool_]:
    """Whether each `new` start can share an episode with each `placed` one. Both are (..., _FIELDS)."""
    (x, y, arrives, runway, t), (other_x, other_y, other_arrives, other_runway, other_t) = (
        np.moveaxis(fields, -1, 0) for fields in (new, placed)
    )
    distance, wait = np.hypot(x - other_x, y - other_y), np.abs(t - other_t)
    out_of_reach = distance > CLEAR_KM + REACH_KM_A_SECOND * wait
    in_trail = (distance == 0) & (wait >= IN_TRAIL_S)
    # No arrival can have flown the pattern down to the runway so soon.
    takes_off_below = np.where(t > other_t, other_arrives > arrives, arrives > other_arrives)
    return (runway == other_runway) & (out_of_reach | in_trail | takes_off_below)
