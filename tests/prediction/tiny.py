"""A made-up week and barely trained path models, each made once for all the tests that share it."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path
from unittest.mock import patch

from planner.prediction import goalgail
from tests.cli.harness import succeed
from tests.data.synthetic import write_dataset

FLAGS = {
    "tcn": ["--algo", "tcn", "--channels", 8],
    "goalgail": ["--algo", "goalgail", "--channels", 8, "--rounds", 1],
    "social": ["--algo", "social", "--members", 2],
    "trajairnet": [
        "--algo",
        "social",
        "--encoder",
        "tcn",
        "--decoder",
        "cvae",
        "--channels",
        8,
        "--members",
        1,
    ],
}


@cache
def week():
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    write_dataset(folder / "week", scenes=3)
    return folder / "week"


def train(kind, data, out, *flags):
    with patch.multiple(goalgail, ROLLOUTS=4, TRIAL_ROLLOUTS=4, UPDATES=2, PILOT_EXAMPLES=16, HOPS=4):
        succeed("train", "--data", data, *FLAGS[kind], "--steps", 4, "--out", out, *flags)
    return out


@cache
def model_file(kind):
    return train(kind, week(), week().with_name(f"{kind}.pt"))
