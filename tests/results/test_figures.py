import numpy as np
import pytest
from PIL import Image

from planner import results
from planner.errors import InputError
from planner.flight.primitives import LIBRARIES
from planner.refly import fly_again
from planner.results.flown import read_flight
from planner.results.pilots import manoeuvres
from planner.results.rules import legs
from tests.results.flown import fly


def key(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


@pytest.mark.parametrize("name", ["ruled", "crowded"])
def test_each_rules_margin_ends_at_the_stored_robustness(name, request):
    run = results.Run(request.getfixturevalue(name))
    for flight, stored in list(run.table("rules").groupby(["episode", "aircraft"]))[:2]:
        last = results.margins(run, *flight).groupby("rule", sort=False)["so_far"].last()
        assert last.to_dict() == pytest.approx(dict(zip(stored["rule"], stored["robustness"], strict=True)))


def test_the_legs_are_where_the_runs_rules_put_them(plain):
    run = results.Run(plain)
    run.record["airport"] |= {"runway_km": 2.0, "r2_pattern_height_km": 2 * 0.3048}
    box = {"u": (-0.5, 2.55), "v": (0.6, 2.6), "height": (0.4, 0.84)}
    assert legs(run, "R2")["downwind"] == {name: pytest.approx(ends, abs=2e-3) for name, ends in box.items()}


def test_manoeuvres_measured_from_a_track_in_gusts_are_the_primitives_flown(crowded):
    track, library = read_flight(results.Run(crowded), 0).track, LIBRARIES["standard"]
    known = np.column_stack([library.rates[:, 0], np.array(library.manoeuvres)[:, 1], library.rates[:, 2]])
    measured = manoeuvres(track.path, track.wind)
    assert np.abs(measured[:, np.newaxis] - known).max(axis=2).min(axis=1).max() < 0.05
    assert np.abs(measured[:, 1]).max() > 2


def test_by_key_puts_each_agents_rates_on_their_rows(plain, ruled):
    figure = results.plot_by_key([plain, ruled])
    keys = [label.get_text() for label in figure.axes[0].get_yticklabels()]
    rates, rows = figure.axes[1].lines[1].get_data()
    drawn = {keys[round(row)]: rate for row, rate in zip(rows, rates, strict=True)}
    assert drawn == (100 * results.read(ruled, "summary").set_index("key")["pass_rate"]).to_dict()


def test_a_density_shows_no_breach_of_a_rule_that_was_kept(plain, week):
    figure = results.plot_scores(plain, week)
    (axes,) = (axes for axes in figure.axes if axes.get_xlabel().startswith("pattern"))
    x, density = axes.lines[0].get_data()
    assert not density[x < 0].any() and density.sum() * (x[1] - x[0]) == pytest.approx(1)
    assert key(figure) == ["plain", "recorded pilots"]


def test_an_animation_shows_every_aircraft(crowded, tmp_path):
    assert "other planned aircraft" in key(results.plot_flight(crowded, 0, aircraft=1))
    animation = results.animate(crowded, 0, step=400)
    animation.save(tmp_path / "episode.gif", writer="pillow", dpi=30)
    assert Image.open(tmp_path / "episode.gif").n_frames >= 2
    figure, samples = animation._fig, results.read(crowded, "trajectories")
    assert [len(line.get_xdata()) for line in figure.axes[1].lines] == samples.groupby(
        "aircraft"
    ).size().tolist()


def test_a_flight_that_is_not_there_gets_a_message(plain):
    with pytest.raises(InputError, match="no episode 8; they run from 0 to 7"):
        results.plot_flight(plain, 8)
    with pytest.raises(InputError, match="no planned aircraft 2"):
        results.plot_flight(plain, 0, aircraft=2)


def test_an_episode_flown_again_gives_the_trees_of_its_path(tmp_path):
    (rules := tmp_path / "slow.stl").write_text("slow = G(height < 0.2 -> speed < 40)")
    run = fly(tmp_path / "run", episodes=2, iterations=2, sims=6, rules=[rules], gust=1)
    rules.unlink()
    decisions = fly_again(run, 1, iteration=0)
    path = results.Run(run).table("trajectories", iterations=0, episodes=[1]).set_index("t")
    assert [decision.t for decision in decisions] == list(range(0, len(path) - 1, 10))
    for decision in decisions:
        root, children = decision.nodes.loc[0], decision.nodes.query("parent == 0")
        assert (root["x"], root["y"]) == tuple(path.loc[decision.t, ["x", "y"]])
        assert (children["visits"].sum(), children["chosen"].sum()) == (6, 1)
    assert len(results.plot_tree(decisions[3]).axes[0].collections[1].get_offsets()) == len(
        decisions[3].nodes
    )
    with pytest.raises(InputError, match="took another path"):
        fly_again(run, 1, seed=1)


def test_one_of_several_aircraft_is_flown_again(crowded):
    decisions, track = fly_again(crowded, 0, aircraft=2), read_flight(results.Run(crowded), 0, 2).track
    assert [decision.t for decision in decisions] == track.t[:-1:10].tolist()
    assert "other planned aircraft" in key(results.plot_tree(decisions[0]))
