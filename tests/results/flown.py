"""Real runs, flown in this process, which saves starting Ray."""

import pickle

from models.serving import ModelServer
from planner.jobs import Job
from planner.run.assembly import assemble
from planner.run.inputs import read_inputs
from planner.run.runner import open_run
from planner.settings import RunSettings
from planner.task.scenarios import fingerprints

AIRPORT = """format = 1
name = "$x^$"
elevation_ft = 0
[R1]
latitude = 0
longitude = 0
[R2]
latitude = 0
longitude = 0.02
pattern = "right"
pattern_height_ft = 1200
"""


def fly(out, stop_after=None, crashing=0, **settings):
    """The last `crashing` episodes are stored as if they had crashed their workers."""
    inputs = read_inputs(RunSettings(out=out, **{"episodes": 8, "sims": 0, **settings}))
    model = inputs.starting_model()
    setup = assemble(inputs, model)
    server = ModelServer(model.weights, gpu=False, half=inputs.settings.half)
    with open_run(inputs, model.digest) as writer:
        for number in range(inputs.settings.iterations)[:stop_after]:
            with writer.iteration(number) as tables:
                scenarios, flown = inputs.scenarios(number), inputs.episodes - crashing
                for piece in setup.play(scenarios[scenarios["episode"] < flown], server.predict):
                    tables.add(piece.tables, piece.first, piece.episodes)
                for episode in range(flown, inputs.episodes):
                    lost = scenarios[scenarios["episode"] == episode]
                    (piece,) = Job(pickle.dumps(setup), lost, episode).abandoned(KeyError("lost")).results
                    tables.add(piece.tables, episode, 1)
                about = {"model": model.digest, "distinct_starts": len(set(fingerprints(scenarios)))}
                tables.finish({**about, "policy_ce": 3.0 - number, "value_loss": 0.1})
    return out
