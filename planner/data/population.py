"""Fit a population to recorded traffic, and count its mix of flights."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.data.dataset import load_dataset
from planner.data.flights import RecordedFlight
from planner.data.survey import NEAR, Pass, TrafficSurvey, survey
from planner.errors import InputError
from planner.flight import eyes
from planner.flight.airport import RUNWAYS, Airport
from planner.flight.entries import ENTRIES
from planner.flight.mix import CALM, Mix
from planner.flight.population import Group, Population
from planner.flight.scenario_file import STRONGEST_WIND
from planner.flight.separation import REMEMBERED_S

FEWEST_APPROACHES = 20
SHIFTS_S = range(-150, 151, 20)
"""The shifts in time span about one circuit, so that two aircraft meet in every phase of it."""
FOLLOWING_S = 240
"""No pilot waits longer than this for the one ahead."""
SAME_WEATHER_S = 900
WARNING_S = 25
"""A pilot who spots the other less than this long before their closest approach cannot stay well clear."""
ACUITIES = np.geomspace(100, eyes.ACUITY, 50)
GAPS_S, ROOMS = np.arange(0.0, FOLLOWING_S / 2 + 1, 5), np.arange(1.1, NEAR + 0.01, 0.1)
FEWEST_EVENTS = 10
"""Chance alone must give this many events, before their absence says anything about the pilots."""

WINDS_KEPT = 48


def recorded_population(path: str | Path, airport: Airport) -> Population:
    """Fit a population to the train split of a data set."""
    traffic = survey(load_dataset(path, airport, split="train").scenes, airport)
    if (count := len(traffic.approaches)) < FEWEST_APPROACHES:
        raise InputError(
            f"{path}: a population is fitted to at least {FEWEST_APPROACHES} approaches, not {count}"
        )
    return fit_population(traffic)


def fit_population(traffic: TrafficSurvey) -> Population:
    """Two groups that fly alike: one knows of all the others, as by radio, and one only looks out.

    Close passes are counted as they happened, and again with one of each pair shifted in time, so that
    neither gives way. The share of the losses of separation that remain tells how many pilots were unaware
    of the other. The share that remain at wider separations tells how much room the rest want.
    Where aircraft seldom meet, nothing shows their room or their eyesight, and the defaults stand.
    """
    habits = replace(_habits(traffic.approaches), runway_gap_s=_runway_gap(traffic.approaches))
    (real, hours), shifted = traffic.passes(), [traffic.passes(shift) for shift in SHIFTS_S]
    by_chance = [each for passes, _ in shifted for each in passes]
    separations = np.append(1.0, ROOMS)
    expected = _below([each.separation for each in by_chance], separations) * hours
    expected /= max(sum(hours for _, hours in shifted), 1e-9)
    if expected[0] < FEWEST_EVENTS:
        return Population((replace(habits, name="radio"),))

    # Half an event is added, so that a week without a loss does not make for pilots who never err.
    remaining = np.minimum((_below([each.separation for each in real], separations) + 0.5) / expected, 1)
    unaware = remaining[0]
    room = _even_spread(ROOMS, (remaining[1:] - unaware) / max(1 - unaware, 1e-9))
    looking, acuity = _eyesight([each for each in by_chance if each.separation < 1], unaware)
    radio = replace(habits, name="radio", share=round(1 - looking, 3), room=room)
    return Population(
        (radio, replace(radio, name="eyes", share=round(looking, 3), sees="eyes", acuity=acuity))
    )


def _habits(approaches: pd.DataFrame) -> Group:
    """How often pilots fly each entry, go around, touch and go, and use the other runway."""
    entries = approaches["entry"][approaches["entry"].isin(ENTRIES)].value_counts(normalize=True)
    landings, before = approaches[~approaches["went_around"]], approaches.groupby("scene").shift()
    # One pilot on the other runway makes two changes of runway, so the changes are halved below.
    follows = approaches["t"] - before["t"] < SAME_WEATHER_S
    follows &= approaches["aircraft"] != before["aircraft"]
    return Group(
        entry={name: round(float(entries[name]), 3) for name in ENTRIES if name in entries},
        go_around=_share(approaches["went_around"]),
        touch_and_go=_share(landings["goes_on"]),
        other_runway=_share((approaches["runway"] != before["runway"])[follows] / 2),
    )


def _runway_gap(approaches: pd.DataFrame) -> Sequence[float]:
    """The least and the most seconds that pilots want between their approach and the one ahead.

    By chance, every lag between two aircraft would be equally common. Pilots stretch a short lag to the gap
    that they want. So the share of the lags under some limit that remain is that of pilots who want less.
    """
    pairs = approaches.merge(approaches, on=["scene", "runway"]).query("aircraft_x != aircraft_y")
    lags = (pairs["t_y"] - pairs["t_x"]).loc[lambda lag: lag.between(0, FOLLOWING_S)]
    if len(lags) < 2 * FEWEST_EVENTS:
        return Group.runway_gap_s
    remaining = _below(lags, GAPS_S) / np.maximum(len(lags) * GAPS_S / FOLLOWING_S, 1e-9)
    return _even_spread(GAPS_S, remaining)


def _eyesight(conflicts: Sequence[Pass], unaware: float) -> tuple[float, float]:
    """The share of pilots who rely on their eyes, and their acuity.

    A conflict goes unnoticed if both pilots rely on their eyes, and neither spots the other in time. The two
    figures are chosen so that this happens in the share `unaware` of the `conflicts`.
    """
    chances, rates = np.zeros(len(conflicts)), np.empty(REMEMBERED_S - WARNING_S)
    for row, (_, t, (*tracks, _)) in enumerate(conflicts):
        one, other = (track.during(t - REMEMBERED_S, t - WARNING_S) for track in tracks)
        for pair in (one, other), (other, one):
            eyes.watch(*pair, 1.0, eyes.VISIBILITY_KM, rates)
            chances[row] += rates.sum()
    unseen = np.exp(-np.outer(ACUITIES, chances)).mean(axis=1)
    # Only where eyes of the usual acuity would do better than the recorded pilots did is it lowered.
    acuity = np.interp(unaware, unseen[::-1], ACUITIES[::-1])
    return min(float(np.sqrt(unaware / unseen[-1])), 1.0), float(acuity.round())


def _even_spread(values: NDArray, shares: NDArray) -> tuple[float, float]:
    """The ends of the uniform distribution that best gives the `shares` below each of `values`."""

    def misfit(ends: tuple[float, float]) -> float:
        uniform = np.interp(values, (ends[0], ends[1] + 1e-9), (0, 1))
        return float(np.square(uniform - shares.clip(0, 1)).sum())

    return min(combinations_with_replacement(values.round(1).tolist(), 2), key=misfit)


def _below(values: Sequence[float] | pd.Series, limits: NDArray) -> NDArray:
    """How many of the `values` lie below each of the `limits`."""
    return np.sort(values).searchsorted(limits)


def _share(flags: pd.Series) -> float:
    return round(float(flags.sum() / max(len(flags), 1)), 3)


def count_mix(flights: Sequence[RecordedFlight]) -> Mix:
    """How often each route was flown and each runway used in calm air, and a sample of the winds."""
    calm = Counter(flight.runway for flight in flights if abs(flight.wind[0]) <= CALM)
    winds = [flight.wind.round(2).tolist() for flight in flights if np.hypot(*flight.wind) < STRONGEST_WIND]
    kept = tuple((x, y) for x, y in winds[:: len(winds) // WINDS_KEPT + 1]) or ((0.0, 0.0),)
    return Mix(Counter(map(_route, flights)), tuple(calm[runway] for runway in RUNWAYS), kept)


def _route(flight: RecordedFlight) -> tuple[str, str]:
    way = flight.sector or flight.runway
    return (way, flight.runway) if flight.kind == "arrival" else (flight.runway, way)
