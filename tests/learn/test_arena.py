import numpy as np
import pandas as pd
import pytest

from planner.flight.airport import KBTP
from planner.flight.practice import practice_scenarios
from planner.learn.arena import Match, hold_match
from planner.task.scenarios import repeat_to


def practice(count):
    return practice_scenarios(count, np.random.default_rng(0), KBTP)


def flown(returns, passed=None, **columns):
    passed = np.array(returns) > 0 if passed is None else passed
    rows = {"return": np.array(returns, float), "success": passed, "stl_satisfied": passed, **columns}
    return pd.DataFrame({"episode": range(len(returns)), "aircraft": 0, **rows})


def steady(value):
    return lambda scenarios: flown(np.full(len(scenarios), value), passed=True)


def match_of(results, threshold):
    """The match whose games, if played, would end in `results`: 1, 0.5 or 0 for the candidate."""
    starts = pd.DataFrame({"episode": range(len(results)), "x": range(len(results))})
    return hold_match(
        lambda games: flown(np.take(results, games["x"]), passed=True), steady(0.5), starts, threshold
    )


def test_forty_games_from_two_starts_count_as_two():
    scenarios = repeat_to(practice(2), 40)
    assert hold_match(steady(1), steady(0), scenarios, 0.55) == Match(wins=2, accepted=True, passes=(2, 2))


def test_practice_starts_are_distinct_and_fresh_at_each_draw():
    rng = np.random.default_rng(0)
    drawn = pd.concat([practice_scenarios(500, rng, KBTP) for _ in range(2)])
    assert len(drawn.drop(columns="episode").drop_duplicates()) == 1000


@pytest.mark.parametrize("threshold", [0, 0.5, 0.55])
def test_all_ties_promote_nobody_whatever_the_threshold(threshold):
    match = match_of([0.5] * 40, threshold)
    assert (match.wins, match.score, match.accepted) == (0, 0.5, False)


def test_no_games_are_no_gate_and_claim_no_win():
    match = hold_match(pytest.fail, pytest.fail, practice(0), 0.55)
    assert (match.games, match.score, match.accepted) == (0, None, None)


def test_both_players_fly_the_same_starts_once():
    seen_by = [], []

    def player(seen):
        return lambda games: seen.extend(games["episode"]) or steady(0)(games)

    hold_match(*map(player, seen_by), practice(100), 0.5)
    assert seen_by[0] == seen_by[1] == list(range(100))


@pytest.mark.parametrize(("ties", "accepted"), [(10, True), (9, False)])
def test_a_tie_is_half_a_point_and_the_threshold_itself_is_enough(ties, accepted):
    assert match_of([0] * (50 - ties) + [0.5] * ties + [1] * 50, 0.55).accepted is accepted


def test_a_return_that_is_not_a_number_wins_nothing():
    assert match_of([np.nan] * 10, 0.1) == Match(losses=10, accepted=False, passes=(10, 10))


def test_of_two_that_pass_the_one_that_needs_the_search_less_wins():
    def needing(changed, value):
        return lambda _: flown([value] * 3, decisions_changed=[changed] * 3)

    assert hold_match(needing(0, 0.6), needing(2, 0.9), practice(3), 0.55).wins == 3


@pytest.mark.parametrize(
    ("ours", "theirs", "accepted"),
    [
        ([0.6, 0.6, 0.6], [0.9, 0.9, 0], True),
        ([0.9, 0.9, 0], [0.6, 0.6, 0.6], False),
        ([0.9, 0.9, 0], [0.6, 0.6, 0], True),
        ([0, 0, 0], [0, 0, 0], False),
    ],
)
def test_passing_more_games_counts_before_winning_more(ours, theirs, accepted):
    starts = pd.DataFrame({"start_0": range(3)})
    assert hold_match(lambda _: flown(ours), lambda _: flown(theirs), starts, 0.55).accepted is accepted


def test_one_that_has_learned_a_rule_wins_though_it_flies_the_easy_starts_a_little_worse():
    learned = flown([0.95] * 10, decisions_changed=[0] * 10)
    untaught = flown([0.96] * 10, decisions_changed=[0] * 7 + [3] * 3)
    match = hold_match(lambda _: learned, lambda _: untaught, practice(10), 0.55)
    assert (match.score, match.accepted) == (0.3, True)
    assert not hold_match(lambda _: untaught, lambda _: learned, practice(10), 0.55).accepted


def test_games_are_paired_by_flight_in_any_order_and_one_that_never_began_is_lost():
    ours, theirs = flown([0.9, 0.5, 0.7])[::-1], flown([0.8, 0.5, 0.6]).drop(index=0)
    assert hold_match(lambda _: ours, lambda _: theirs, practice(3), 0.55) == Match(2, 1, 0, True, (3, 2))
