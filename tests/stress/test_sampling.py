"""The estimator alone, on failures whose rates are known exactly."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr, ndtri

from benchmarks.rare_shapes import Shape, estimate, gain, shapes
from planner.stress.sampling import SampledEpisodes, Sampler, Space, Trials
from planner.stress.sampling.tilt import Tilt
from tests.results.test_intervals import LEAST_COVERAGE, REPEATS, all_together, in_pairs, on_bad_days


@pytest.mark.parametrize("name", ["either side of it", "two rules", "a count of heads", "one jolt in 60"])
def test_one_in_a_million_takes_under_a_thousandth_of_the_plain_episodes(name):
    shape = shapes(1e-6)[name]
    found, method = estimate(shape, 10_000, seed=0)
    assert method == "importance"
    assert found.low <= found.steered_low < shape.rate < found.steered_high < 1e-3 < found.high
    assert gain(found, shape.rate, 10_000) > 1000


def test_a_failure_that_gives_no_warning_is_bounded_as_by_a_plain_run():
    found, method = estimate(shapes(1e-6)["no warning"], 3000, seed=0)
    assert (method, found.rate, found.low) == ("plain", 0, 0)
    assert found.high == found.steered_high == pytest.approx(1 - 0.025 ** (1 / 3000))


def test_margins_that_lead_nowhere_do_not_tighten_the_bound():
    decoy = Shape(Space(3), lambda seeds, fixed, noise: {"hugs zero": ndtr(fixed[:, 0])}, 0.0)
    found, _ = estimate(decoy, 2000, seed=0)
    assert found.rate == 0
    assert 3.6 / 2000 < found.high == found.steered_high < 0.01


@pytest.mark.slow
def test_a_suspect_neither_hides_a_second_cause_nor_is_lost_among_many_leads():
    def fly(points, weights):
        numbers, draws = sum(map(len, failed)) + np.arange(len(points)), points[:, 1:].T.astype(float)
        leads = {f"held off {n}": 2.6 - draws[n].clip(max=2.3) for n in range(2, 30)}
        margins = pd.DataFrame(leads | {"watched": 3.1 - draws[0], "other": 3.1 - draws[1]}, numbers)
        failed.append((margins < 0).any(axis=1).astype(float))
        return Trials(failed[-1], margins, 0 * margins)

    failed = []
    findings = Sampler(Space(30), fly, 5000, np.random.default_rng(0), suspect="watched".__eq__).run()
    found = findings.estimate(pd.concat(failed))
    assert found.steered_low < 2 * ndtr(-3.1) < found.steered_high < 1.5 * found.steered_low


def tally_of(count, **columns):
    usual = {"plain": True, "counted": False, "weight": 1.0, "flights": 1, "share": 1.0}
    return SampledEpisodes(pd.DataFrame(usual | columns, range(count)))


@pytest.mark.parametrize("failures, low, high", [(3, 0.006230, 0.085176), (100, 0.963783, 1)])
def test_plain_episodes_get_clopper_and_pearsons_interval(failures, low, high):
    found = tally_of(100).estimate(pd.Series(np.arange(100) < failures, dtype=float))
    assert found == pytest.approx((failures / 100, low, high, low, high), rel=1e-3)


@pytest.mark.parametrize(
    "fail, days, rate", [(on_bad_days, 3, 0.2), (in_pairs, 5, 0.02), (all_together, 12, 0.1)]
)
def test_the_rate_of_a_few_days_is_covered(fail, days, rate):
    rng, tally = np.random.default_rng(0), tally_of(days, flights=60, share=1 / 60)
    found = [tally.estimate(pd.Series(fail(rng, (days, 60), rate).sum(axis=1))) for _ in range(REPEATS)]
    assert np.mean([each.low <= rate <= each.high for each in found]) >= LEAST_COVERAGE


@pytest.mark.parametrize("sudden", [0, 1e-3])
def test_both_intervals_are_covered_once_a_cause_without_warning_is_found(sudden):
    """Four episodes in five are steered to a cause of one in a million, and meet the other by the way."""
    rng, edge, held, held_if_found = np.random.default_rng(0), -ndtri(1e-6), [], []
    for _ in range(REPEATS // 2):
        plain = rng.random(2000) < 0.2
        places = rng.normal(np.where(plain, 0, edge))
        weights = 1 / (0.2 + 0.8 * np.exp(edge * places - edge**2 / 2))
        causes = [pd.Series(each, dtype=float) for each in (places > edge, rng.random(2000) < sudden)]
        tally = tally_of(2000, plain=plain, counted=True, weight=weights)
        found = tally.estimate(np.maximum(*causes), [each for each in causes if each.any()])
        held.append(found.low <= 1e-6 + sudden <= found.high)
        if causes[1].any() or not sudden:
            held_if_found.append(found.steered_low <= 1e-6 + sudden <= found.steered_high)
    assert min(np.mean(held), np.mean(held_if_found)) >= LEAST_COVERAGE
    assert sudden or found.steered_high < 1.5 * found.steered_low


@pytest.mark.slow
@pytest.mark.parametrize("name", ["one of 30 numbers", "a rarer one warns", "no warning"])
def test_the_intervals_of_whole_searches_are_covered(name):
    shape = shapes(2e-3)[name]
    found = [estimate(shape, 2000, seed)[0] for seed in range(20)]
    assert sum(each.low <= shape.rate <= each.high for each in found) >= 18
    assert sum(each.steered_low <= shape.rate <= each.steered_high for each in found) >= 17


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
    weights = 1 / tilt.density_ratio(drawn)
    assert weights.mean() == pytest.approx(1, abs=0.1)
    assert np.abs(np.average(drawn, axis=0, weights=weights)).max() < 0.15
