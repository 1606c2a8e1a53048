import pytest

from tests.cli.harness import succeed
from tests.data.synthetic import write_dataset


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """Four scenes to train on and two to test on, each with an arrival and a departure."""
    folder = tmp_path_factory.mktemp("week")
    write_dataset(folder, scenes=6)
    return folder


@pytest.fixture(scope="session")
def cloned(data, tmp_path_factory):
    """The file of a barely trained model."""
    file = tmp_path_factory.mktemp("cloned") / "bc.pt"
    succeed("train", "--data", data, "--algo", "bc", "--steps", 30, "--out", file)
    return file
