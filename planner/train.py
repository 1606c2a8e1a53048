"""Train a first model on recorded pilots: by behaviour cloning, or as a predictor of their paths."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from tqdm import trange

from models.training import Examples, Trainer, new_weights, one_thread
from planner.data import examples
from planner.data.dataset import Scene, choose_airport, load_dataset
from planner.data.examples import Demonstrations, demonstrations
from planner.data.flights import find_flights
from planner.data.motion import ground_velocity
from planner.data.population import count_mix
from planner.data.traits import measure_traits
from planner.errors import InputError
from planner.files.atomic import check_writable
from planner.flight.airport import Airport
from planner.flight.dynamics import Dynamics
from planner.flight.habits import SHAPE as HABITS_SHAPE
from planner.flight.instant import InstantDynamics
from planner.flight.observation import COMPANY_FEATURES, OWN_RULE_FEATURES
from planner.flight.piloted.columns import TRAITS
from planner.flight.piloted.dynamics import PilotedDynamics
from planner.flight.piloted.styles import FEWEST_FLIGHTS, Styles, fit_styles, in_default_air
from planner.flight.piloted.types import choose_types
from planner.flight.primitives import LIBRARIES
from planner.flight.rulebook import Rulebook
from planner.policies.model import Model, load_model, save_model
from planner.policies.paper import fit_cost_map
from planner.prediction.train import Trained, train_paths
from planner.settings import TrainSettings

HIDDEN = (128, 128)
BATCH = 512
LEARNING_RATE = 0.003


def train(settings: TrainSettings) -> Model:
    """Train a model and save it."""
    check_writable(Path(settings.out))
    model = clone(settings)
    save_model(model, settings.out)
    return model


def clone(settings: TrainSettings) -> Model:
    """Train a model on the train split of the data, without saving it."""
    airport = choose_airport(settings.airport, settings.data)
    scenes = load_dataset(settings.data, airport, split="train").scenes
    flights, rulebook = find_flights(scenes, airport), Rulebook(airport)
    shown = demonstrations(flights, airport, rulebook)
    if settings.algo == "bc" and not shown.flights:
        raise InputError(f"{settings.data}: none of the {len(flights)} flights to train on keeps the rules")
    flying: Styles | InstantDynamics
    if settings.primitives == "piloted":
        flying = _styles(shown, airport)
        dynamics = PilotedDynamics(flying, choose_types().at(airport), airport.runway_km)
        weights, about = _clone_manoeuvres(shown, dynamics, settings)
    else:
        habits = examples.habits_of(shown) if shown.flights else np.zeros(HABITS_SHAPE, np.uint8)
        flying = InstantDynamics(LIBRARIES[settings.primitives], habits)
        if settings.algo == "bc":
            weights, about = _clone_primitives(shown, flying, rulebook, settings)
        else:
            weights, about = train_paths(scenes, airport, settings)
    card = {
        "algo": settings.algo,
        "data": Path(settings.data).resolve().name,
        "airport": airport.name,
        "flights_found": len(flights),
        "steps": settings.steps,
        "seed": settings.seed,
        "mix": count_mix(flights).record(),
        **about,
    }
    cost_map = fit_cost_map(moving_tracks(scenes))
    return Model(weights, flying, self_played=False, card=card, cost_map=cost_map)


def moving_tracks(scenes: Sequence[Scene]) -> Iterator[tuple[NDArray, NDArray, NDArray]]:
    """For each track: its positions (T, 3), its velocity over the ground, and where the wind is toward +x."""
    for scene in scenes:
        for track in scene.tracks():
            points = np.column_stack([scene.position[track, :2], scene.height[track]])
            yield points, ground_velocity(scene.frame[track], points[:, :2]), scene.wind[track, 0] > 0


def _styles(shown: Demonstrations, airport: Airport) -> Styles:
    """Fit the pilots' styles. A trait that too few flights show is spread as in the shipped model."""
    traits = in_default_air(measure_traits(shown.flights, airport), airport)
    if rare := [name for name in TRAITS if traits[name].count() < FEWEST_FLIGHTS]:
        logging.getLogger("planner").warning(
            f"Too few flights to learn these traits from: {', '.join(rare)}."
        )
        normals = np.random.default_rng(0).standard_normal((1000, len(TRAITS)))
        usual = cast(Styles, load_model().flying).of(normals)
        traits = pd.concat([traits.drop(columns=rare), pd.DataFrame(usual, columns=list(TRAITS))[rare]])
    return fit_styles(traits)


def _clone_manoeuvres(shown: Demonstrations, dynamics: PilotedDynamics, settings: TrainSettings) -> Trained:
    rng = np.random.default_rng(settings.seed)
    labelled = Examples(*examples.manoeuvre_examples(shown, dynamics, rng))

    def draw() -> Examples:
        rows = rng.integers(len(labelled.features), size=BATCH)
        return Examples(*(column[rows] for column in labelled))

    return _fit(draw, dynamics, shown, settings)


def _clone_primitives(
    shown: Demonstrations, dynamics: InstantDynamics, rulebook: Rulebook, settings: TrainSettings
) -> Trained:
    values, rng = examples.returns_to_go(shown, dynamics.habits), np.random.default_rng(settings.seed)
    draw = partial(examples.primitive_examples, shown, values, BATCH, dynamics.primitives, rulebook, rng)
    return _fit(lambda: Examples(*draw()), dynamics, shown, settings)


def _fit(
    draw: Callable[[], Examples], dynamics: Dynamics, shown: Demonstrations, settings: TrainSettings
) -> Trained:
    """Train a new network on batches from `draw`, at a learning rate that falls to zero."""

    def batches() -> Iterator[tuple[Examples, float]]:
        for step in trange(settings.steps, desc="cloning", unit="step", disable=None, leave=False):
            yield draw(), LEARNING_RATE * (1 - step / settings.steps)

    weights = new_weights(dynamics.feature_count, HIDDEN, len(dynamics), settings.seed)
    for unseen in OWN_RULE_FEATURES, slice(-COMPANY_FEATURES, None):
        weights["layers.0.weight"][:, unseen] = 0  # no example has them, so nothing would train these
    trainer = Trainer(weights)
    with one_thread():
        losses = trainer.fit(batches())
    about = {"flights_cloned": len(shown.flights), "mean_policy_kl": round(losses.policy_kl, 4)}
    return trainer.network.weights(), about
