"""Measure planned flights and recorded ones in the same way.

Single flights are compared by the traits of their style, and by whether a classifier can tell the two apart.
Days are compared by how their traffic joins, how closely it follows, and where it comes too near.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray

from planner.data.compliance import score_pilots
from planner.data.dataset import Scene, load_dataset
from planner.data.flights import RecordedFlight, find_flights
from planner.data.survey import TrafficSurvey, survey
from planner.data.traits import Traced, measure_traits
from planner.errors import InputError
from planner.flight.airport import Airport
from planner.flight.entries import CIRCUIT, ENTRIES
from planner.flight.legs import LINED_UP_KM, PATTERN_REACH_KM
from planner.flight.primitives import GRAVITY
from planner.flight.rulebook import Rulebook, stored_rulebook
from planner.flight.vocabulary import looks_of_legs
from planner.results.flown import sample_flights
from planner.results.runs import Run, Source, as_run

Pilots: TypeAlias = str | Path | Sequence[RecordedFlight] | None
"""A data set, or the flights found in one."""

MANOEUVRE_S = 10
# It is decided at the 9 km ring, and recordings end at about half of that.
NEVER_RECORDED = "leave_high"
MOST_EPISODES = 600
FEWEST_FLIGHTS = 20
"""The classifier is tried only if each side has this many flights."""
FOLDS = 5
SHRINKAGE = 0.1
"""Toward independent traits, as there are few flights to estimate a covariance from."""
PARTS = {"patterns": "offset", "departures": "roll"}
"""The kinds of flight that are compared, each with a trait that every flight of the kind shows."""

MOST_FLIGHTS = 3000
"""Only the first so many flights of a run are surveyed."""
FOLLOWING_S, SHORT_GAP_S = 180, 45
PLACES = ("final", "base", "downwind", "runway and climb-out", "elsewhere")


def recorded_flights(pilots: Pilots, run: Run) -> list[RecordedFlight]:
    """The flights of a data set's test split, at the run's airport."""
    if not isinstance(pilots, str | Path):
        return list(pilots or [])
    flights = find_flights(load_dataset(pilots, run.airport, split="test").scenes, run.airport)
    if not flights:
        raise InputError(f"{pilots}: no recorded flight in its test split")
    return flights


def recorded_reach_km(flights: Sequence[RecordedFlight], airport: Airport) -> float:
    """How far from the runway's middle the recordings go. Nine flights in ten stay within it."""
    return float(np.quantile([_from_middle(each.path, airport).max() for each in flights], 0.9))


def pilots_margins(flights: Sequence[RecordedFlight], run: Run) -> pd.DataFrame:
    """The `rule` and `robustness` of recorded flights, under the run's rules."""
    scores = score_pilots(flights, run.airport, stored_rulebook(run.airport, run.record))
    return scores.loc[scores["rule"] != NEVER_RECORDED, ["rule", "robustness"]]


def manoeuvres(path: NDArray, wind: NDArray) -> NDArray:
    """(N, 3): airspeed in m/s, bank in degrees to the left and climb in m/s, over each 10 s of a path.

    `path` is (T, 3), and `wind` (T, 2) or (2,). A steady turn that fills its 10 s is measured exactly.
    """
    through_air = path[:, :2] * 1000.0 - np.cumsum(np.broadcast_to(wind, (len(path), 2)), axis=0)
    points = through_air[:, 0] + 1j * through_air[:, 1]
    begin = np.arange(0, len(path) - MANOEUVRE_S, MANOEUVRE_S)
    middle, end = begin + MANOEUVRE_S // 2, begin + MANOEUVRE_S
    half_turn = np.angle((points[end] - points[middle]) * np.conj(points[middle] - points[begin]))
    speed = np.abs(points[end] - points[begin]) / MANOEUVRE_S / np.sinc(half_turn / np.pi).clip(0.1)
    bank = np.degrees(np.arctan(speed * 2 * half_turn / MANOEUVRE_S / GRAVITY))
    return np.column_stack([speed, bank, (path[end, 2] - path[begin, 2]) * 1000 / MANOEUVRE_S])


class Sides(NamedTuple):
    """Flights that keep the airport's rules."""

    planned: list[Traced]
    pilots: list[Traced]


