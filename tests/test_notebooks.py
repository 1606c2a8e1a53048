import json
import os
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]
each_notebook = pytest.mark.parametrize(
    "file", sorted(CHECKOUT.glob("notebooks/*.ipynb")), ids=lambda f: f.stem
)


@each_notebook
def test_a_notebook_is_committed_without_its_outputs(file):
    assert not any(cell.get("outputs") for cell in json.loads(file.read_bytes())["cells"])


@pytest.mark.slow
@each_notebook
def test_a_notebook_runs_and_shows_its_figures(file, tmp_path, monkeypatch):
    import nbclient
    import nbformat

    monkeypatch.setenv("PYTHONPATH", str(CHECKOUT), prepend=os.pathsep)
    notebook = nbclient.execute(nbformat.read(file, 4), cwd=tmp_path, timeout=600)
    for cell in notebook.cells:
        if cell.cell_type == "code" and "results.plot_" in cell.source:
            assert any("image/png" in output.get("data", {}) for output in cell.outputs), cell.source
