import numpy as np

from models.training import Examples
from planner.learn import replay


def numbered(first, end):
    """Examples that carry their number in every column."""
    numbers = np.arange(first, end, dtype=np.float32)
    return Examples(np.tile(numbers[:, None], 4), np.tile(numbers[:, None], 3), numbers)


def test_the_buffer_keeps_the_newest_examples_within_its_bound():
    rng, buffer, count = np.random.default_rng(0), None, 0
    for sizes in [(3, 4), *rng.integers(1, 40, (20, 2)), (200, 1)]:
        middle, end = count + np.cumsum(sizes)
        buffer, count = replay.with_newest(buffer, [numbered(count, middle), numbered(middle, end)], 50), end
        for column, expected in zip(buffer, numbered(max(count - 50, 0), count), strict=True):
            assert np.array_equal(column, expected)
            assert column.base is None  # a view would keep the dropped examples in memory


def test_a_sample_draws_whole_examples_from_all_of_the_buffer():
    batch = replay.sample(numbered(0, 10), 500, np.random.default_rng(0))
    assert len(batch.values) == 500 and set(batch.values) == set(range(10))
    assert (np.hstack([batch.features, batch.policies]) == batch.values[:, None]).all()
