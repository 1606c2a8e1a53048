"""Where the work is done. None of these changes a result."""

from __future__ import annotations

from dataclasses import dataclass

from planner.settings.fields import POSITIVE, Checked, setting


@dataclass(frozen=True, kw_only=True)
class WhereToRun(Checked):
    workers: int | None = setting(None, int, "episode actors (default: one a core)", within=POSITIVE)
    gpus: int | None = setting(None, int, "0 or 1, for the model actor (default: 1 if there is one)")
    resume: bool = setting(False, bool, "go on from the last whole iteration in --out")
