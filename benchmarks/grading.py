"""Grade a run with the independent examiner, which lies beside the checkout with the real data."""

import importlib.util
import sys
from pathlib import Path

SHARED = Path(__file__).parents[2] / "shared"


def examine(run):
    """A row for each flight of the last iteration, with `passed`, `overclaimed` and `pilot_like`."""
    path = SHARED / "tools" / "examiner.py"
    if not path.exists():
        raise SystemExit(f"skipped: this benchmark needs {path}")
    spec = importlib.util.spec_from_file_location("examiner", path)
    examiner = sys.modules["examiner"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(examiner)
    return examiner.grade_run(Path(run))
