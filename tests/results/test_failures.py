import json

import pytest

from planner.results.failures import Cause, Failures, read_failures
from planner.results.layout import FAILURES_FILE, write_json
from tests.results.runs import write_run


@pytest.mark.parametrize(("rate", "shown"), [(1e-3, True), (1e-5, False)])
def test_an_estimate_far_below_its_upper_end_is_not_printed(rate, shown):
    ends = 1e-7, 2e-3, 1e-7, 2e-3
    cause = Cause("well_clear", "separation >= 1", rate, *ends, 8, 8, 0, 0)
    found = Failures(rate, *ends, "plain", 30_000, 8, 1_500, [cause], [])
    verdict, listing = " ".join(found.verdict()), found.listing()[-1]
    assert "1 in 10,000,000 to 1 in 500" in verdict and "Steered" not in verdict
    assert (f"1 in {1 / rate:,.0f} " in verdict) == (f"1 in {1 / rate:,.0f} " in listing) == shown


def stored_in_format_1(folder, **figures):
    cause = {
        "rule": "near",
        "cause": "x < 5",
        "found": figures["found"],
        "saved": 2,
        "episode": 0,
        "aircraft": 0,
    }
    causes = [cause | {"rate": figures["failure_rate"], "low": figures["low"], "high": figures["high"]}]
    calls = [{"rule": "far", "cause": "x < 50", "margin": 44.5, "episode": 9, "aircraft": 0}]
    record = {"format": 1, "flights": 5000, "plain_episodes": 1174, "plain_high": 0.0025484781694709024}
    record |= figures | {"causes": causes * bool(figures["found"]), "close_calls": calls}
    (write_run(folder) / FAILURES_FILE).write_text(json.dumps(record))
    return read_failures(folder)


@pytest.mark.parametrize("method", ["importance", "splitting"])
def test_the_one_interval_of_format_1_opens_as_the_steered_one(method, tmp_path):
    found = stored_in_format_1(tmp_path, failure_rate=1e-6, low=9e-7, high=1.1e-6, method=method, found=9)
    for each in found, *found.causes:
        assert (each.steered_low, each.steered_high, each.low) == (9e-7, 1.1e-6, 0)
        assert each.high == pytest.approx(1 - 0.025 ** (1 / 1174))
    assert (found.failure_rate, found.method, found.close_calls[0].margin) == (1e-6, method, 44.5)
    assert found.verdict()[0] == "The rate of failure is under 1 in 319, with 95% confidence."
    write_json(tmp_path / FAILURES_FILE, found.record())
    assert read_failures(tmp_path) == found


def test_a_cause_that_format_1_met_by_luck_is_bounded_by_the_unsteered_episodes(tmp_path):
    found = stored_in_format_1(
        tmp_path, failure_rate=1e-6, low=9e-7, high=1.1e-6, method="importance", found=2
    )
    assert (
        found.steered_low == 9e-7 and found.steered_high == found.causes[0].steered_high == found.high > 1e-3
    )


def test_the_one_sided_bound_of_format_1_becomes_two_sided(tmp_path):
    found = stored_in_format_1(
        tmp_path, failure_rate=0, low=0, high=0.0025484781694709024, method="plain", found=0
    )
    assert found.steered_high == found.high == pytest.approx(1 - 0.025 ** (1 / 1174))
