"""The driver's CPU time for each flight, and so the number of workers that it would keep busy.

    python benchmarks/driver.py

A real driver draws real scenarios and deals real jobs over Ray, of the size that a long run has. Its time is
that of all its threads, from the first scenario drawn to the iteration published. Two workers repeat what
they have flown once, so that it is kept busy as by a large crew. A worker's own cost is that of real flights,
with the default settings.
"""

import time
from dataclasses import replace
from tempfile import TemporaryDirectory
from unittest.mock import patch

from timing.replay import Idle, Linking, Replay

from cluster import connect
from models.serving import ModelServer
from planner import jobs
from planner.policies.model import load_model
from planner.results.parts import Part
from planner.run import dealer
from planner.run.assembly import assemble
from planner.run.inputs import read_inputs
from planner.run.runner import open_run
from planner.settings import RunSettings

JOB = jobs.JOB_FLIGHTS
# By who makes and stores the files: the flights to time, the setup, and what becomes of the workers' outbox.
ROUTES = {
    "workers store their parts": (128 * JOB, Idle, lambda outbox: Linking(**vars(outbox))),
    "workers send files to the driver": (4 * JOB, Replay, lambda outbox: replace(outbox, token="unseen")),
    "workers send rows to the driver": (JOB, Replay, lambda outbox: None),
}


def worker_seconds(model):
    inputs = read_inputs(RunSettings(out="unused", episodes=JOB // 2))
    setup, scenarios, predict = (
        assemble(inputs, model),
        inputs.scenarios(0),
        ModelServer(model.weights).predict,
    )
    list(setup.play(scenarios[:2], predict))
    started = time.process_time()
    Part.of_rows(0, [piece.tables for piece in setup.play(scenarios, predict)])
    return (time.process_time() - started) / len(scenarios)


def driver_seconds(model, flights, replay, changed):
    def share_out(setup, blocks, wanted, crew, outbox, *more):
        return jobs.share_out(replay(**vars(setup)), blocks, wanted, crew, changed(outbox), *more)

    with TemporaryDirectory() as out:
        inputs = read_inputs(RunSettings(out=out, episodes=flights, workers=2))
        with open_run(inputs, model.digest) as writer, dealer.start_dealer(model, inputs) as dealing:
            dealing.warm_up()
            with patch.object(dealer, "share_out", share_out):
                started = time.process_time()
                dealing.write_iteration(writer, 0, model, lambda _: None)
                return (time.process_time() - started) / flights


def main():
    model = load_model()
    worker = worker_seconds(model)
    print(f"A worker: {worker * 1e6:,.0f} us a flight")
    with connect():
        for route, how in ROUTES.items():
            driver = driver_seconds(model, *how)
            print(
                f"The driver, if {route}: {driver * 1e6:.1f} us a flight, or {worker / driver:,.0f} workers"
            )


if __name__ == "__main__":
    main()