def sides_of(run: Run, pilots: Sequence[RecordedFlight]) -> Sides:
    """Gather the planned and the recorded flights. The planned are cut off where the recordings end."""
    scores = score_pilots(pilots, run.airport, Rulebook(run.airport))
    broke = scores[~scores["satisfied"] & (scores["rule"] != NEVER_RECORDED)]
    breakers = set(zip(broke["scene"], broke["aircraft"], broke["first_frame"], strict=True))
    kept = [each for each in pilots if (each.scene.name, each.aircraft, each.first_frame) not in breakers]
    reach = recorded_reach_km(pilots, run.airport)
    planned = []
    for flight in sample_flights(run, MOST_EPISODES):
        near = np.flatnonzero(_from_middle(flight.track.path, run.airport) <= reach)
        if flight.passed and len(near) > 1:
            path = flight.track.path[near[0] : near[-1] + 1].astype(float)
            planned.append(Traced(flight.kind, flight.runway, path, flight.track.wind.mean(axis=0)))
    return Sides(planned, [Traced(each.kind, each.runway, each.path, each.wind) for each in kept])


def realism(sides: Sides, airport: Airport) -> pd.DataFrame:
    """Compare the sides, in a row for each `part` of `PARTS` and each `trait`.

    A row has each side's number of flights and its 10%, 50% and 90% points, and the `auc` of its whole part.
    """
    rows, measured = [], [measure_traits(flights, airport) for flights in sides]
    for part, always_shown in PARTS.items():
        both = [traits[traits[always_shown].notna()] for traits in measured]
        if min(map(len, both)) < FEWEST_FLIGHTS:
            continue
        shared = [name for name in both[0] if all(traits[name].notna().all() for traits in both)]
        auc = discriminant_auc(*(traits[shared].to_numpy() for traits in both))
        for name in shared:
            spreads = [(len(traits), *traits[name].quantile([0.1, 0.5, 0.9])) for traits in both]
            rows.append((part, auc, name, *spreads[0], *spreads[1]))
    by_side = [f"{side}_{figure}" for side in Sides._fields for figure in ("flights", "p10", "p50", "p90")]
    return pd.DataFrame(rows, columns=["part", "auc", "trait", *by_side])


def discriminant_auc(first: NDArray, second: NDArray) -> float:
    """Tell two sets of rows (N, traits) apart by their ranks, and return the cross-validated AUC.

    0.5 is a coin, and 1 is always right. The classifier is a quadratic discriminant, so it sees differences
    of level, of spread and of correlation.
    """
    ranks = pd.DataFrame(np.concatenate([first, second])).rank(pct=True).to_numpy() * np.sqrt(12)
    is_first = np.arange(len(ranks)) < len(first)
    folds, scores = np.random.default_rng(0).permutation(len(ranks)) % FOLDS, np.zeros(len(ranks))
    for held in (folds == fold for fold in range(FOLDS)):
        for known, sign in ((ranks[is_first & ~held], 1), (ranks[~is_first & ~held], -1)):
            spread = (1 - SHRINKAGE) * np.cov(known.T) + SHRINKAGE * np.eye(ranks.shape[1])
            scores[held] += sign * scipy.stats.multivariate_normal.logpdf(ranks[held], known.mean(0), spread)
    wins = scipy.stats.mannwhitneyu(scores[is_first], scores[~is_first]).statistic
    return float(wins / len(first) / len(second))


def _from_middle(path: NDArray, airport: Airport) -> NDArray:
    return np.hypot(path[:, 0] - airport.runway_km / 2, path[:, 1])


def traffic_figures(run: Source, pilots: Pilots = None) -> pd.DataFrame:
    """A row for each `measure`: its `simulated` value, and that `recorded` in the test split of `pilots`.

    Both are measured alike from positions, and only as far out as the recordings reach.
    """
    run = as_run(run)
    return side_by_side(surveys_of(run, pilots), run.airport)


