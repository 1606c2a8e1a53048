"""The rows of an episode that crashes its worker every time. Columns that they lack are stored as null."""

from __future__ import annotations

import numpy as np
import pandas as pd
import pyarrow as pa

from planner.flight.airport import goal_key
from planner.results.layout import ERRORS

_LONGEST_REASON = 500


def crash_tables(scenarios: pd.DataFrame, model: str, error: Exception) -> dict[str, pa.Table]:
    """Each aircraft of the episode's `scenarios` fails where it starts. The table `errors` says why."""
    outcome = {
        "key": list(map(goal_key, scenarios["start"], scenarios["goal"])),
        "success": False,
        "outcome": "error",
        "stl_robustness": np.nan,
        "stl_satisfied": False,
        **dict.fromkeys(("steps", "seconds", "simulations"), 0),
        "return": 0.0,
        "model": model,
    }
    frames = {
        "episodes": scenarios[["episode", "aircraft", "start", "goal"]].assign(**outcome),
        "trajectories": scenarios[["episode", "aircraft", "t", "x", "y", "height", "wind_x", "wind_y"]],
        ERRORS: scenarios[["episode"]][:1].assign(
            reason=f"{type(error).__name__}: {error}"[:_LONGEST_REASON]
        ),
    }
    return {name: pa.Table.from_pandas(frame, preserve_index=False) for name, frame in frames.items()}
