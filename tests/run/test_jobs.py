from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from planner.jobs import JOB_FLIGHTS, share_out
from planner.results.parts import Outbox


def episodes_of(job):
    return job.scenarios["episode"].unique().tolist()


@pytest.mark.parametrize("seed", range(12))
def test_jobs_hold_each_episode_once_whole_and_at_its_position(seed):
    rng = np.random.default_rng(seed)
    count, workers = int(rng.choice([1, 5, 3000, 30_000])), int(rng.choice([1, 2, 40]))
    scenarios = pd.DataFrame({"episode": np.repeat(np.arange(count), rng.integers(1, 4, count))})
    blocks = [block for _, block in scenarios.groupby(scenarios["episode"] // 7000)]
    skip, crew = int(rng.integers(count)), SimpleNamespace(workers=workers, capacity=2 * workers)
    jobs = list(share_out(None, blocks, [range(skip, count)], crew))

    assert pd.concat(job.scenarios for job in jobs).equals(scenarios[scenarios["episode"] >= skip])
    assert len(jobs) >= min(workers, count - skip)
    for job in jobs:
        own, rest = episodes_of(job), job.after(1)
        assert own == list(range(job.first, job.first + job.episodes))
        assert len(job.scenarios) < 1.1 * JOB_FLIGHTS
        assert (episodes_of(rest) if rest else []) == own[1:]
    parts = jobs[0].parts()
    assert [number for part in parts or jobs[:1] for number in episodes_of(part)] == episodes_of(jobs[0])
    assert all(part.first == episodes_of(part)[0] for part in parts)


def shares(wanted, workers, aircraft=1):
    scenarios = pd.DataFrame({"episode": np.arange(wanted[-1].stop).repeat(aircraft)})
    blocks = [block for _, block in scenarios.groupby(scenarios["episode"] // 65_536)]
    crew = SimpleNamespace(workers=workers, capacity=workers)
    return list(share_out(None, blocks, wanted, crew, Outbox("", "", 1024)))


@pytest.mark.parametrize(
    ("wanted", "workers"), [([range(1_000_000)], 500), ([range(1024, 3072), range(60_416, 70_000)], 2)]
)
def test_a_large_iteration_is_dealt_in_whole_parts(wanted, workers):
    jobs = shares(wanted, workers)
    assert np.array_equal(np.concatenate([job.scenarios["episode"] for job in jobs]), np.concatenate(wanted))
    assert len(jobs) >= workers and all(job.outbox and job.first % 1024 == 0 for job in jobs)
    assert (
        jobs[0].after(1024).first == jobs[0].first + 1024
        if jobs[0].episodes > 1024
        else not jobs[0].after(1024)
    )
    assert not any(part.outbox for part in jobs[0].parts())


@pytest.mark.parametrize(
    ("episodes", "workers", "aircraft"), [(3000, 2, 1), (100_000, 500, 1), (9000, 2, 30)]
)
def test_rows_go_to_the_driver_where_whole_parts_would_idle_or_burden_workers(episodes, workers, aircraft):
    assert not any(job.outbox for job in shares([range(episodes)], workers, aircraft))
