import random
from dataclasses import dataclass

import pytest

from cluster import CrewError, Divisible
from cluster.tickets import GIVE_UP_AFTER, Backlog


@dataclass(frozen=True)
class Count(Divisible):
    numbers: range

    def __call__(self, _):
        return iter(self.numbers)

    def after(self, items):
        return Count(self.numbers[items:]) if self.numbers[items:] else None

    def parts(self):
        half = len(self.numbers) // 2
        return [Count(self.numbers[:half]), Count(self.numbers[half:])] if half else []

    def abandoned(self, error):
        return self.numbers[0], str(error)


def work(jobs, fails, begins=lambda: True):
    """Run jobs as a crew does. The actor is lost unless it `begins`, and before an item if it `fails`."""
    backlog, items, deaths = Backlog(jobs), [], 0
    while backlog.first():
        ticket = backlog.take()
        ticket.begun = begins()
        for item in list(ticket.job(None))[ticket.delivered :]:
            if not ticket.begun or fails(ticket.job):
                items += backlog.take_back(ticket, CrewError("crashed"), "node", died=True)
                deaths += 1
                break
            ticket.deliver()
            items.append(item)
    return items, deaths


@pytest.mark.parametrize("seed", range(20))
def test_random_deaths_lose_and_double_nothing(seed):
    rng = random.Random(seed)
    jobs = [Count(range(50)), lambda _: range(50, 80), Count(range(80, 81))]
    items, deaths = work(jobs, lambda _: rng.random() < 0.08)
    assert items == list(range(81)) and deaths


def test_the_parts_that_always_crash_are_found_in_few_tries_and_all_else_is_done():
    items, deaths = work([Count(range(1024))], lambda job: 7 in job.numbers or 900 in job.numbers)
    assert items == [(number, "crashed") if number in (7, 900) else number for number in range(1024)]
    assert deaths <= 2 * (10 + GIVE_UP_AFTER)


def test_workers_that_are_lost_before_they_begin_bring_no_blame_on_a_job():
    begins = iter([False] * 30 + [True] * 2)
    assert work([Count(range(1)), lambda _: [1]], lambda _: False, begins.__next__) == ([0, 1], 30)


def test_workers_that_never_begin_end_the_run():
    with pytest.raises(CrewError, match="lost before they began"):
        work([Count(range(4))], lambda _: False, begins=lambda: False)


def test_a_plain_job_that_always_crashes_ends_the_run():
    with pytest.raises(CrewError, match=f"failed {GIVE_UP_AFTER} times in a row: crashed"):
        work([lambda _: [1]], lambda _: True)


def test_a_fault_of_the_crews_is_blamed_on_no_part():
    backlog = Backlog([Count(range(9))])
    backlog.first()
    with pytest.raises(CrewError, match="cannot reach"):
        list(backlog.take_back(backlog.take(), CrewError("cannot reach the model actor"), "node", died=False))
