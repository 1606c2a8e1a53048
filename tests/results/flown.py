"""Real runs, flown in this process, which saves starting Ray."""

from models.serving import ModelServer
from planner.inputs import Inputs
from planner.model import load_model
from planner.pilots import search_settings
from planner.plan import flight_plan
from planner.run import open_run
from planner.settings import RunSettings


def fly(out, stop_after=None, **settings):
    inputs = Inputs(RunSettings(out=out, **{"episodes": 8, "sims": 0, **settings}))
    model = load_model(inputs.settings.model)
    plan, server = flight_plan(model, inputs, search_settings(inputs.settings)), ModelServer(model.weights)
    with open_run(inputs, model.digest) as writer:
        for number in range(inputs.settings.iterations)[:stop_after]:
            with writer.iteration(number) as tables:
                for piece in plan.fly(inputs.scenarios(number), server.predict):
                    tables.add(piece.tables, piece.first, piece.episodes)
                tables.finish({"model": model.digest, "policy_ce": 3.0 - number, "value_loss": 0.1})
    return out
