import pandas as pd
import pytest

from planner import results
from planner.results.measures import day_sentences, day_totals, headline, why_wide
from tests.cli.harness import one_crew, planner, succeed
from tests.results.flown import fly


def test_every_flight_that_was_due_is_flown_or_reported(saturated):
    flown, unflown = (results.read(saturated, table) for table in ("episodes", "skipped"))
    assert sorted([*flown["aircraft"], *unflown["aircraft"]]) == list(range(8))
    assert "too busy" in unflown["reason"][0]
    total, (hour,) = day_totals(results.Run(saturated)), results.by_hour(saturated).itertuples()
    assert total["not_flown"] == len(unflown) == pytest.approx(hour.not_flown * 0.05)
    assert total["demand"] == pytest.approx(160) == hour.demand
    assert total["movements"] == pytest.approx(hour.movements)
    assert hour.delay_s == pytest.approx(flown["delay_s"].mean())


def test_the_headline_of_a_saturated_day_counts_the_flights_that_never_flew(saturated):
    flown = results.read(saturated, "episodes")
    passed, unflown = (flown["success"] & flown["stl_satisfied"]).sum(), 8 - len(flown)
    totals = results.overview(saturated).iloc[0]
    assert unflown > 0 and (totals["due"], totals["not_flown"]) == (8, unflown)
    assert totals["pass_rate"] == passed / 8 == day_totals(saturated)["pass_rate"]
    assert totals["total_mean_s"] == pytest.approx((flown["seconds"] + flown["waited_s"]).mean())
    first, second = headline(totals)
    assert first.startswith(f"{passed} of 8 flights passed") and f"Not flown: {unflown} of" in second
    assert "one episode" in why_wide(totals)[0]


def test_the_totals_of_days_are_of_every_seed(saturated, tmp_path):
    other = fly(
        tmp_path / "other", scenarios="day", hours=0.05, rate=160, episodes=2, seed=1, ignore_traffic=True
    )
    seeds = [results.Run(run, agent="one") for run in (saturated, other)]
    both, (first, second) = day_totals(seeds), map(day_totals, seeds)
    assert not why_wide(results.overview(other).iloc[0])
    assert (both["days"], both["due"]) == (3, 24) and second["runway_conflicts"] > 0
    for count in ("runway_conflicts", "go_arounds", "not_flown"):
        assert both[count] == first[count] + second[count]
    assert both["movements"] == pytest.approx((first["movements"] + 2 * second["movements"]) / 3)
    assert f"another: {both['runway_conflicts']}." in day_sentences(seeds)[-1]
    rows = results.compare([saturated, other]).set_index("measure")
    assert rows.loc["movements_per_hour", ["a", "b"]].tolist() == pytest.approx(
        [first["movements"], second["movements"]]
    )
    assert rows.loc["not_flown", "a"] == first["not_flown"] / 8


def test_a_day_is_exported_on_one_clock(saturated, tmp_path):
    succeed("export", saturated, "--out", tmp_path / "day.csv")
    stamps = pd.read_csv(tmp_path / "day.csv", parse_dates=["timestamp"])["timestamp"]
    seconds = results.read(saturated, "trajectories")["t"]
    assert (stamps - stamps.min()).dt.total_seconds().tolist() == (seconds - seconds.min()).tolist()


@pytest.mark.slow
def test_progress_counts_flights(tmp_path):
    with one_crew():
        status, out, err = planner(
            "run", "--scenarios", "day", "--hours", 0.2, "--sims", 0, "--out", tmp_path
        )
    assert status == 0 and "6/6" in err and "flight" in err and "30 flights an hour made" in out
