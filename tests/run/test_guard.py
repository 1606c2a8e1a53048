import pickle

import numpy as np
import pyarrow as pa
import pytest

from models.serving import ModelServer
from planner.errors import InputError
from planner.jobs import Job
from planner.results.parts import Part
from planner.run.assembly import assemble
from planner.run.dealer import FaultGuard
from planner.run.inputs import read_inputs
from planner.settings import RunSettings
from planner.task.seams import Piece


def piece(first, count, failed):
    numbers = np.arange(first, first + count)
    figures = dict.fromkeys(["success", "stl_satisfied"], numbers < 0)
    figures |= dict.fromkeys(["stl_robustness", "return", "steps", "simulations"], 0.0 * numbers)
    tables = {
        "episodes": pa.table({"episode": numbers, "key": ["a"] * count, **figures}),
        "trajectories": pa.table({"episode": numbers}),
        "errors": pa.table({"episode": numbers[:failed], "reason": ["a NaN"] * failed}),
    }
    return Piece(first, count, tables, [])


@pytest.mark.parametrize("sent", [lambda rows: rows, lambda rows: Part.of_rows(0, [rows.tables])])
def test_a_run_ends_when_every_episode_fails_whoever_stores_them(sent):
    FaultGuard(5000).add(sent(piece(0, 1024, failed=1023)))
    with pytest.raises(InputError, match="1024 of 1024 episodes failed, the last with a NaN"):
        FaultGuard(5000).add(sent(piece(0, 1024, failed=1024)))


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("sims", [0, 2])
def test_a_flight_that_turns_nan_is_an_error_with_a_reason(sims):
    inputs = read_inputs(RunSettings(out="unused", episodes=1, sims=sims))
    model = inputs.starting_model()
    job = Job(pickle.dumps(assemble(inputs, model)), inputs.scenarios(0).assign(wind_x=np.nan), 0)
    with pytest.raises(Exception, match=r"NaN|not finite") as caught:
        list(job(ModelServer(model.weights).predict))
    (stand_in,) = job.abandoned(caught.value).results
    assert stand_in.tables["episodes"]["outcome"].to_pylist() == ["error"]
    assert str(caught.value) in stand_in.errors[0]
    FaultGuard(2).add(stand_in)
