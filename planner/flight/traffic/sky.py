"""Where the aircraft of a batch of episodes really are. It holds only those that are about."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.compiled import compiled
from planner.flight.separation import FAR_APART, REMEMBERED_S, Track, separation_at
from planner.flight.state import LONGEST_FLIGHT_S

_SAMPLES = REMEMBERED_S + LONGEST_FLIGHT_S + 1
_FREE = -1
_BERTH = np.dtype(
    [("track", int), ("episode", int), ("start", int), ("end", float), ("runway_uses", float, 2)]
)


class Sighting(NamedTuple):
    """All that the flights of a turn know of other aircraft."""

    tracks: NDArray
    """(seen,): the aircraft in the air, in order of episode. A flight's own is its row, and it has none
    while it waits to begin. One that cannot be told again from turn to turn is -1."""
    episodes: NDArray
    """(seen,)"""
    pasts: NDArray
    """(seen, REMEMBERED_S + 1, 3): their positions up to now. NaN where they were not in the air."""
    own_episodes: NDArray
    """(batch,): that of each flight of the turn, in order."""
    runway_used: NDArray
    """(batch,): when another aircraft last touched down on its runway, or began a take-off roll."""


class Sky:
    """Each track has a berth, from its `add` until it is cleared away."""

    def __init__(self, visits: NDArray) -> None:
        """Flights with the same of `visits` (flights,) are one aircraft's row of touch-and-goes."""
        self._visits = visits
        self._berths, self._berth_of = np.zeros(0, _BERTH), dict[int, int]()
        # One sample more, which stays NaN and stands for all times outside a track.
        self._paths = np.zeros((0, _SAMPLES + 1, 3), np.float32)
        self._free: list[int] = []

    def __contains__(self, track: int) -> bool:
        return track in self._berth_of

    def add(self, track: int, episode: int, so_far: Track, rolls: bool = False) -> None:
        """An aircraft that `rolls` begins its take-off at the last sample of `so_far`."""
        if not self._free:
            self._grow()
        self._berth_of[track] = berth = self._free.pop()
        uses = so_far.end - 1 if rolls else np.inf, np.inf
        self._berths[berth], self._paths[berth] = (track, episode, so_far.start, np.inf, uses), np.nan
        self._paths[berth, : len(so_far.path)] = so_far.path[:_SAMPLES]

    def record(
        self, tracks: NDArray, stretches: NDArray, starts: NDArray, counts: NDArray, lands: NDArray
    ) -> None:
        """Note the first `counts` positions of `stretches` (batch, T, 3), from the times `starts`."""
        berths, flown = self._berths_of(tracks), np.arange(stretches.shape[1]) < counts[:, np.newaxis]
        samples = (starts - self._berths["start"][berths])[:, np.newaxis] + np.arange(stretches.shape[1])
        self._paths[berths.repeat(counts), samples[flown]] = stretches[flown]
        self._berths["runway_uses"][berths[lands], 1] = (starts + counts - 1)[lands]

    def began_rolls(self, tracks: NDArray, times: NDArray) -> None:
        """Change when these take-offs count as having used the runway."""
        self._berths["runway_uses"][self._berths_of(tracks), 0] = times

    def finish(self, track: int, start: int, seconds: int) -> NDArray[np.float32]:
        """The path (seconds + 1, 3) of a flight that has ended."""
        berth = self._berths[self._berth_of[track]]
        berth["end"] = start + seconds
        return self._paths[self._berth_of[track], start - berth["start"] :][: seconds + 1].copy()

    def clear_away(self, before: NDArray) -> None:
        """The tracks that ended by these times, which are by episode. At infinity, all of that episode's."""
        berths = self._berths
        gone = np.flatnonzero((berths["episode"] != _FREE) & (berths["end"] <= before[berths["episode"]]))
        for track in berths["track"][gone].tolist():
            self._free.append(self._berth_of.pop(track))
        berths["episode"][gone] = _FREE

    def look(self, flights: NDArray, episodes: NDArray, now: NDArray) -> Sighting:
        """The only way in which `flights` of `episodes` (batch,) learn of others. `now` is by episode."""
        berths = self._berths_in(episodes)
        about = self._berths[berths]
        samples = now[about["episode"]].astype(int) - about["start"]
        flying = ~np.isnan(self._paths[berths, samples.clip(-1, _SAMPLES), 0])
        # An aircraft matters only if somebody else is there to see it.
        everyone = np.append(about["episode"][flying], episodes[~np.isin(flights, about["track"])])
        flying &= np.bincount(everyone, minlength=len(now))[about["episode"]] > 1
        pasts = np.empty((flying.sum(), REMEMBERED_S + 1, 3), np.float32)
        _recall(self._paths, berths[flying], samples[flying], pasts)
        used = self.runway_used(flights, episodes, now[episodes])
        return Sighting(about["track"][flying], about["episode"][flying], pasts, episodes, used)

    def runway_used(self, flights: NDArray, episodes: NDArray, times: NDArray) -> NDArray:
        """(batch,): when, up to these `times`, another aircraft last used the runway; or -inf."""
        berths, firsts, ends = self._around(episodes)
        about, used = self._berths[berths], np.full(len(flights), -np.inf)
        aircraft, own = self._aircraft(about["track"]), self._visits[flights]
        _last_uses(aircraft, about["runway_uses"].copy(), firsts, ends, own, times, used)
        return used

    def separation(self, flights: NDArray, episodes: NDArray, starts: NDArray, seconds: int) -> NDArray:
        """(batch, seconds): what `flights` really kept from the others, from the times `starts` on."""
        nearest, began = np.full((len(flights), seconds), FAR_APART), self._berths["start"].copy()
        _separate(self._paths, began, *self._around(episodes), self._berths_of(flights), starts, nearest)
        return nearest

    def others(
        self, flights: NDArray, episodes: NDArray, starts: NDArray, seconds: int
    ) -> tuple[NDArray, NDArray]:
        """The aircraft about each of `flights`, and where they really were from the times `starts` on.

        Returns their tracks (batch, K), or -1; and their positions (batch, K, seconds, 3), or NaN.
        """
        berths, firsts, ends = self._around(episodes)
        places = firsts[:, np.newaxis] + np.arange((ends - firsts).max())
        berths = berths[places.clip(max=len(berths) - 1)]
        about = self._berths[berths]
        other = (places < ends[:, np.newaxis]) & (
            self._aircraft(about["track"]) != self._visits[flights, np.newaxis]
        )
        samples = (starts[:, np.newaxis] - about["start"])[..., np.newaxis] + np.arange(seconds)
        samples = np.where(other[..., np.newaxis], samples.clip(-1, _SAMPLES), -1)
        return np.where(other, about["track"], -1), self._paths[berths[..., np.newaxis], samples]

    def _aircraft(self, tracks: NDArray) -> NDArray:
        """A replayed track comes after all the flights, and is an aircraft of its own."""
        return np.where(
            tracks < len(self._visits), self._visits[tracks.clip(max=len(self._visits) - 1)], tracks
        )

    def _around(self, episodes: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """The berths in these `episodes` (batch,), and where those of each begin and end."""
        berths = self._berths_in(episodes)
        held = self._berths["episode"][berths]
        return berths, held.searchsorted(episodes, "left"), held.searchsorted(episodes, "right")

    def _berths_of(self, tracks: NDArray) -> NDArray:
        return np.array([self._berth_of[track] for track in tracks.tolist()], int)

    def _berths_in(self, episodes: NDArray) -> NDArray:
        """In order of episode and track."""
        berths = np.flatnonzero(np.isin(self._berths["episode"], episodes))
        return berths[np.lexsort([self._berths["track"][berths], self._berths["episode"][berths]])]

    def _grow(self) -> None:
        had, more = len(self._berths), len(self._berths) + 8
        self._berths = np.append(self._berths, np.full(more, _FREE).astype(_BERTH))
        self._paths = np.concatenate([self._paths, np.empty((more, *self._paths.shape[1:]), np.float32)])
        self._free += range(had, had + more)


@compiled
def _recall(paths: NDArray, berths: NDArray, samples: NDArray, pasts: NDArray) -> None:
    """Copy the positions in `berths` that lead up to these `samples`."""
    for row in range(len(berths)):
        path, past = paths[berths[row]], pasts[row]
        for index in range(len(past)):
            sample = max(samples[row] - len(past) + 1 + index, -1)
            past[index, 0], past[index, 1], past[index, 2] = path[sample, 0], path[sample, 1], path[sample, 2]


@compiled
def _last_uses(
    tracks: NDArray,
    uses: NDArray,
    firsts: NDArray,
    ends: NDArray,
    flights: NDArray,
    times: NDArray,
    last: NDArray,
) -> None:
    for row in range(len(flights)):
        for other in range(firsts[row], ends[row]):
            for use in uses[other]:
                if tracks[other] != flights[row] and last[row] < use <= times[row]:
                    last[row] = use


@compiled
def _separate(
    paths: NDArray,
    began: NDArray,
    berths: NDArray,
    firsts: NDArray,
    ends: NDArray,
    own: NDArray,
    starts: NDArray,
    nearest: NDArray,
) -> None:
    for row in range(len(own)):
        for other in berths[firsts[row] : ends[row]]:
            for second in range(nearest.shape[1] if other != own[row] else 0):
                here = paths[own[row], min(starts[row] + second - began[own[row]], _SAMPLES)]
                there = paths[other, min(max(starts[row] + second - began[other], -1), _SAMPLES)]
                x, y = float(here[0]) - there[0], float(here[1]) - there[1]
                separation = separation_at(x, y, float(here[2]) - there[2])
                if separation < nearest[row, second]:  # never for NaN
                    nearest[row, second] = separation
