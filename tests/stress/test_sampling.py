"""The estimator alone, on failures whose rates are known exactly."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr, ndtri

from benchmarks.rare_shapes import Shape, estimate, gain, shapes
from planner.stress.sampling import Space, Tally, Trials, search
from planner.stress.sampling.splitting import Splitting
from planner.stress.sampling.tilt import Tilt


@pytest.mark.parametrize("name", ["either side of it", "two rules", "a count of heads", "one jolt in 60"])
def test_one_in_a_million_takes_under_a_thousandth_of_the_plain_episodes(name):
    shape = shapes(1e-6)[name]
    found, method = estimate(shape, 10_000, seed=0)
    assert method == "importance"
    assert found.low < shape.rate < found.high
    assert gain(found, shape.rate, 10_000) > 1000


def test_a_failure_that_gives_no_warning_is_bounded_as_by_a_plain_run():
    found, method = estimate(shapes(1e-6)["no warning"], 3000, seed=0)
    assert (method, found.rate, found.low) == ("plain", 0, 0)
    assert found.high == pytest.approx(1e-3, rel=0.01)


def test_margins_that_lead_nowhere_do_not_tighten_the_bound():
    decoy = Shape(Space(3), lambda seeds, fixed, noise: {"hugs zero": ndtr(fixed[:, 0])}, 0.0)
    found, _ = estimate(decoy, 2000, seed=0)
    assert found.rate == 0
    assert 3 / 2000 < found.high < 0.01


def test_a_suspect_neither_hides_a_second_cause_nor_is_lost_among_many_leads():
    def fly(points, weights):
        numbers, draws = sum(map(len, failed)) + np.arange(len(points)), points[:, 1:].T.astype(float)
        leads = {f"held off {n}": 2.6 - draws[n].clip(max=2.3) for n in range(2, 30)}
        margins = pd.DataFrame(leads | {"watched": 3.1 - draws[0], "other": 3.1 - draws[1]}, numbers)
        failed.append((margins < 0).any(axis=1).astype(float))
        return Trials(failed[-1], margins, 0 * margins)

    failed = []
    findings = search(Space(30), fly, 5000, np.random.default_rng(0), suspect="watched".__eq__)
    found = findings.estimate(pd.concat(failed))
    assert found.low < 2 * ndtr(-3.1) < found.high < 1.5 * found.low


@pytest.mark.parametrize("failures, low, high", [(3, 0.006230, 0.085176), (100, 0.963783, 1)])
def test_plain_episodes_get_clopper_and_pearsons_interval(failures, low, high):
    failed = pd.Series(np.arange(100) < failures, dtype=float)
    assert Tally.of(failed).estimate(failed) == pytest.approx((failures / 100, low, high), rel=1e-3)


def test_a_tilts_odds_are_those_of_its_draws():
    space, rng = Space(3, 2, 40), np.random.default_rng(0)
    steps, outlines = rng.integers(10, 40, 400), space.plain_outlines(400, rng)
    outlines[:, 0] += 1
    outlines[np.arange(400), 43 + steps] += 1
    heads = (steps[:, np.newaxis] - np.arange(40)) // 8 == 0
    heads &= rng.random(heads.shape) < 0.5
    outlines[:, 3:43][heads] = np.abs(outlines[:, 3:43][heads])
    tilt = Tilt.fitted(space, outlines, steps, np.ones(400), np.zeros(83))
    assert tilt.dice
    drawn = tilt.draw(20_000, rng)
    weights = 1 / tilt.odds(drawn)
    assert weights.mean() == pytest.approx(1, abs=0.1)
    assert np.abs(np.average(drawn, axis=0, weights=weights)).max() < 0.15


def test_splitting_counts_a_failure_of_two_leads_once():
    space, rng, failed = Space(4), np.random.default_rng(0), []

    def fly(points, weights=None):
        numbers = sum(map(len, failed)) + np.arange(len(points))
        margins = pd.DataFrame({"a": -ndtri(1e-4) - points[:, 1]}, numbers).assign(b=lambda m: 10 * m["a"])
        failed.append((margins["a"] < 0).astype(float))
        return Trials(failed[-1], margins, 0 * margins)

    points = space.draw(4000, rng)
    tally = Splitting(space, fly, {"a": 0.5, "b": 0.5}, rng).run(points, fly(points), 30_000)
    found = tally.estimate(pd.concat(failed))
    assert 0.5e-4 < found.low < 1e-4 < found.high < 2e-4
