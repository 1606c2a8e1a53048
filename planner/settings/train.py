"""How a model is trained on recorded pilots."""

from __future__ import annotations

from dataclasses import MISSING, dataclass
from pathlib import Path

from planner.settings.fields import POSITIVE, Checked, setting


@dataclass(frozen=True, kw_only=True)
class TrainSettings(Checked):
    data: str | Path = setting(MISSING, str, "a data set; only its train split is read", metavar="DIR")
    out: str | Path = setting(MISSING, str, "the model file to write", metavar="FILE")
    algo: str = setting("bc", str, "the method: behaviour cloning", choices=("bc",))
    primitives: str = setting("standard", str, "the library of manoeuvres", choices=("standard", "paper"))
    steps: int = setting(6000, int, "gradient steps", within=POSITIVE)
    seed: int = setting(0, int, "of every random choice", within=(0, 2**63))