def surveys_of(run: Run, pilots: Pilots) -> dict[str, TrafficSurvey]:
    run.require_flights()
    if not (flights := recorded_flights(pilots, run)):
        return {"simulated": survey(_scenes(run, np.inf), run.airport)}
    sides = {
        "simulated": _scenes(run, recorded_reach_km(flights, run.airport)),
        "recorded": list(dict.fromkeys(each.scene for each in flights)),
    }
    return {side: survey(scenes, run.airport) for side, scenes in sides.items()}


def side_by_side(surveys: Mapping[str, TrafficSurvey], airport: Airport) -> pd.DataFrame:
    figures = {side: _traffic_measures(each, airport) for side, each in surveys.items()}
    return pd.DataFrame(figures).rename_axis("measure").reset_index()


def losses(traffic: TrafficSurvey, airport: Airport) -> pd.DataFrame:
    """List the losses of well clear, a row each.

    `u` and `v` lie between the two aircraft, and `same_way` says whether they flew in like directions. The
    `place` is the first of `PLACES` at which either was.
    """
    rows, legs = [], looks_of_legs(airport)
    for separation, t, (*tracks, runway) in traffic.passes()[0]:
        if separation < 1:
            paths = np.array([pd.DataFrame(each.during(t - 3, t + 1)).bfill() for each in tracks])
            u, v = airport.end(runway).frame(paths[..., 0], paths[..., 1])
            motion, (u, v) = u[:, -1] - u[:, 0] + 1j * (v[:, -1] - v[:, 0]), (u[:, -1], v[:, -1])
            trace = {"u": u, "v": v, "track": np.angle(motion, deg=True)}
            upwind = (u > 0) & (np.abs(v) < LINED_UP_KM) & (np.abs(trace["track"]) < 30)
            at = [*(legs[leg].holds(trace) for leg in PLACES[:3]), upwind]
            near = np.hypot(u - u.clip(0, airport.runway_km), v) < PATTERN_REACH_KM
            place = PLACES[np.append((near & at).any(axis=1), True).argmax()]
            rows.append((u.mean(), v.mean(), (motion[0] * motion[1].conj()).real > 0, place))
    return pd.DataFrame(rows, columns=["u", "v", "same_way", "place"])


def _traffic_measures(traffic: TrafficSurvey, airport: Airport) -> dict[str, float]:
    approaches, (passes, hours), lost = traffic.approaches, traffic.passes(), losses(traffic, airport)
    gaps = pd.Series(traffic.gaps()).loc[lambda gap: gap < FOLLOWING_S]
    an_hour = [sum(each.separation < within for each in passes) / (hours or np.nan) for within in (2, 1)]
    return {
        "approaches": len(approaches),
        **{f"share by {entry}": (approaches["entry"] == entry).mean() for entry in (CIRCUIT, *ENTRIES)},
        "share that go around": approaches["went_around"].mean(),
        f"approaches within {FOLLOWING_S} s of another's": len(gaps),
        "their median gap (s)": gaps.median(),
        f"share of those gaps under {SHORT_GAP_S} s": (gaps < SHORT_GAP_S).mean(),
        "hours that pairs shared the air": hours,
        "passes within twice well clear, a pair-hour": an_hour[0],
        "losses of well clear, a pair-hour": an_hour[1],
        **{f"losses: {place}": (lost["place"] == place).sum() for place in PLACES},
        "losses between aircraft that flew the same way": lost["same_way"].sum(),
    }


def _scenes(run: Run, reach_km: float) -> Sequence[Scene]:
    """The run's episodes as if they had been recorded, within `reach_km` of the runway's middle."""
    flights = run.table("episodes", ["episode", "aircraft"])[:MOST_FLIGHTS]
    samples = run.table("trajectories", episodes=flights["episode"].unique().tolist())
    samples = samples.merge(flights[["episode", "aircraft"]]).sort_values(["episode", "aircraft", "t"])
    within, scenes = _from_middle(samples[["x", "y"]].to_numpy(), run.airport) < reach_km, []
    for episode, rows in samples[within].groupby("episode"):
        frame, aircraft = rows[["t", "aircraft"]].to_numpy(np.int64).T
        position, wind = rows[["x", "y", "height"]].to_numpy(float), np.zeros((len(rows), 2))
        scenes.append(Scene(str(episode), None, frame, aircraft, position, position[:, 2], wind, 0.0, False))
    return scenes
