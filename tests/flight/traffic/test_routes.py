"""A route that is remembered is the one that would be flown."""

from unittest.mock import patch

import numpy as np
from numpy.testing import assert_array_equal

from planner.flight import state as s
from planner.flight.airport import KBTP
from planner.flight.scenarios import random_scenarios
from planner.flight.traffic import routes
from planner.flight.traffic.prospects import fly_on, spelt_out
from planner.task.planning.plan import POLICY
from tests.flight.piloted.flying import piloted_world


def test_only_flights_that_strayed_or_changed_their_plans_are_flown_again():
    world, rows = piloted_world(), list(range(6))
    states = world.starts(random_scenarios(6, np.random.default_rng(0), KBTP).assign(seed=rows))
    scripts, known = np.full((6, world.max_moves), POLICY), routes.Routes(world, None)
    scripts[:, 2] = world.dynamics.repertoire.onward
    with patch.object(routes, "fly_on", wraps=fly_on) as trials:
        for _ in range(4):
            found, fresh = known.of(rows, states, scripts), fly_on(world, None, states, scripts).paths
            assert_array_equal(found.seconds, fresh.seconds)
            for row, now, seconds in zip(rows, fresh.now, fresh.seconds, strict=True):
                assert_array_equal(
                    found.positions[row, : seconds + 1], fresh.positions[row, now:][: seconds + 1]
                )
            states = world.step(states, spelt_out(scripts[:, 0], 0, world.dynamics.repertoire.slowed)).states
            scripts = np.pad(scripts[:, 1:], ((0, 0), (0, 1)), constant_values=POLICY)
            states[1, s.Y] += 0.01
            scripts[4, 5] = world.dynamics.repertoire.evasions[0]
    assert [len(call.args[2]) for call in trials.call_args_list] == [6, 2, 2, 2]
