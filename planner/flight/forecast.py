"""Where the other aircraft are expected to go, and what that means for a flight in the search's world."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from models.compiled import compiled
from planner.flight import state as s
from planner.flight.airport import Airport
from planner.flight.costs import COSTS
from planner.flight.dynamics import Dynamics
from planner.flight.neighbours import PAST_S, traffic_signals
from planner.flight.runway import RUNWAY_S
from planner.flight.separation import FAR_APART, separation_at
from planner.flight.signals import HEIGHT, SEPARATION, TRAFFIC, T, X, Y
from planner.flight.view import blips_of, look

HORIZON_S, BLIP_S = 80, 10
"""How far ahead others are forecast, and how often a flight looks at them. After that, the sky is empty."""
RECENT_S = 11
"""How much of the others' past a network that predicts paths is shown."""
TIED_S = 3
"""A landing that is forecast this little after a flight's own may as well come before it."""
_ON_RUNWAY = list(TRAFFIC).index("aircraft_on_runway")


@dataclass(frozen=True, eq=False)
class Forecast:
    """The futures of the aircraft that the flights of one turn can see.

    A state's `SEAT` is its row of `others`, and the times here count from its `FORECAST_T`.
    """

    others: NDArray
    """(seats, most): the aircraft that each has in sight, and then -1. Seat 0 sees nobody."""
    pasts: NDArray
    """(seen, T, 3): their positions up to now."""
    paths: NDArray
    """(seen, futures, HORIZON_S + 1, 3): x, y and height at each second. NaN where it has gone."""
    allowances: NDArray
    """(futures, HORIZON_S + 1): added to the separation from each future, so that what is unlikely or
    far off matters less."""
    blips: NDArray
    """(seen, HORIZON_S / BLIP_S + 1, BLIP): the first future, as `view.look` takes it."""
    landings: NDArray
    """(seen,): the second at which each lands in the first future, or infinity."""

    def meet(self, signals: NDArray, counts: NDArray, afters: NDArray) -> None:
        """Fill in the separation along a move's `signals`, and the runway's last use in its `afters`.

        The `afters` also pay for being *exposed*: so near some future, however unlikely, that one surprise
        would leave no time to dodge.
        """
        _meet(signals, counts, afters, self.others, self.paths, self.allowances, self.landings)

    def traffic(self, signals: NDArray, states: NDArray, airport: Airport) -> NDArray:
        """(batch, T, TRAFFIC) along the `signals` of a move from `states`, in the first future."""
        gone = np.full((1, PAST_S + HORIZON_S + 1, 3), np.nan, np.float32)
        tracks = np.concatenate([self.pasts[:, -PAST_S - 1 : -1], self.paths[:, 0]], axis=1)
        tracks = np.pad(np.concatenate([tracks, gone]), ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)
        first = (signals[:, 0, T] - states[:, s.FORECAST_T]).astype(int)[:, np.newaxis, np.newaxis]
        times = np.minimum(first + np.arange(PAST_S + signals.shape[1]), tracks.shape[1] - 1)
        others = tracks[self.others[states[:, s.SEAT].astype(int), :, np.newaxis], times]
        found = traffic_signals(signals, states, others, airport)
        # One that has landed already is no longer among the tracks.
        in_use = signals[..., T] < states[:, [s.RUNWAY_USED]] + RUNWAY_S
        found[..., _ON_RUNWAY] = np.maximum(found[..., _ON_RUNWAY], in_use)
        return found

    def show(self, states: NDArray, runway_km: float, dynamics: Dynamics) -> None:
        """Fill in the view of the others that `states` will have. Past the horizon, they see nobody."""
        ahead = states[:, s.START_T] + states[:, s.ELAPSED] - states[:, s.FORECAST_T]
        states[ahead > HORIZON_S, s.SEAT] = 0
        moments = (ahead / BLIP_S + 0.5).astype(int) * (states[:, s.SEAT] > 0)
        owns = blips_of(states, runway_km, dynamics if states[:, s.SEAT].any() else None)
        look(states, owns, self.others, self.blips, moments)

    def recent(self, states: NDArray) -> NDArray:
        """The others' positions (batch, most, RECENT_S, 3) over the seconds up to each state, or NaN."""
        ahead = states[:, s.START_T] + states[:, s.ELAPSED] - states[:, s.FORECAST_T]
        times = ahead.clip(0, HORIZON_S).astype(int)[:, np.newaxis, np.newaxis] + np.arange(RECENT_S)
        tracks = np.concatenate([self.pasts[:, -RECENT_S:-1], self.paths[:, 0]], axis=1)
        others = self.others[states[:, s.SEAT].astype(int), :, np.newaxis]
        return np.where(others[..., np.newaxis] >= 0, tracks[others, times], np.nan)


@compiled(fastmath={"arcp", "contract"})
def _meet(
    signals: NDArray,
    counts: NDArray,
    afters: NDArray,
    others: NDArray,
    paths: NDArray,
    allowances: NDArray,
    landings: NDArray,
) -> None:
    for row in range(len(afters)):
        after, samples = afters[row], signals[row, : counts[row]]
        first, seen = int(samples[0, T] - after[s.FORECAST_T]), others[int(after[s.SEAT])]
        company = 0
        while company < len(seen) and seen[company] >= 0:
            landing, company = after[s.FORECAST_T] + landings[seen[company]], company + 1
            if landing <= samples[-1, T] + TIED_S:
                after[s.RUNWAY_USED] = max(after[s.RUNWAY_USED], landing)
        exposure = COSTS.exposed_second / max(company / COSTS.few_others, 1) ** 2
        samples[:, SEPARATION] = FAR_APART
        for second in range(first, min(first + len(samples), HORIZON_S + 1)):
            own, nearest = samples[second - first], COSTS.exposed_within
            for other in seen[:company]:
                for future in range(paths.shape[1]):
                    there = paths[other, future, second]
                    apart = separation_at(own[X] - there[0], own[Y] - there[1], own[HEIGHT] - there[2])
                    if apart < FAR_APART:  # never for NaN
                        own[SEPARATION] = min(own[SEPARATION], apart + allowances[future, second])
                        nearest = min(nearest, apart)
            after[s.RISK] += exposure * (COSTS.exposed_within - nearest) * (second <= COSTS.exposed_for_s)
