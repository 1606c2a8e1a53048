"""Each command's settings. A field is both a Python argument and a flag, and is checked here once."""

from planner.settings.run import LearnSettings, RiskSettings, RunSettings, StressSettings
from planner.settings.train import TrainSettings

__all__ = ["LearnSettings", "RiskSettings", "RunSettings", "StressSettings", "TrainSettings"]
