import uuid
from types import SimpleNamespace

import pytest
from fsspec.implementations.memory import MemoryFileSystem
from pyarrow import fs

from planner.flight.traffic import airspace
from tests.data.synthetic import write_dataset
from tests.results.flown import AIRPORT, fly


@pytest.fixture
def url(monkeypatch):
    """An S3 URL whose store is in this process's memory. tests/cli/test_s3.py uses a real server."""
    store = fs.SubTreeFileSystem("/", fs.PyFileSystem(fs.FSSpecHandler(MemoryFileSystem())))
    opener = SimpleNamespace(from_uri=lambda url: (store, url.removeprefix("s3://")))
    monkeypatch.setattr("planner.results.location.fs", SimpleNamespace(**vars(fs) | {"FileSystem": opener}))
    monkeypatch.setattr("planner.results.stores.RENEW_SECONDS", 0.01)
    return f"s3://{uuid.uuid4().hex}/run"


@pytest.fixture(scope="session")
def week(tmp_path_factory):
    folder = tmp_path_factory.mktemp("week")
    write_dataset(folder, scenes=6)
    return folder


@pytest.fixture(scope="session")
def plain(tmp_path_factory):
    return fly(tmp_path_factory.mktemp("runs") / "plain", iterations=3)


@pytest.fixture(scope="session")
def ruled(tmp_path_factory):
    """The starts of `plain`, unguided, under a rule that only departures keep and one that all do."""
    folder = tmp_path_factory.mktemp("runs")
    rules = folder / "own.stl"
    rules.write_text(
        "// </pre><script>alert(1)</script>\nhigh = G(t < 100 or height > 0.1)\nG(speed < 90m/s)"
    )
    return fly(folder / "ruled", iterations=3, rules=[rules], guidance=0)


@pytest.fixture(scope="session")
def crowded(tmp_path_factory):
    return fly(tmp_path_factory.mktemp("runs") / "crowded", episodes=1, aircraft=3, gust=1, wind="3,-1")


@pytest.fixture(scope="session")
def replayed(tmp_path_factory, week):
    out = tmp_path_factory.mktemp("runs") / "replayed"
    return fly(out, data=week, traffic="replay", wind="recorded", episodes=2, iterations=2, stop_after=1)


@pytest.fixture(scope="session")
def elsewhere(tmp_path_factory):
    """A longer runway, with a higher and right-hand pattern at R2. The airport's file is gone."""
    folder = tmp_path_factory.mktemp("runs")
    (airport := folder / "airport.toml").write_text(AIRPORT)
    run = fly(folder / "elsewhere", airport=airport)
    airport.unlink()
    return run


@pytest.fixture(scope="session")
def saturated(tmp_path_factory):
    """Eight flights in three minutes, by pilots who wait only one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(airspace, "PATIENCE_S", 60)
        out = tmp_path_factory.mktemp("runs") / "day"
        return fly(out, scenarios="day", hours=0.05, rate=160, episodes=1, sims=1)
