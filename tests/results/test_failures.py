import pytest

from planner.results.failures import Cause, Failures


@pytest.mark.parametrize(("rate", "shown"), [(1e-3, True), (1e-5, False)])
def test_an_estimate_far_below_its_upper_end_is_not_printed(rate, shown):
    cause = Cause("well_clear", "separation >= 1", rate, 1e-7, 2e-3, 8, 8, 0, 0)
    found = Failures(rate, 1e-7, 2e-3, "splitting", 30_000, 8, 1_500, 2e-3, [cause], [])
    verdict, listing = " ".join(found.verdict()), found.listing()[0]
    assert "1 in 10,000,000 to 1 in 500" in verdict
    assert (f"1 in {1 / rate:,.0f} " in verdict) == (f"1 in {1 / rate:,.0f} " in listing) == shown
