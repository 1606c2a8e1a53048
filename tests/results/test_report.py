import csv
import io

import numpy as np
import pandas as pd
import pytest

from planner import results, stl
from planner.airports.file import read_airport
from planner.flight.piloted.columns import TRAITS
from planner.flight.vocabulary import aviation
from planner.flight.zones import Zones
from planner.results.figures.style import relabel
from planner.results.flown import sample_rows
from planner.results.report import cases, tables
from planner.results.report.opening import opening
from planner.results.report.viewer import MarginCharts
from planner.results.units import UNITS
from tests.cli.harness import refusal
from tests.results.flown import fly


def test_a_spreadsheet_runs_nothing_in_a_csv():
    table = pd.DataFrame({"=name": ["=1+1", " @x", "-a,\nb", "plain"], "margin": [-1.5, 0, 1, 2]})
    assert list(csv.reader(io.StringIO(results.to_csv(table)))) == [
        ["'=name", "margin"],
        ["'=1+1", "-1.5"],
        ["' @x", "0.0"],
        ["'-a,\nb", "1.0"],
        ["plain", "2.0"],
    ]


def test_latex_runs_nothing_in_a_table():
    table = pd.DataFrame(
        {"a_b": ["\\input{x} & 5%", "[x] < $"], "n": [-0.123456, np.inf], "c": ["1-2%", None]}
    )
    assert results.to_latex(table).splitlines() == [
        r"\begin{tabular}{lrr}",
        r"\toprule",
        r"a\_b & n & c \\",
        r"\midrule",
        r"\textbackslash{}input\{x\} \& 5\% & $-$0.1235 & 1-2\% \\",
        r"{[}x] \textless{} \$ & $\infty$ &  \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def test_the_verdict_claims_only_what_the_interval_shows(plain, ruled):
    runs = results.open_runs([plain, ruled])
    agents, differences = results.overview(runs), results.compare(runs)
    clear = opening(
        runs, agents, differences.assign(difference=-0.5, low=-0.7, high=-0.1), results.rule_rows(runs)
    )
    assert clear == [
        "plain: 8 of 8 flights passed: 100.0% (95% interval 63.1-100.0%).",
        "It passes more often than ruled, by 50.0 points (10.0 to 70.0).",
    ]
    assert opening(runs, agents, differences.assign(high=0.01), results.rule_rows(runs))[1:] == [
        "These flights cannot tell its pass rate from that of ruled."
    ]


def test_a_refusal_writes_nothing(plain, tmp_path):
    assert "not a run's folder" in refusal("report", tmp_path, "--out", tmp_path / "r.html")
    assert "end its name in .html" in refusal("report", plain, "--out", plain / "run.json")
    assert "no agent 'x'" in refusal("report", plain, "--out", tmp_path / "r.html", "--baseline", "x")
    assert "nowhere" in refusal("report", plain, "--out", tmp_path / "r.html", "--data", tmp_path / "nowhere")
    assert "no episode 99" in refusal("report", plain, "--out", tmp_path / "r.html", "--episode", 99)
    assert not any(tmp_path.iterdir())


def test_a_large_run_gives_its_worst_a_fair_sample_and_those_named(ruled, monkeypatch):
    run = results.Run(ruled)
    assert cases.select([run], []).is_whole
    flights = run.table("episodes")
    monkeypatch.setattr(cases, "MOST_VALUES", 30_000)
    monkeypatch.setattr(cases, "MOST_IN_PART", 18_000)
    chosen = {case.row["episode"]: case.chosen_as for case in cases.select([run], []).cases}
    assert 2 < len(chosen) < len(flights) and "worst" in chosen[results.worst_flights(run)["episode"][0]]
    sampled = {episode for episode, reason in chosen.items() if "sample" in reason}
    assert sampled == set(sample_rows(len(flights), len(sampled)))  # whatever their results
    left_out = max(set(flights["episode"]) - chosen.keys())
    again = cases.select([run], [(run, left_out, None)])
    assert {case.row["episode"]: case.chosen_as for case in again.cases} == chosen | {left_out: "named"}
    assert again.partial_note().startswith(f"This page holds {len(chosen) + 1} of the 8 flights")


def test_a_figure_in_feet_has_round_ticks_at_the_right_heights(plain):
    profile = relabel(results.plot_pattern(plain), UNITS["aviation"]).get_axes()[-2]
    profile.figure.draw_without_rendering()
    ticks = {label.get_text(): label.get_position()[1] for label in profile.get_yticklabels()}
    assert profile.get_ylabel() == "height (ft)" and ticks["1,000"] == pytest.approx(0.3048)


@pytest.mark.parametrize(
    "rule, unit, shown",
    [
        ("G(height > 0.1 or u > 1NM)", "ft", 1 / 0.0003048),
        ("arrival -> G(height > 100m or abs(track) * 0.01 < 0.2)", "ft", 1 / 0.0003048),
        ("G(airspeed < 30)", "kt", 3600 / 1852),
        ("G(climb > -3)", "ft/min", 60 / 0.3048),
        ("G(t < 2min)", "s", 1),
        ("G(separation > 2)", "", 1),
        ("G(airspeed < 70kt and abs(bank) < 20)", "mixed units", 1),
    ],
)
def test_a_rule_is_shown_in_the_unit_of_what_it_measures(rule, unit, shown):
    (formula,) = stl.parse_rules(rule, "rule", vocabulary=aviation(read_airport(), Zones())).rules.values()
    assert UNITS["aviation"].of_rule(formula) == (unit, pytest.approx(shown))


def test_a_margin_is_drawn_only_while_its_rule_asks_for_it():
    rules = stl.parse_rules(
        "G[1,5](go > 0 -> F[1,2](x > 3))\nG(go > 1 -> x > 0)\nF(go > 0 and F(x > 5))", "rules"
    )
    signals = {"go": np.array([1.0, 0, 1, 0, 0, 0, 1, 0]), "x": np.arange(8.0)}
    charts = MarginCharts(UNITS["metric"])
    awaited, idle, nested = (
        [line["values"] for _, (line,) in charts._curves(rule, np.arange(8) == 0, signals, 0, 1)]
        for rule in rules.rules.values()
    )
    np.testing.assert_array_equal(awaited, [[np.nan] * 3 + [0, 1] + [np.nan] * 3])
    assert idle == [] and nested[0].tolist() == [-5, -4, -3, -2, -1, 0, 1, 1]


def test_each_entry_is_charted_by_its_own_pattern_rule(tmp_path):
    group = "[[group]]\nshare = 1\nentry = { base = 0.5, straight_in = 0.5 }\n"
    (population := tmp_path / "people.toml").write_text(group)
    run = results.Run(fly(tmp_path / "run", episodes=24, population=population))
    arrivals = [case for case in cases.select([run], []).cases if case.stored.arrives]
    assert {(case.row["entry"], "base" in case.rules["pattern"].text) for case in arrivals} == {
        ("base", True),
        ("straight_in", False),
    }


def test_every_trait_has_a_meaning():
    assert set(tables._TRAITS) == set(TRAITS)
