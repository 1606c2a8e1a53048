import itertools
from types import SimpleNamespace

import numpy as np
import pytest

from planner.search import Step
from tests.search.conformance import check_world
from tests.search.worlds import as_states, random_graph

STARTS = np.arange(8.0).reshape(4, 2)


def walk(states, actions):
    return Step(states + actions[:, np.newaxis], states[:, 0].copy(), np.full(len(states), 0.9))


def walk_in_place(states, actions):
    states += 1
    return walk(states, actions)


def walk_but(**changes):
    def step(states, actions):
        sound = walk(states, actions)
        return sound._replace(**{name: change(getattr(sound, name)) for name, change in changes.items()})

    return step


def test_sound_worlds_conform():
    check_world(SimpleNamespace(step=walk, legal=lambda states: None), STARTS, 3)
    check_world(random_graph(0), as_states(range(40)), 5)


CALLS = itertools.count()
FAULTS = [
    ("step", walk_in_place, "step must leave its inputs unchanged"),
    ("step", walk_but(rewards=lambda rewards: rewards + next(CALLS)), "step must be deterministic"),
    ("step", walk_but(rewards=lambda rewards: rewards - rewards.mean()), "step must treat each row alone"),
    ("step", walk_but(rewards=lambda rewards: np.where(rewards > 12, np.nan, 0)), "rewards must be finite"),
    ("step", walk_but(rewards=lambda rewards: rewards[:, np.newaxis]), "rewards and discounts must"),
    ("step", walk_but(discounts=lambda discounts: 2 * discounts), "discounts must lie"),
    ("step", walk_but(discounts=np.negative), "discounts must lie"),
    ("step", walk_but(states=lambda states: states[:, :1]), "the shape of the old"),
    ("step", walk_but(states=np.float32), "the type of the old"),
    ("legal", lambda states: np.ones((len(states), 2), bool), "legal must have the shape"),
    ("legal", lambda states: np.ones((len(states), 3)), "legal must be booleans"),
    ("legal", lambda states: np.eye(len(states), 3, dtype=bool), "legal must treat each row alone"),
    ("legal", lambda states: np.zeros((len(states), 3), bool), "no start has a legal action"),
]


@pytest.mark.parametrize(("method", "faulty", "message"), FAULTS, ids=[fault[2] for fault in FAULTS])
def test_each_fault_of_a_world_is_named(method, faulty, message):
    world = SimpleNamespace(**{"step": walk, "legal": lambda states: None, method: faulty})
    with pytest.raises(AssertionError, match=message):
        check_world(world, STARTS, 3)
