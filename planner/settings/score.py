"""What `planner score` measures."""

from __future__ import annotations

from dataclasses import MISSING, dataclass
from pathlib import Path

from planner.settings.fields import Checked, setting


@dataclass(frozen=True, kw_only=True)
class ScoreSettings(Checked):
    data: str | Path = setting(MISSING, str, "a data set, whose test split is scored", metavar="DIR")
    model: str | Path = setting(MISSING, str, "a model file, or constant-velocity", metavar="FILE")
    altitude_shift: float = setting(
        0.0, float, "km added to every z, as other weather would", within=(-1, 1), metavar="KM"
    )
    airport: str | Path | None = setting(None, str, "(default: the data's own, or KBTP)", metavar="FILE.toml")
