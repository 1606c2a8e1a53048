"""What a task is, who plays it, and where its results go. Nothing here knows of aircraft.

For any task: `seams` has the protocols. A `setup` has a `player` play tables of `scenarios`, and `verdicts`
says how each episode kept the rules.

For a user's own class: `user_code` loads it and `check` tries it. `mechanics` wraps it, `own` adds its rules
to make a world for the search, and `own_task` makes a `Task` of that. `solving` is the plain call `plan`.
"""

# ruff: noqa: F401
from typing import TYPE_CHECKING

from planner.on_demand import on_demand

if TYPE_CHECKING:
    from planner.task.check import check_task
    from planner.task.solving import Solution, plan

# So a worker that flies aircraft does not wait for the optimiser.
__all__, __getattr__, __dir__ = on_demand(__name__, __file__)
