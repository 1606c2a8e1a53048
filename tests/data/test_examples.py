from dataclasses import replace

import numpy as np
import pytest

from planner.data import examples
from planner.data.compliance import score_pilots
from planner.data.dataset import load_dataset
from planner.data.examples import AHEAD_KM, demonstrations
from planner.data.flights import find_flights
from planner.flight import state as s
from planner.flight.airport import KBTP
from planner.flight.habits import strangeness
from planner.flight.primitives import LIBRARIES
from planner.flight.rulebook import Rulebook
from planner.flight.signals import SIGNALS, signals_now
from tests.data.synthetic import arrival as recorded_arrival
from tests.data.synthetic import samples, write_dataset, write_scene
from tests.flight.flying import arrival, fly_by_hand, make_world


@pytest.fixture(scope="module")
def flights(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    write_dataset(folder)
    return find_flights(load_dataset(folder, split="train").scenes)


@pytest.mark.parametrize("manoeuvre", [(70, 0, 0), (90, 9, -500), (70, -9, 500), (90, -3, 0)])
@pytest.mark.parametrize("goal", ["R1", "R2"])
def test_a_pilot_who_flies_a_primitive_is_labelled_with_it(manoeuvre, goal):
    world, library = make_world(), LIBRARIES["standard"]
    played = fly_by_hand(world, arrival(2, 3, 0.5, 40, goal), [manoeuvre, (manoeuvre[0], 0, manoeuvre[2])])
    path, speed = world.paths([played])[0], library.rates[library.manoeuvres.index(manoeuvre), 0]
    ahead = np.stack([np.interp(AHEAD_KM, np.arange(len(path)) * speed / 1000, axis) for axis in path.T], 1)
    labels = examples.nearest_primitives(played.states[:1], ahead[np.newaxis], np.array([speed]), library)
    assert library.manoeuvres[labels.argmax()] == manoeuvre
    assert labels.sum() == pytest.approx(1)


def test_only_flights_that_keep_the_rules_are_cloned(flights):
    rulebook, landing = Rulebook(KBTP), next(flight for flight in flights if flight.kind == "arrival")
    straight_in = type(landing)(**{**vars(landing), "path": landing.path[-25:]})
    (kept,) = demonstrations([landing, straight_in], KBTP, rulebook).flights
    assert kept is landing
    assert not demonstrations([straight_in], KBTP, rulebook).flights
    assert not demonstrations([], KBTP, rulebook).flights


def test_air_that_pilots_use_is_less_strange_and_worth_more(flights):
    shown = demonstrations(flights, KBTP, Rulebook(KBTP))
    habits = examples.habits_of(shown)
    on_base = shown.states[(shown.states[:, s.ARRIVING] > 0) & (np.abs(shown.states[:, s.TRACK] + 90) < 5)]
    on_base = on_base[on_base[:, s.PATTERN_TO_DO] < 2]
    signals = signals_now(on_base)
    elsewhere = signals + 2 * (np.array(SIGNALS) == "u")
    assert np.mean([strangeness(habits, *pair) for pair in zip(on_base, signals, strict=True)]) < 0.3
    assert np.mean([strangeness(habits, *pair) for pair in zip(on_base, elsewhere, strict=True)]) > 0.9
    values = examples.returns_to_go(shown, habits)
    assert (values[shown.last] == 1).all() and 0 < values.min() < 0.9


def test_pilots_are_scored_by_the_planners_rules_and_the_users(flights):
    verdicts = score_pilots(flights, KBTP, Rulebook(KBTP, {"own.stl": "low = G(height < 0.1)"}))
    kept = verdicts[verdicts["kind"] == "arrival"].groupby("rule")["satisfied"].mean()
    assert kept.to_dict() == {"floor": 1, "low": 0, "pattern": 1}
    assert set(verdicts[verdicts["rule"] == "low"]["predicate"]) == {"height < 0.1"}


def test_pilots_are_scored_among_the_other_aircraft_of_their_scene(tmp_path):
    path = recorded_arrival(np.random.default_rng(0))
    in_trail, an_hour_later = samples(path, 2, first_frame=4), samples(path, 3, first_frame=3600)
    write_scene(tmp_path / "1.txt", samples(path, 1), in_trail, an_hour_later)
    verdicts = score_pilots(
        find_flights(load_dataset(tmp_path).scenes), KBTP, Rulebook(KBTP), well_clear=True
    )
    kept = verdicts[verdicts["rule"] == "well_clear"].set_index("aircraft")["satisfied"]
    assert kept.to_dict() == {1: False, 2: False, 3: True}


def test_jitter_is_not_taken_for_bank_and_a_circuit_is_no_arrival(flights):
    noise = np.random.default_rng(0).normal(0, 0.003, (120, 3))
    path = np.linspace([-5, 0, 0.3], [0, 0, 0.01], 120) + noise
    straight = replace(flights[0], kind="circuit", runway="R1", path=path, wind=np.array([-5.0, 0]))
    rules = "level = G(abs(bank) < 5); steady = G(abs(airspeed - 47) < 4); kind = circuit and not arrival"
    assert score_pilots([straight], KBTP, Rulebook(KBTP, {"a": rules}, replace=True))["satisfied"].all()
