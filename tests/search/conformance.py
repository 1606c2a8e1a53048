"""What the search relies on in a `World`, as one check that any world can run."""

import numpy as np
from numpy.testing import assert_array_equal

MOVES = 20


def check_world(world, starts, actions: int):
    """Walk at random from `starts` (N, S) with `actions` actions, and raise AssertionError at a fault.

    Give several different starts, or the independence of rows goes untested.
    """
    rng, states = np.random.default_rng(0), np.array(starts)
    assert states.ndim == 2, "starts must be (batch, S)"
    assert _legal(world, states, actions).any(), "no start has a legal action"
    for _ in range(MOVES):
        legal = _legal(world, states, actions)
        free = legal.any(axis=1)
        if not free.any():
            return
        chosen = np.where(legal, rng.random(legal.shape), -1).argmax(axis=1)
        step = _step(world, states[free], chosen[free])
        _legal(world, step.states, actions)  # the search asks at an episode's end too
        states = step.states[step.discounts > 0]
        if not len(states):
            return


def _legal(world, states, actions):
    if world.legal(states.copy()) is None:
        return np.ones((len(states), actions), bool)
    (legal,) = _check_pure("legal", lambda rows: [world.legal(rows)], states)
    assert legal.shape == (len(states), actions), "legal must have the shape (batch, A)"
    assert legal.dtype == bool, "legal must be booleans"
    return legal


def _step(world, states, actions):
    step = world.step(states.copy(), actions.copy())
    assert step.states.shape == states.shape, "new states must have the shape of the old"
    assert step.states.dtype == states.dtype, "new states must have the type of the old"
    assert step.rewards.shape == step.discounts.shape == actions.shape, (
        "rewards and discounts must have the shape (batch,)"
    )
    assert np.isfinite(step.rewards).all(), "rewards must be finite"
    assert ((step.discounts >= 0) & (step.discounts <= 1)).all(), "discounts must lie from 0 to 1"
    return step._make(_check_pure("step", world.step, states, actions))


def _check_pure(name, function, *inputs):
    """The arrays that `function` returns, each row of which must follow from that row of `inputs` alone."""

    def call(rows):
        given = [array[rows] for array in inputs]  # copies, since `rows` is an array
        results = [np.array(result) for result in function(*given)]
        for after, before in zip(given, inputs, strict=True):
            assert_array_equal(after, before[rows], f"{name} must leave its inputs unchanged")
        return results

    everything = np.arange(len(inputs[0]))
    whole = call(everything)
    others = [
        (everything, "must be deterministic"),
        *((rows, "must treat each row alone") for rows in (everything[::-1], everything[::2])),
        *((everything[[row]], "must treat each row alone") for row in (0, -1)),
    ]
    for rows, rule in others:
        for result, expected in zip(call(rows), whole, strict=True):
            assert_array_equal(result, expected[rows], f"{name} {rule}")
    return whole
