"""What a path has to fear from the forecast traffic.

A forecast grows less sure as it reaches ahead. So the cylinder that a flight avoids grows with time,
while the price of entering it fades.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from models.compiled import compiled, inlined
from planner.flight.envelope import FASTEST
from planner.flight.separation import WELL_CLEAR
from planner.flight.traffic.forecast import HORIZON_S, STEP_S
from planner.flight.traffic.manners import CLOSE_CALL, CUSHION, MOMENTUM_S, PROCEDURE_S, STRAYING
from planner.flight.traffic.prospects import Paths

_AHEAD = np.arange(0, HORIZON_S + 1, STEP_S)
_CUSHIONS = CUSHION + STRAYING * _AHEAD
_FADING_S = np.array([[PROCEDURE_S, MOMENTUM_S, MOMENTUM_S], [MOMENTUM_S] * 3])
_PRICES = STEP_S * CLOSE_CALL * np.exp(-_AHEAD / _FADING_S[..., np.newaxis])
"""(2, FUTURES, H): when giving way, and when standing on."""
_PRICES[:, 1:] /= 2  # going straight on and turning share one belief
_LASTS = (5 * _FADING_S[..., np.newaxis] >= _AHEAD).sum(axis=2)
_RADIUS, _HEIGHT = WELL_CLEAR
_CLOSING = STEP_S * (2 * FASTEST / 1000 / _RADIUS + STRAYING)


def danger(paths: Paths, futures: NDArray, others: NDArray, stands_on: NDArray, wanted: float) -> NDArray:
    """The price (batch,) of passing `others` (batch, most), which are rows of `futures`, or -1.

    A flight has the right of way where it `stands_on` (batch, most). The rules ask for `wanted` separation.
    """
    prices = np.zeros(len(others))
    _add_up(*paths, futures, others, stands_on, wanted, _CUSHIONS, _PRICES, _LASTS, prices)
    return prices


@compiled
def _add_up(
    paths: NDArray,
    now: NDArray,
    seconds: NDArray,
    futures: NDArray,
    others: NDArray,
    stands_on: NDArray,
    wanted: float,
    cushions: NDArray,
    prices: NDArray,
    lasts: NDArray,
    totals: NDArray,
) -> None:
    for row in range(len(paths)):
        for place, other in enumerate(others[row]):
            if other < 0:
                break
            role, over = int(stands_on[row, place]), paths[row, now[row], 2] - futures[other, 0, 0, 2]
            # Two that dodge at once must not dodge alike: the higher stays above, or the one that yields.
            side = 1.0 if over > 0 or (over == 0 and not role) else -1.0
            for future in range(futures.shape[1]):
                at, last = 1, min(lasts[role, future], seconds[row] // STEP_S + 2)
                while at < last:
                    own = paths[row, now[row] + min(at * STEP_S, seconds[row])]
                    theirs = futures[other, future, at]
                    if np.isnan(theirs[0]):
                        break
                    across = np.sqrt((own[0] - theirs[0]) ** 2 + (own[1] - theirs[1]) ** 2) / _RADIUS
                    clear = across - wanted - cushions[at]
                    if clear < 0:
                        above = (own[2] - theirs[2]) / _HEIGHT
                        apart = max(across, side * above if at * STEP_S < 2 * MOMENTUM_S else abs(above))
                        totals[row] += prices[role, future, at] * _loss(wanted - apart, cushions[at])
                    at += max(int(clear / _CLOSING), 1)


@inlined
def _loss(depth: float, cushion: float) -> float:
    """The chance that a forecast `depth` inside the cylinder comes true, and more the deeper it is."""
    sureness = min(max(depth / cushion, -1.0), 1.0)
    return 0.5 + sureness * (1 - abs(sureness) / 2) + max(depth, 0.0)
