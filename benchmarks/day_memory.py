"""Whether a day's length changes a worker's memory, or its CPU time for each flight.

    python benchmarks/day_memory.py --hours 1 8 --rate 30

Each day is a real job in a process of its own, whose reports are pickled and dropped as if sent.
"""

import argparse
import pickle
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

from models.serving import ModelServer
from planner.jobs import Job
from planner.run.assembly import assemble
from planner.run.inputs import read_inputs
from planner.settings import RunSettings

RSS_UNIT = 1 if sys.platform == "darwin" else 1024


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * RSS_UNIT / 1e6


def fly(hours, **settings):
    inputs = read_inputs(RunSettings(out="unused", scenarios="day", hours=hours, **settings))
    model = inputs.starting_model()
    job = Job(pickle.dumps(assemble(inputs, model)), inputs.scenarios(0), 0)
    predict, started = ModelServer(model.weights).predict, time.process_time()
    for report in job(predict):
        pickle.dumps(report)
    return len(job.scenarios), time.process_time() - started


def measure(hours, **settings):
    fly(0.2, **settings)  # loads the compiled code
    before = peak_megabytes()
    flights, seconds = fly(hours, **settings)
    return (
        f"{hours:g} h, {flights:,} flights: {seconds / flights * 1e3:.1f} ms a flight; "
        f"peak {peak_megabytes():.0f} MB, {peak_megabytes() - before:.0f} more than after 12 minutes"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, nargs="+", default=[1, 8])
    parser.add_argument("--rate", type=float, default=30)
    parser.add_argument("--sims", type=int, default=RunSettings.sims)
    settings = vars(parser.parse_args())
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for hours in settings.pop("hours"):
            print(pool.submit(measure, hours, **settings).result(), flush=True)


if __name__ == "__main__":
    main()
