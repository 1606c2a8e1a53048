"""Read what was stored of episodes: flights and the aircraft that they met, or an own task's signals."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.errors import InputError
from planner.flight.airport import RUNWAYS
from planner.flight.separation import Approach, Track, closeness, closest_approach
from planner.results.runs import Run, Source, as_run
from planner.settings.run import MOST_AIRCRAFT

POSITION = ["x", "y", "height"]
_STRETCHES = 16  # of a long table, from which a sample is drawn

_PAIR_COLUMNS = [
    "episode",
    "aircraft",
    "other",
    "replayed",
    *Approach._fields,
    "closest_km",
    "near_collision",
]
_FASTEST_CLOSING = 0.2
"""How far below its samples a separation can lie. Two aircraft at 75 m/s close by 0.17 in half a second."""


@dataclass(frozen=True, eq=False)
class StoredTrack:
    """One aircraft's rows of `trajectories`."""

    aircraft: int
    t: NDArray
    """(T,) seconds on the episode's clock. A replayed aircraft's may have gaps."""
    path: NDArray
    """(T, 3): x, y and height in km."""
    wind: NDArray
    """(T, 2) in m/s."""
    planned: bool
    """False for a replayed aircraft."""

    @property
    def label(self) -> str:
        return f"{'aircraft' if self.planned else 'replayed'} {self.aircraft}"

    @cached_property
    def each_second(self) -> Track:
        """The track with a sample for every second, which is NaN in its gaps."""
        path = np.full((self.t[-1] - self.t[0] + 1, 3), np.nan, np.float32)
        path[self.t - self.t[0]] = self.path
        return Track(int(self.t[0]), path)


@dataclass(frozen=True, eq=False)
class StoredFlight:
    """One aircraft's flight."""

    row: dict[str, Any]
    """Its row of the table `episodes`. A replayed aircraft's has only the `episode` and the `aircraft`."""
    track: StoredTrack
    others: list[StoredTrack]
    """The other aircraft of its episode that shared some of its time."""

    def separation(self) -> NDArray:
        """Work out the signal `separation` (T,) at each sample of its track."""
        apart = closeness(self.track.each_second, [other.each_second for other in self.others]).separation
        return apart[self.track.t - self.track.t[0]]

    @property
    def passed(self) -> bool:
        return bool(self.row["success"] and self.row["stl_satisfied"])

    @property
    def arrives(self) -> bool:
        """Whether it is to land, as a circuit is too."""
        return self.row["key"].endswith("-R")

    @property
    def kind(self) -> str:
        return "circuit" if self.row["key"] == "R-R" else "arrival" if self.arrives else "departure"

    @property
    def runway(self) -> str:
        named = self.row["goal" if self.arrives else "start"]
        return named if named in RUNWAYS else self.row["runway"]  # it only crosses the field

    @property
    def title(self) -> str:
        which = f", aircraft {self.track.aircraft}" if self.others or self.track.aircraft else ""
        return f"Episode {self.row['episode']}{which}: {self.row['start']} to {self.row['goal']}"


def read_flights(
    run: Run, iteration: int | None, episodes: Sequence[int], replayed: bool = False
) -> list[StoredFlight]:
    """Read the planned flights of these episodes in order, and if asked those of `replayed` aircraft too."""
    run.require_flights()
    listed = run.table("episodes", iterations=iteration, episodes=episodes).to_dict("records")
    rows = {(row["episode"], row["aircraft"]): row for row in listed}
    samples = run.table("trajectories", iterations=iteration, episodes=episodes)
    t, path = samples["t"].to_numpy(), samples[POSITION].to_numpy()
    wind = samples.reindex(columns=["wind_x", "wind_y"], fill_value=0.0).to_numpy()
    tracks = defaultdict[int, list[StoredTrack]](list)
    for (episode, aircraft), at in sorted(samples.groupby(["episode", "aircraft"]).indices.items()):
        track = StoredTrack(int(aircraft), t[at], path[at], wind[at], (episode, aircraft) in rows)
        tracks[int(episode)].append(track)
    flights = []
    for episode, together in tracks.items():
        firsts, lasts = np.array([(track.t[0], track.t[-1]) for track in together]).T
        for own in (track for track in together if track.planned or replayed):
            row = rows.get((episode, own.aircraft), {"episode": episode, "aircraft": own.aircraft})
            about = np.flatnonzero((firsts <= own.t[-1]) & (lasts >= own.t[0]))
            flights.append(StoredFlight(row, own, [together[at] for at in about if together[at] is not own]))
    return flights


