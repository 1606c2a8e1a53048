"""A day is scored and sent in portions."""

import pickle
import weakref
from itertools import islice

import pytest

from models.serving import ModelServer
from planner.flight.traffic.airspace import Airspace
from planner.jobs import Job
from planner.results.reader import read_table
from planner.results.writer import RunWriter
from planner.run.assembly import assemble
from planner.run.dealer import ProgressCounter, store
from planner.run.inputs import read_inputs
from planner.settings import RunSettings
from tests.results.runs import DESCRIPTION, snapshot

FLIGHTS, PORTION = 40, 6


@pytest.fixture(scope="module")
def day():
    """Its job, which reports at every flight, and the network."""
    inputs = read_inputs(RunSettings(out="unused", scenarios="day", hours=2, rate=FLIGHTS / 2, sims=0))
    model = inputs.starting_model()
    job = Job(pickle.dumps(assemble(inputs, model)), inputs.scenarios(0), 0, quiet_seconds=-1)
    return job, ModelServer(model.weights, gpu=False).predict


@pytest.fixture(scope="module")
def flown(day):
    """Its reports in small portions, and how many flights' paths were held as each flight ended."""
    (job, predict), paths, held, record = day, [], [], Airspace.record

    def counting(*arguments):
        flight = record(*arguments)
        paths.append(weakref.ref(flight.path))
        held.append(sum(path() is not None for path in paths))
        return flight

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("planner.task.setup.PORTION_ROWS", PORTION)
        patch.setattr(Airspace, "record", counting)
        return list(job(predict)), held


def stored(out, reports):
    with RunWriter(out, DESCRIPTION) as writer, writer.iteration(0) as tables:
        for piece in (piece for report in reports for piece in report.results):
            store(piece, tables)
        tables.finish({})
    return out


def test_a_worker_holds_one_portion_and_the_flights_that_shared_its_air(flown, tmp_path):
    reports, held = flown
    paths = read_table(stored(tmp_path, reports), "trajectories")
    last = paths.groupby("aircraft")["t"].max().to_numpy()
    first = read_table(tmp_path, "episodes")["due_t"].to_numpy()  # one that waits is held from when it is due
    most_met = max(
        ((first >= began) & (first <= ended)).sum() for began, ended in zip(first, last, strict=True)
    )
    assert len(held) == FLIGHTS and max(held) <= PORTION + most_met < FLIGHTS / 2


def test_portions_make_the_same_files_as_a_whole_day_even_after_a_lost_worker(day, flown, tmp_path):
    (job, predict), (reports, _) = day, flown
    whole = list(job(predict))
    assert [sum(len(report.results) for report in each) for each in (whole, reports)] == [1, 7]
    again = [*islice(reports, 30), *reports]
    assert snapshot(stored(tmp_path / "again", again)) == snapshot(stored(tmp_path / "whole", whole))


def test_a_day_that_is_given_up_keeps_none_of_its_portions(day, flown, tmp_path):
    stored(tmp_path, [*islice(flown[0], 30), day[0].abandoned(KeyError("lost"))])
    assert read_table(tmp_path, "episodes")["outcome"].tolist() == ["error"] * FLIGHTS


def test_progress_counts_each_flight_once(flown):
    told = []
    progress = ProgressCounter(told.append, FLIGHTS)
    for report in [*islice(flown[0], 30), *flown[0]]:
        progress.note(report)
    assert sum(told) == FLIGHTS and max(told) == 1
