"""Measure the style of recorded flights: the traits by which `flight.piloted` flies."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.data.flights import RecordedFlight
from planner.data.motion import smoothed
from planner.flight.airport import Airport
from planner.flight.piloted.columns import FIRST_CLIMB_KM, SHORT_FINAL_KM, TRAITS
from planner.flight.piloted.profile import SLOWING_DOWN_KM
from planner.flight.piloted.steering import LINED_UP_KM
from planner.flight.state import STANDARD_PATTERN_KM

HALF_SPAN_S = 5
"""Rates are taken over twice this, because ADS-B times jitter by most of a second."""
FLATTENING = 0.88
"""A rate that is taken over so long shows only this share of the steepest part of a right-angled turn."""
SMOOTHING_S = (1.0, 1.0, 4.0)  # of x, y and height, which is recorded in steps of 30 m


class Traced(NamedTuple):
    """What is needed of a flight, as in `RecordedFlight`."""

    kind: str
    runway: str
    path: NDArray
    wind: NDArray


def measure_traits(flights: Sequence[RecordedFlight | Traced], airport: Airport) -> pd.DataFrame:
    """A row of `TRAITS` for each flight, with NaN for those that it does not show."""
    rows = []
    for flight in flights:
        track = RunwayTrack(flight, airport)
        traits = _climb(track, airport.runway_km) if flight.kind == "departure" else _pattern(track)
        if flight.kind == "circuit":
            traits["crosswind_at"] = _turn_start(track, airport.runway_km)
        rows.append(traits)
    return pd.DataFrame(rows, columns=list(TRAITS), dtype=float)


class RunwayTrack:
    """A smoothed flight in the frame of its runway. Each attribute but `pattern_scale` is (T,).

    `u`, `v`, `height` and the distance `flown` are in km. `speed` in m/s and the rate of `turn` in degrees a
    second are through the air. `track` is in degrees from the runway's direction.
    """

    def __init__(self, flight: RecordedFlight | Traced, airport: Airport) -> None:
        end = airport.end(flight.runway)
        x, y, self.height = map(smoothed, flight.path.T, SMOOTHING_S)
        self.u, self.v = end.frame(x, y)
        self.pattern_scale = end.pattern_height_km / STANDARD_PATTERN_KM
        air = 1000 * (_rate(x) + 1j * _rate(y)) - complex(*flight.wind)
        self.speed = np.abs(air)
        self.turn = np.abs(_rate(np.degrees(np.unwrap(np.angle(air))))) / FLATTENING
        self.track = np.degrees(np.arctan2(_rate(self.v), _rate(self.u)))
        self.flown = np.append(0, np.hypot(np.diff(x), np.diff(y)).cumsum())


def _pattern(track: RunwayTrack) -> dict[str, float]:
    """The traits of the last downwind, base and final. There are none if it flew no downwind leg."""
    u, v = track.u, track.v
    passes = np.flatnonzero((u[:-1] > 0) & (u[1:] <= 0) & (v[1:] > 0.5))
    if not len(passes):
        return {}
    abeam = passes[-1]
    mid_base = _first(v <= v[abeam] / 2, abeam)
    base, rolled_out = -u[mid_base], _first(np.abs(track.track) < 10, mid_base)
    mid_final, short = (_first(u >= -km, mid_base) for km in (base / 2, SHORT_FINAL_KM))
    turning = max(_first(np.abs(track.track) < 160, abeam) - HALF_SPAN_S, abeam + 1)
    inbound = np.flatnonzero(track.flown <= track.flown[abeam] - SLOWING_DOWN_KM)
    arrives = track.height[0] > FIRST_CLIMB_KM and len(inbound)
    return {
        "offset": v[abeam],
        "base": base,
        "splay": (v[turning] - v[abeam]) / max(-u[turning], 0.5),
        "slant": v[rolled_out] / max(-u[rolled_out] - LINED_UP_KM, 0.5),
        "skew": track.track[mid_base] + 90,
        "base_turn": track.turn[abeam : mid_base + 1].max(),
        "final_turn": track.turn[mid_base : short + 1].max(),
        "abeam_height": track.height[abeam] / track.pattern_scale,
        "base_height": track.height[mid_base] / track.pattern_scale,
        "final_height": track.height[mid_final],
        "inbound_speed": track.speed[inbound[-1]] if arrives else np.nan,
        "abeam_speed": track.speed[abeam],
        "base_speed": track.speed[mid_base],
        "final_speed": track.speed[mid_final],
        "short_speed": track.speed[short],
    }


def _climb(track: RunwayTrack, runway_km: float) -> dict[str, float]:
    """The traits of a departure. There are none if too little of its climb was recorded."""
    height, top = track.height, track.height.max()
    if top < 2 * FIRST_CLIMB_KM:
        return {}
    high = _first(height >= FIRST_CLIMB_KM)
    low, nearly_level = _first(height >= FIRST_CLIMB_KM / 3), _first(height >= 0.85 * top)
    if not low < high < nearly_level:
        return {}
    gradient = (height[high] - height[low]) / max(track.u[high] - track.u[low], 1e-3)
    turns = np.abs(track.track[high:]).max() > 30
    levelled = top - height[max(len(height) - 20, 0)] < 0.03
    return {
        "roll": track.u[low] - height[low] / gradient,
        "first_climb": 1000 * (height[high] - height[low]) / (high - low),
        "later_climb": 1000 * (height[nearly_level] - height[high]) / (nearly_level - high),
        "first_speed": track.speed[low:high].mean(),
        "later_speed": track.speed[high:nearly_level].mean(),
        # Many are still climbing where the recording ends.
        "level_height": top if levelled else top + FIRST_CLIMB_KM,
        "turns_at": _turn_start(track, runway_km) if turns else np.nan,
        "outbound_turn": track.turn[high:].max() if turns else np.nan,
    }


def _turn_start(track: RunwayTrack, runway_km: float) -> float:
    """How many km past the runway's far end the first turn begins."""
    turned = _first((np.abs(track.track) > 15) & (track.u > runway_km / 2))
    return float(track.u[max(turned - HALF_SPAN_S, 0)] - runway_km)


def _rate(values: NDArray) -> NDArray:
    """The change of `values` (T,) in a second, taken over twice `HALF_SPAN_S`."""
    now = np.arange(len(values))
    before, after = np.maximum(now - HALF_SPAN_S, 0), np.minimum(now + HALF_SPAN_S, len(values) - 1)
    return (values[after] - values[before]) / np.maximum(after - before, 1)


def _first(holds: NDArray, start: int = 0) -> int:
    """The first sample from `start` on at which a condition holds, or else the last."""
    found = np.flatnonzero(holds[start:])
    return int(start + found[0]) if len(found) else len(holds) - 1