def read_flight(
    run: Run, episode: int, aircraft: int | None = None, iteration: int | None = None
) -> StoredFlight:
    """Read one flight. By default it is that of the episode's first planned aircraft."""
    flights = {flight.track.aircraft: flight for flight in read_flights(run, iteration, [episode])}
    if not flights:
        raise run.no_such_episode(episode, iteration)
    if aircraft is not None and aircraft not in flights:
        known = ", ".join(map(str, flights))
        raise InputError(f"{run.path}: episode {episode} has no planned aircraft {aircraft}, only {known}")
    return flights[next(iter(flights)) if aircraft is None else aircraft]


def sample_flights(run: Run, most: int, iteration: int | None = None) -> list[StoredFlight]:
    """Read the flights of at most `most` episodes, drawn at random but the same every time.

    A day has many flights, so from days at most `most` flights are drawn.
    """
    numbers = run.table("episodes", ["episode"], iteration)["episode"]
    episodes = pd.unique(numbers)
    if (each := len(numbers) / len(episodes)) <= MOST_AIRCRAFT:
        return read_flights(run, iteration, episodes[sample_rows(len(episodes), most)].tolist())
    flights = read_flights(run, iteration, episodes[: int(most / each) + 1].tolist())
    return [flights[row] for row in sorted(sample(len(flights), most))]


def sample_rows(count: int, most: int) -> NDArray:
    """Draw at most `most` numbers of rows below `count`. Every row has the same chance.

    From a long table they come out of a few stretches, as scattered rows are slow to read.
    """
    if count <= 2 * _STRETCHES * most:
        return sample(count, most)
    firsts = sample(count // _STRETCHES, 1) + np.arange(_STRETCHES) * count // _STRETCHES
    rows = np.add.outer(firsts, np.arange(most)).ravel() % count
    return rows[sample(len(rows), most)]


def sample(count: int, most: int) -> NDArray:
    """Draw at most `most` distinct numbers below `count`, the same ones every time."""
    return np.random.default_rng(0).choice(count, min(count, most), replace=False)


class StoredEpisode(NamedTuple):
    """An episode of a user's own task."""

    row: dict[str, Any]
    """Its row of the table `episodes`."""
    signals: dict[str, NDArray]
    """Each (T,), from t = 0."""
    dt: float
    """The seconds between samples."""

    @property
    def t(self) -> NDArray:
        return (np.arange(self.row["steps"] + 1) * self.dt).round(12)

    @property
    def passed(self) -> bool:
        return bool(self.row["success"] and self.row["stl_satisfied"])


def read_episodes(run: Run, iteration: int | None, episodes: Sequence[int]) -> list[StoredEpisode]:
    names, rows = run.record["task"]["signals"], run.table("episodes", None, iteration, episodes)
    samples = dict(iter(run.table("trajectories", None, iteration, episodes).groupby("episode")))
    dt = run.record["task"].get("dt", 1)
    return [
        StoredEpisode(row, {name: samples[row["episode"]][name].to_numpy(float) for name in names}, dt)
        for row in rows.to_dict("records")
    ]


def read_episode(run: Run, episode: int, iteration: int | None = None) -> StoredEpisode:
    if not (found := read_episodes(run, iteration, [episode])):
        raise run.no_such_episode(episode, iteration)
    return found[0]


def closest_approaches(
    run: Source, within: float = 2.0, most: int | None = 1000, iteration: int | None = None
) -> pd.DataFrame:
    """A row for each pair of aircraft whose separation fell below `within`, the least separated first.

    A separation of 1 is just well clear. A row has the `episode`, a planned `aircraft`, the `other` one,
    and whether that was `replayed`. At the moment `t` of their least `separation`, between samples too,
    the other was `horizontal_km` away and `vertical_km` above. `closest_km` is their least distance at any
    time. Only the episodes of the `most` least separated flights are read, or all for None.
    """
    run = as_run(run)
    rows = run.results(["episode", "separation"], iteration).sort_values("separation")
    near = rows[rows["separation"] < within + _FASTEST_CLOSING][:most]
    flights = read_flights(run, iteration, near["episode"].unique().tolist()) if len(near) else []
    return approaches_among(flights, within)


def approaches_among(flights: Sequence[StoredFlight], within: float) -> pd.DataFrame:
    """The rows of `closest_approaches`, for the pairs that involve any of these flights of one run."""
    pairs = pd.DataFrame(_pairs(flights, within), columns=_PAIR_COLUMNS)
    return pairs.sort_values("separation", kind="stable", ignore_index=True)


def _pairs(flights: Sequence[StoredFlight], within: float) -> Iterator[tuple]:
    given = {flight.track for flight in flights}
    for flight in flights:
        own = flight.track.each_second
        for other in flight.others:
            if other in given and other.aircraft < flight.track.aircraft:
                continue  # that one has listed the pair
            approach = closest_approach(own, other.each_second)
            if approach and approach.separation < within:
                who = flight.row["episode"], flight.track.aircraft, other.aircraft, not other.planned
                whole = closeness(own, [other.each_second])
                yield *who, *approach, whole.closest_km, whole.near_collisions > 0
