import pytest

from cluster.load import Load, Meter, Usage


@pytest.mark.parametrize(
    ("worked", "computed", "driver_idle", "models", "limit"),
    [
        (38, 5, 9, 1, "workers"),
        (12, 9.5, 9, 1, "model"),
        (12, 9.5, 9, 2, "none"),
        (12, 3, 0.5, 1, "driver"),
        (38, 37, 9, 0, "workers"),
    ],
)
def test_the_busiest_side_is_the_limit(worked, computed, driver_idle, models, limit):
    load = Load(Usage(worked=worked, computed=computed), driver_idle=driver_idle)
    load.pass_time(10, workers=4, models=models)
    figures = load.figures()
    assert (figures["limit"], figures["workers_busy"]) == (limit, worked / 40)


def test_requests_that_share_a_pass_count_as_one_batch():
    meter = Meter()
    for rows, waited, pass_rows in (100, 0.001, 400), (300, 0.005, 400), (200, 0, 200):
        meter.count(rows, waited, 0, pass_rows)
    figures = Load(meter.take()).figures()
    names = "request_rows", "batch_rows", "batch_rows_max", "queue_wait_ms"
    assert [figures[name] for name in names] == pytest.approx([200, 300, 400, 2])
    assert meter.take() == Usage()
