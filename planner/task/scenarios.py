"""Tables of scenarios, whatever their task: a row for each start, sorted by `episode`."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.errors import InputError


def repeat_to(scenarios: pd.DataFrame, episodes: int, part: slice = slice(None)) -> pd.DataFrame:
    """The first so many `episodes`, or a `part` of them. If there are too few, they repeat, numbered anew."""
    starts = first_rows(scenarios)
    listed, wanted = len(starts) - 1, np.arange(*part.indices(episodes))
    if scenarios.empty:
        if episodes:
            raise InputError("there are no scenarios to fly")
        return scenarios
    if episodes <= listed:
        return taken(scenarios, wanted, scenarios["episode"].to_numpy()[starts[wanted]])
    return taken(scenarios, wanted % listed, wanted)


def taken(scenarios: pd.DataFrame, positions: NDArray, numbers: NDArray) -> pd.DataFrame:
    """The episodes at these `positions`, under new `numbers`."""
    starts = first_rows(scenarios)
    sizes = np.diff(starts)[positions]
    within = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    chosen = scenarios.iloc[np.repeat(starts[positions], sizes) + within].reset_index(drop=True)
    return chosen.assign(episode=np.repeat(numbers, sizes))


def first_rows(scenarios: pd.DataFrame) -> NDArray:
    """The row at which each episode begins, and then the number of rows."""
    return np.flatnonzero(np.diff(scenarios["episode"].to_numpy(), prepend=-1, append=-1))


def distinct(scenarios: pd.DataFrame) -> NDArray[np.bool_]:
    """Which rows are the first with their start."""
    return ~scenarios.drop(columns=["episode", "seed"], errors="ignore").duplicated().to_numpy()


def fingerprints(scenarios: pd.DataFrame) -> NDArray[np.uint64]:
    """A number for each episode, the same for those with one start, whatever their pilots' styles."""
    unread = ["episode"] if "gust" in scenarios else ["episode", "seed"]
    rows = pd.util.hash_pandas_object(scenarios.drop(columns=unread, errors="ignore"), index=False)
    return np.add.reduceat(rows.to_numpy(), first_rows(scenarios)[:-1])
