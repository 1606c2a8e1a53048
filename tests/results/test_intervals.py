import numpy as np
import pytest

from planner.results.intervals import paired_difference, unpaired_difference


def test_a_mean_difference_has_students_interval():
    # Student's own data on two soporifics, whose interval is in every textbook.
    first = [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0]
    second = [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4]
    assert paired_difference(second, first) == pytest.approx((1.58, 0.7001, 2.4599), abs=1e-3)


@pytest.mark.parametrize("difference", [paired_difference, unpaired_difference])
def test_rates_that_are_both_perfect_still_have_a_width(difference):
    value, low, high = difference(np.ones(50, bool), np.ones(50, bool))
    assert value == 0 and -0.06 < low == -high < -0.04


@pytest.mark.parametrize("kind", [bool, float])
def test_repeating_scenarios_adds_no_confidence(kind):
    ours, theirs = (np.random.default_rng(0).random((2, 12)) < 0.6).astype(kind)
    repeated = paired_difference(np.tile(ours, 40), np.tile(theirs, 40), np.tile(np.arange(12), 40))
    assert repeated == pytest.approx(paired_difference(ours, theirs))


@pytest.mark.parametrize("difference", [paired_difference, unpaired_difference])
@pytest.mark.parametrize(("ours", "theirs"), [(0.6, 0.5), (0.99, 0.95)])
def test_intervals_cover_the_true_difference(difference, ours, theirs):
    draws = np.random.default_rng(1).random((400, 2, 60))
    intervals = [difference(first < ours, second < theirs) for first, second in draws]
    assert np.mean([low <= ours - theirs <= high for _, low, high in intervals]) >= 0.93


def test_too_few_finite_pairs_claim_nothing():
    assert paired_difference([3.0, np.inf, np.nan], [1.0, np.inf, 0.0]) == (2, -np.inf, np.inf)
    assert np.isnan(paired_difference([], [])).all()
