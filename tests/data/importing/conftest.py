from itertools import count

import pandas as pd
import pytest

from planner.data.dataset import load_dataset
from planner.data.importing import ImportOptions, import_tracks, pipeline
from tests.data.importing.logs import AIRPORT, table


@pytest.fixture
def imported(tmp_path, monkeypatch):
    """Imports files with this content, and gives the scenes as they load, and the report."""
    monkeypatch.setattr(pipeline, "draw_flights", lambda *_: None)  # nine tenths of the time
    numbers = count()

    def run(*contents, **options):
        files, out = [tmp_path / f"log{next(numbers)}" for _ in contents], tmp_path / f"set{next(numbers)}"
        for file, content in zip(files, contents, strict=True):
            content = table(content).to_csv(index=False) if isinstance(content, pd.DataFrame) else content
            file.write_bytes(content.encode() if isinstance(content, str) else content)
        report = import_tracks(files, AIRPORT, out, ImportOptions(**options))
        return load_dataset(out, AIRPORT).scenes, report

    return run
